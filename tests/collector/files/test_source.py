"""However a file was saved it gives the same records, and a fault costs only its own."""

import csv
import functools
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from google.protobuf.json_format import MessageToJson, ParseDict
from google.protobuf.wrappers_pb2 import BytesValue
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_collector.files import csv_rows, json_records, source, spellings
from spangate_collector.files.record import BadRecord
from spangate_collector.otlp.signals import TRACES
from tests.support.telemetry import span, traces

ROWS = [{"messages": f'zoë; "{n}",\n[{{ 🙂', "output": str(n)} for n in range(3)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def as_csv(delimiter=",", rows=ROWS):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(table=None):
    pyarrow.parquet.write_table(table or pyarrow.Table.from_pylist(ROWS), file := io.BytesIO())
    return file.getvalue()


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def read(content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return source.records(file, lambda cells: "messages" in cells, lambda _size: None)


def outline(content):
    return [
        (r.line, "bad" if isinstance(r.content, BadRecord) else r.content) for r in read(content)
    ]


SAVED = {
    "lines": LINES,
    "array": json.dumps(ROWS),
    "indented": json.dumps(ROWS, indent=2),
    "indented objects end to end": "".join(json.dumps(row, indent=2) for row in ROWS),
    "page": json.dumps({"data": ROWS, "meta": {"page": 1}}),
    "indented page": json.dumps({"meta": {"page": 1}, "data": ROWS, "total": 3}, indent=1),
    "blank lines and CRLF": "\r\n\r\n" + LINES.replace("\n", "\r\n \r\n"),
    "CR": LINES.replace("\n", "\r"),
    "byte order marks": "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)),
    **{name: LINES.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "gzip members": b"".join(map(gzip.compress, LINES.encode().splitlines(keepends=True))),
    "zstd frames": b"".join(map(zstandard.compress, LINES.encode().splitlines(keepends=True))),
    "zstd by message": framed(map(zstandard.compress, LINES.encode().splitlines())),
    "csv": as_csv(),
    "csv from Excel": "\ufeffsep=;\r\nExport of 5 May\r\n;\r\n" + as_csv(";") + ";\r\n",
    "csv twice headed": as_csv(rows=ROWS[:1]) + as_csv(rows=ROWS[1:]),
    "tabs in UTF-16, zipped": gzip.compress(as_csv("\t").encode("utf-16")),
    "parquet": as_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_records(name):
    assert [record.content for record in read(SAVED[name])] == ROWS


def test_the_types_of_parquet_are_read_as_those_of_json():
    text, moment = pyarrow.string(), pyarrow.timestamp("ns", "Asia/Tokyo")
    columns = {
        "bytes": ["zoë".encode(), b"\xe9"],
        "empty": [float("nan"), 1],
        "time": pyarrow.array([10**9 + 1, 0], moment),
        "numbered": pyarrow.array([[(1, "a")], []], pyarrow.map_(pyarrow.int8(), text)),
        "nested": pyarrow.array([[[("a", "b")]], []], pyarrow.list_(pyarrow.map_(text, text))),
    }
    (_, row), second = outline(as_parquet(pyarrow.table(columns)))
    assert spellings.nanoseconds(row.pop("time")) == 10**9
    assert row == {"bytes": "zoë", "empty": None, "numbered": {"1": "a"}, "nested": [{"a": "b"}]}
    assert second == (2, "bad")


A, B = {"a": 1}, {"b": 2}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"a":1}\n{"x": [1,\n\n{"b":2}', [(1, A), (2, "bad"), (4, B)]),
        ('{"x": "cut\n[INFO] ready\n{"b":2}', [(1, "bad"), (2, "bad"), (3, B)]),
        ('{"data":[{"x":{\n{"b":2}\n', [(1, "bad"), (2, B)]),
        (b'{"a":1}\n{"x":"\xe9"}\n{"b":2}', [(1, A), (2, "bad"), (3, B)]),
        ('[{"a":1},{"x":"}]" oops},{"b":2}]', [(1, A), (1, "bad")]),
        ('[\n {"a":1}\n {"b":2},\n]', [(2, A), (3, B)]),
        ('{"data": [\n {"x": oops},\n {"b":2}\n], "total": 2}', [(2, "bad"), (3, B)]),
        ('[\n {"x": NaN, "y": "a\\ud83d b"}\n]', [(2, {"x": "NaN", "y": "a\ufffd b"})]),
        ('[\n {\n  "x": {"y\n },\n {\n  "b": 2\n }\n]', [(2, "bad"), (5, B)]),
        ('[\n{"a":1},\n{"x": [},\n]', [(2, A), (3, "bad")]),
        ('[{"a":1},\n{"b":2}', [(1, A), (2, B), (2, "bad")]),
        ('{"x":' + "[" * 100_000 + '\n{"b":2}', [(1, "bad"), (2, B)]),
        (
            'messages,n\n"a\nb"\nc,1\nd,2,3\n',
            [(2, "bad"), (4, {"messages": "c", "n": "1"}), (5, "bad")],
        ),
    ],
    ids=range(13),
)
def test_a_bad_record_has_its_line_and_the_rest_is_read(content, expected):
    assert outline(content) == expected


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_archive_gives_what_it_has_and_then_says_so(compress):
    records = read(compress(b'{"a":1}\n') + compress(LINES.encode())[:12])
    assert next(records).content == A
    with pytest.raises(BadRecord, match="cut off"):
        list(records)


@pytest.mark.parametrize(
    "shape",
    [
        *("[%]", '{"data":[%]}', '{"total":4000,"meta":{"page":{"n":1}},"errors":null,"data":[%]}'),
        *('{"resourceSpans":[%]}', '{"result":{"resourceSpans":[%]}}'),
        '{"resourceLogs":[{"resource":{},"scopeLogs":[{"scope":{},"logRecords":[%]}]}]}',
    ],
)
def test_one_long_line_is_not_read_before_its_first_record(shape):
    file = io.BytesIO(shape.replace("%", ",".join(['{"a":"' + "x" * 1000 + '"}'] * 4000)).encode())
    records = source.records(file, bool, lambda _size: None)
    first = next(records)
    assert file.tell() < 1_000_000
    assert sum(str(each.content).count("{'a'") for each in [first, *records]) == 4000


def long_request():
    """Two resources, of which the first has 3 MB in two scopes."""
    spans = [span({"text": "x" * 10_000}) for _ in range(301)]
    request = traces(*spans[:200], service="first")
    request.resource_spans[0].scope_spans.add(spans=spans[200:300], schema_url="a")
    request.MergeFrom(traces(spans[300], service="second"))
    for group in request.resource_spans:
        for number, scope in enumerate(group.scope_spans):
            scope.scope.name = f"library {number}"
    return request


def placed(request):
    return [
        (group.resource, scope.scope, each)
        for group in request.resource_spans
        for scope in group.scope_spans
        for each in scope.spans
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda request: request.SerializeToString(),
        lambda request: MessageToJson(request, indent=None).encode(),
        lambda request: MessageToJson(request, preserving_proto_field_name=True).encode(),
    ],
    ids=["protobuf", "one line", "indented"],
)
def test_a_long_resource_is_read_in_pieces_that_keep_their_place(save):
    request, joined = long_request(), TRACES.request()
    for record in read(save(request)):
        if isinstance(record.content, bytes):
            piece = TRACES.request.FromString(record.content)
        else:
            piece = ParseDict(record.content, TRACES.request())
        assert piece.ByteSize() < 1_100_000
        joined.MergeFrom(piece)
    assert placed(joined) == placed(request)


def test_a_resource_that_follows_its_spans_is_not_lost():
    (group, _), request = long_request().resource_spans, TRACES.request()
    parts = type(group)(scope_spans=group.scope_spans), type(group)(resource=group.resource)
    backwards = b"".join(part.SerializeToString() for part in parts)
    (record,) = read(BytesValue(value=backwards).SerializeToString())
    request.ParseFromString(record.content)
    assert list(request.resource_spans) == [group]


@pytest.mark.parametrize("after", ['"spans": [', '"xxx', "}]}, ", '"scopeSpans"'])
def test_a_long_line_that_was_cut_does_not_swallow_the_next(after):
    line = MessageToJson(long_request(), indent=None)
    cut = line[: line.index(after, 1_000_000 * (after != '"scopeSpans"')) + len(after)]
    whole = {"resourceSpans": [{"resource": {}}]}
    found = outline(f"{cut}\n{json.dumps(whole)}\n{json.dumps(whole)}\n")
    assert found[-2:] == [(2, whole), (3, whole)]
    assert "bad" in [content for _, content in found]


def test_a_line_of_csv_is_bounded(monkeypatch, request):
    monkeypatch.setattr(csv_rows, "MAX_RECORD", 1000)
    request.addfinalizer(functools.partial(csv.field_size_limit, csv.field_size_limit()))
    long, after = '"' + 'a ""line""\n' * 200, {"messages": "m", "n": "1"}
    assert outline(f"messages,n\n{',' * 3000}\nm,1\n") == [(2, "bad"), (3, after)]
    assert outline(f'messages,n\n{long}",0\nm,1\n') == [(2, "bad"), (203, after)]
    assert outline(f"messages,n\n{long}m,1\n") == [(2, "bad")]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(VALUES, max_size=8), st.sampled_from([None, 2]), st.integers(8, 40))
def test_it_makes_no_difference_where_the_window_ends(values, indent, window):
    rows = [{"v": value} for value in values]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_PIECE", window)
        assert [record.content for record in read(json.dumps(rows, indent=indent))] == rows


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-01-25T14:05:00Z", "2026-01-25 14:05:00.000000", "2026-01-25 15:05:00 +0100"),
        *("2026/1/25 14:05", "25.01.2026 14:05:00", "1/25/2026 2:05 PM", "25/01/2026 14:05 UTC"),
        *("Sun, 25 Jan 2026 14:05:00 GMT", "January 25, 2026 at 2:05 pm"),
        *(1769349900, 1769349900.0, "1769349900000", 1769349900 * 10**6, 1769349900 * 10**9),
    ],
)
def test_spellings_of_a_time(spelling):
    assert spellings.nanoseconds(spelling) == 1769349900 * 10**9


@pytest.mark.parametrize(
    ("read_as", "spelling", "cause"),
    [
        (spellings.nanoseconds, "01/02/2026 10:00", "day or the month first"),
        (spellings.nanoseconds, "46047.58", "not a date"),
        (spellings.nanoseconds, "2026-01-25 14:05 CST", "zone"),
        (spellings.number, "1,250", "decimals or thousands"),
        (spellings.count, "12.000", "decimals or thousands"),
        (spellings.count, "-3", "not a count"),
    ],
)
def test_what_is_ambiguous_is_refused(read_as, spelling, cause):
    with pytest.raises(ValueError, match=cause):
        read_as(spelling)


def test_spellings_of_numbers():
    assert list(map(spellings.count, ["1,873", "1.873", "1 873", "1873.0", 1873])) == [1873] * 5
    assert list(map(spellings.number, ["0,5", " .5", "5e-1"])) == [0.5] * 3
