"""A record that would take more memory than a request may is named, and costs only itself."""

import json
import tracemalloc

import pyarrow
import pytest

from spangate_collector.files import csv_rows, json_records, parquet, record, telemetry
from spangate_collector.files.record import TOO_DENSE, TOO_LARGE
from spangate_collector.otlp.bounds import MAX_ITEM_VALUES, MAX_ITEMS, MAX_TEXT_BYTES
from tests.collector.files.test_source import as_parquet, framed
from tests.support.overload import good, request_of
from tests.support.telemetry import span, traces

ASKED = [{"role": "user", "content": "Hi"}]
GOOD = json.dumps({"messages": ASKED, "output": "Hello"})
MARKS = 1000


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(json_records, "_PIECE", 256)
    for module in record, csv_rows, parquet:
        monkeypatch.setattr(module, "MAX_MARKS", MARKS)
    for module in parquet, telemetry:
        monkeypatch.setattr(module, "MAX_RECORD", 100_000)


def dense(count):
    return f"[{','.join(['{}'] * count)}]"


@pytest.mark.parametrize("quote", ["", '"'], ids=["bare", "in a string"])
@pytest.mark.parametrize("count", [MARKS // 2, 10 * MARKS])
def test_dense_json_is_left_out(importer, small, count, quote):
    importer.read(f'{{"messages": {quote}{dense(count)}{quote}}}\n{GOOD}\n')
    assert (importer.faults, len(importer.spans())) == ([(1, TOO_DENSE)], 1)


@pytest.mark.parametrize("before", ['{"x": "%s", ', '{"x": "%s"}\n{'], ids=["same", "earlier"])
def test_long_text_does_not_let_dense_json_be_decoded(importer, small, before):
    text = "a" * 2**19  # Just enough to double the window once more.
    content = f'{before % text}"messages": {dense(200_000)}}}\n'.encode()
    tracemalloc.start()
    try:
        importer.read(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (importer.faults[-1][1], peak < 10 * len(text)) == (TOO_DENSE, True)


def test_each_record_is_counted_apart(importer, small):
    rows = [{"messages": ASKED, "output": str(n)} for n in range(MARKS // 2)]
    importer.read(json.dumps(rows), "messages;output\n" + f"{json.dumps(ASKED)};a\n" * MARKS)
    assert [each.records for each in importer.readings] == [len(rows), MARKS]


@pytest.mark.parametrize(
    "row",
    [";" * 2 * MARKS, '"\n";' * 2 * MARKS, f"{dense(MARKS)};a"],
    ids=["cells", "lines", "json"],
)
def test_a_dense_row_of_csv_costs_only_itself(importer, small, row):
    asked = json.dumps(ASKED)
    [(_, cause)] = importer.read(f"messages;output\n{asked};a\n{row}\n{asked};b\n").faults
    assert ("line 3" in cause, "commas and brackets" in cause) == (True, True)
    assert len(importer.spans()) == 2


def test_the_text_of_a_parquet_row_is_bounded(importer, small):
    cells = [dense(MARKS), "a" * 100_001, json.dumps(ASKED)]
    importer.read(as_parquet(pyarrow.table({"messages": cells})))
    assert (importer.faults, len(importer.spans())) == ([(1, TOO_DENSE), (2, TOO_LARGE)], 1)


@pytest.mark.parametrize(
    ("items", "kept", "cause"),
    [
        ([b""] * (MAX_ITEMS + 1), 1, "over 32,768 spans"),
        ([good(b"\x4a\0" * (MAX_ITEM_VALUES + 1))], 1, "limit of 400,000 attributes"),
        ([span({"a": "a" * (MAX_TEXT_BYTES + 1)}).SerializeToString(), good()], 2, "of 8 MiB"),
    ],
    ids=["spans", "values", "text"],
)
def test_protobuf_has_the_limits_of_a_request(importer, items, kept, cause):
    importer.read(framed([request_of(*items), traces(span()).SerializeToString()]))
    [(number, said)] = importer.faults
    assert (number, cause in said, len(importer.spans())) == (1, True, kept)


def test_so_has_what_another_format_is_converted_to(importer):
    long = json.dumps({"messages": ASKED, "output": "a" * MAX_TEXT_BYTES})
    [(line, cause)] = importer.read(f"{long}\n{GOOD}\n").faults
    assert (line, "limit of 8 MiB" in cause, len(importer.spans())) == (1, True, 1)


@pytest.mark.parametrize(("count", "size", "cause"), [(20, 10_000, "a copy"), (51, 1, "over 50")])
def test_the_spans_of_one_record_are_bounded(importer, small, monkeypatch, count, size, cause):
    monkeypatch.setattr(telemetry, "MAX_ITEMS", 50)
    spans = [{"traceID": "a", "spanID": str(n + 1), "processID": "p"} for n in range(count)]
    trace = {"spans": spans, "processes": {"p": {"serviceName": "s" * size}}}
    [(line, said)] = importer.read(f"{json.dumps(trace)}\n{GOOD}\n").faults
    assert (line, cause in said, len(importer.spans())) == (1, True, 1)


def test_one_call_that_is_too_large_is_not_said_to_share_anything(importer, small):
    long = json.dumps({"messages": [{"role": "user", "content": "a" * 100_001}]})
    [(line, cause)] = importer.read(f"{long}\n{GOOD}\n").faults
    assert (line, "one call's messages may have 8 MiB" in cause) == (1, True)
    assert "share" not in cause
