"""Small exports in each format that can be imported."""

import csv
import io
import json
from datetime import datetime

import pyarrow
import pyarrow.parquet
import zstandard
from google.protobuf.json_format import MessageToDict
from pydantic.alias_generators import to_snake

from spangate_collector.files.telemetry import Telemetry
from spangate_collector.otlp.signals import LOGS, METRICS

ASKED = [{"role": "system", "content": "Route it."}, {"role": "user", "content": "Charged twice"}]
TRACE, SPAN = "0a" * 16, "0b" * 8
NOON = 1767614400
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 20,
    "gen_ai.input.messages": json.dumps(
        [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in ASKED]
    ),
    "gen_ai.output.messages": json.dumps(
        [{"role": "assistant", "parts": [{"type": "text", "content": "billing"}]}]
    ),
}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(*rows, twice=False):
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(rows[0])
    for row in rows:
        cells = [v if isinstance(v, str) else json.dumps(v) for v in row.values()]
        writer.writerow(map(json.dumps, cells) if twice else cells)
    return text.getvalue()


def otlp_files():
    out = Telemetry("library", b"")
    times = {"start": NOON * 10**9, "end": (NOON + 2) * 10**9}
    out.span(TRACE, SPAN, GENAI, resource={"service.name": "support"}, **times)
    request = out.batches[0].request
    body, document = request.SerializeToString(), MessageToDict(request)
    log = LOGS.request(resource_logs=[{"scope_logs": [{"log_records": [{"time_unix_nano": 1}]}]}])
    gauge = {"name": "sixteen letters!", "gauge": {"data_points": [{"as_int": 1}]}}
    metric = METRICS.request(resource_metrics=[{"scope_metrics": [{"metrics": [gauge]}]}])
    mixed = [log.SerializeToString(), body, metric.SerializeToString()]
    tempo = json.dumps(document)
    for new, old in (
        ("resourceSpans", "batches"),
        ("scopeSpans", "instrumentationLibrarySpans"),
        ('"scope"', '"instrumentationLibrary"'),
    ):
        tempo = tempo.replace(new, old)
    tags = [{"key": key, "value": value} for key, value in GENAI.items()]
    jaeger = {
        "traceID": TRACE.lstrip("0"),
        "spanID": SPAN.lstrip("0"),
        "startTime": NOON * 10**6,
        "duration": 2 * 10**6,
        "tags": tags,
        "processID": "p1",
    }
    trace = {"spans": [jaeger], "processes": {"p1": {"serviceName": "support"}}}
    return {
        "protobuf": body,
        "three signals end to end": b"".join(mixed),
        "file exporter": b"".join(len(m).to_bytes(4) + m for m in map(zstandard.compress, mixed)),
        "lines": lines(MessageToDict(metric), document),
        "array": json.dumps([document], indent=2),
        "tempo": json.dumps(json.loads(tempo), indent=2),
        "query API": json.dumps({"result": document}),
        "jaeger": json.dumps({"data": [trace], "total": 0, "errors": None}),
    }


GENERATION = {
    "id": "generation-1",
    "traceId": "trace-1",
    "parentObservationId": "not exported",
    "type": "GENERATION",
    "startTime": "2026-01-05T12:00:00.000Z",
    "endTime": "2026-01-05T12:00:02.000Z",
    "model": "gpt-4o",
    "modelParameters": {"temperature": 0.5},
    "input": ASKED,
    "output": "billing",
    "usageDetails": {"input": 20, "output": 1},
    "metadata": {"task_key": "support"},
}
TRACE_ROW = {
    "id": "trace-1",
    "timestamp": "2026-01-05 12:00:00",
    "name": "bot",
    "session_id": "s-1",
}
SCORE = {"id": "1", "traceId": "trace-1", "name": "helpful", "value": 0.25, "source": "EVAL"}


def langfuse_files():
    blob = {to_snake(key): value for key, value in GENERATION.items() if key != "model"} | {
        "provided_model_name": "gpt-4o",
        "input": json.dumps(ASKED),
        "start_time": "2026-01-05 12:00:00.000000",
    }
    table = pyarrow.Table.from_pylist(
        [blob | {"start_time": datetime.fromisoformat(blob["start_time"])}]
    ).drop_columns("usage_details")
    usage = pyarrow.array([[("input", 20)]], pyarrow.map_(pyarrow.string(), pyarrow.uint64()))
    pyarrow.parquet.write_table(
        table.append_column("usage_details", usage), parquet := io.BytesIO()
    )
    bare = GENERATION | {"input": None, "output": None}
    return {
        "UI JSON": json.dumps([GENERATION]),
        "UI CSV": as_csv(GENERATION),
        "CSV encoded twice": as_csv(GENERATION, twice=True),
        "events": lines(
            GENERATION | {"usageDetails": {"input": "20"}, "modelParameters": '{"temperature":0.5}'}
        ),
        "blob": lines(blob),
        "parquet": parquet.getvalue(),
        "API": json.dumps(
            {"data": [GENERATION | {"usageDetails": None, "usage": {"input": 20}}], "meta": {}}
        ),
        "download": json.dumps(
            {"trace": TRACE_ROW | {"observations": [bare]}, "observations": [GENERATION]}
        ),
    }


def compound_trace():
    lookup = {"id": "c1", "name": "find", "arguments": {"order": 7}}
    step = {
        "type": "model_call",
        "model": "gpt-4o",
        "tools_available": [{"name": "find", "parameters": {}}],
    }
    first = {"role": "assistant", "content": None, "tool_calls": [lookup]}
    history = [*ASKED, first, {"role": "tool", "tool_call_id": "c1", "content": "paid twice"}]
    return {
        "trace_id": "t-1",
        "task_key": "support",
        "session_id": "s-1",
        "started_at": "2026-01-05T12:00:00Z",
        "permissions": {"judging": False, "optimization": True},
        "focal_step_id": "c",
        "steps": [
            step | {"step_id": "a", "input": ASKED, "output": first},
            {"type": "tool_execution", "step_id": "b", "name": "find"},
            step | {"step_id": "c", "input": history, "output": {"content": "billing"}},
            step | {"step_id": "d", "input": "broken"},
        ],
        "outcome": {
            "feedback": [
                {"kind": "thumbs", "value": "down"},
                {"kind": "correction", "value": "refund"},
            ],
            "scores": [{"name": "tone", "value": 0.5, "source": "judge"}],
        },
    }
