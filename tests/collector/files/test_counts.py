"""A record counts once, whatever its format, layout and length."""

import json

import pytest
from google.protobuf.json_format import MessageToDict

from spangate.commands import imports
from spangate_collector.otlp.bounds import MAX_TEXT_BYTES
from tests.collector.files.test_source import framed
from tests.support.in_process import in_process  # noqa: F401
from tests.support.telemetry import chat, span, traces


def request(good, bad, padding=0):
    made = traces(*(span({"padding": "x" * padding}) for _ in range(good + bad)))
    for each in made.resource_spans[0].scope_spans[0].spans[good:]:
        each.trace_id = bytes(16)
    return made


def jaeger(good, bad):
    spans = [{"traceID": "a", "spanID": str(n + 1)} for n in range(good)] + [{}] * bad
    return json.dumps({"traceID": "a", "spans": spans}) + "\n"


def as_json(made, **layout):
    return json.dumps(MessageToDict(made), **layout) + "\n"


def in_two_resources(good, bad):
    made = request(good, 0)
    made.MergeFrom(request(0, bad))
    return made


SAVED = {
    "a line": lambda *n: as_json(request(*n)).encode(),
    "a long line": lambda *n: as_json(request(*n, padding=300_000)).encode(),
    "indented": lambda *n: as_json(in_two_resources(*n), indent=2).encode(),
    "framed": lambda *n: framed([request(*n).SerializeToString()]),
    "long protobuf": lambda *n: request(*n, padding=600_000).SerializeToString(),
    "jaeger": lambda *n: jaeger(*n).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_bad_part_is_no_bad_record(importer, name):
    save = SAVED[name]
    (reading,) = importer.read(save(2, 3) + save(0, 2) + save(2, 0)).readings
    assert (reading.records, reading.bad_records, reading.ignored) == (2, 1, 0)
    assert reading.bad_parts == 3


@pytest.mark.usefixtures("in_process")
def test_the_summary_tells_a_span_from_a_record(tmp_path, capsys):
    (config := tmp_path / "spangate.yaml").write_text("data_dir: data")
    made = traces(span({"a": "a" * (MAX_TEXT_BYTES + 1)}), span(chat("a", "b")))
    (file := tmp_path / "export").write_bytes(framed([made.SerializeToString()]))
    imports.run(config, [file], file_format=None, task=None, as_json=False)
    assert capsys.readouterr().out.splitlines()[:3] == [
        "Read 1 record from 1 file (otlp).",
        "Left out 1 bad part of what was read, such as a span or a score.",
        "Added 1 call. The store holds 1.",
    ]
    imports.run(config, [file], file_format=None, task=None, as_json=True)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["bad_records"], printed["bad_parts"]) == (0, 1)
