import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.redact import Redactor

EMAIL = "ada@example.com"
CARD = "4111" + "1111" * 3
REDACTOR = Redactor(b"k" * 32, Config())
redact = OtlpRedactor(REDACTOR).redact


def planted(descriptor, text, depth=0):
    """Yield, for each field that can hold text, the arguments of a message with it there."""
    for field in descriptor.fields:
        if field.name in {"trace_id", "span_id", "parent_span_id"}:
            continue
        if field.message_type and depth < 10:
            values = planted(field.message_type, text, depth + 1)
        else:
            values = {field.TYPE_STRING: [text], field.TYPE_BYTES: [text.encode()]}.get(field.type)
        for value in values or []:
            yield {field.name: [value] if field.is_repeated else value}


@pytest.mark.parametrize(
    "kind", [ExportTraceServiceRequest, ExportLogsServiceRequest, ExportMetricsServiceRequest]
)
def test_every_field_of_the_protocol_is_redacted(kind):
    requests = [kind(**fields) for fields in planted(kind.DESCRIPTOR, EMAIL)]
    assert len(requests) > 50
    for request, clean in zip(
        requests, planted(kind.DESCRIPTOR, REDACTOR.text(EMAIL)), strict=True
    ):
        assert EMAIL.encode() in request.SerializeToString()
        redact(request)
        assert request == kind(**clean)


def traces(**span):
    return ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span]}]}])


def only_span(request):
    return request.resource_spans[0].scope_spans[0].spans[0]


def test_ids_still_join():
    ids = {"trace_id": CARD.encode(), "span_id": b"a@bc.com", "parent_span_id": b"b@bc.com"}
    request = traces(**ids)
    redact(request)
    assert request == traces(**ids)


def test_unknown_fields_are_dropped():
    request = traces(name="chat")
    field_100 = b"\xa2\x06" + bytes([len(EMAIL)]) + EMAIL.encode()
    only_span(request).MergeFromString(field_100)
    assert EMAIL.encode() in request.SerializeToString()
    redact(request)
    assert request.SerializeToString() == traces(name="chat").SerializeToString()


@pytest.mark.parametrize(
    ("key", "value", "left"),
    [
        ("card", {"int_value": int(CARD)}, {"string_value": REDACTOR.text(CARD)}),
        ("card", {"double_value": float(CARD)}, {"string_value": REDACTOR.text(CARD)}),
        ("time", {"int_value": 1748503543012}, None),
        ("ratio", {"double_value": float("inf")}, None),
        ("gen_ai.request.seed", {"int_value": int(CARD)}, None),
    ],
)
def test_numbers(key, value, left):
    request = traces(attributes=[{"key": key, "value": value}])
    redact(request)
    assert only_span(request).attributes[0].value == AnyValue(**(left or value))


def texts(pairs):
    return [{"key": key, "value": {"string_value": value}} for key, value in pairs.items()]


def carrying(layout, turns):
    messages = [{"role": role, "parts": [{"content": text}]} for role, text in turns]
    if layout == "numbered":
        pairs = {f"gen_ai.prompt.{n}.content": text for n, (_, text) in enumerate(turns, 9)}
        pairs |= {f"gen_ai.prompt.{n}.role": role for n, (role, _) in enumerate(turns, 9)}
        return traces(attributes=texts(dict(sorted(pairs.items()))))
    if layout == "logs":
        records = [
            {
                "event_name": f"gen_ai.{role}.message",
                "body": {"kvlist_value": {"values": texts({"content": text})}},
            }
            for role, text in turns
        ]
        return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])
    return traces(attributes=texts({layout: json.dumps({"messages": messages})}))


@pytest.mark.parametrize("layout", ["input.value", "spangate.call", "numbered", "logs"])
@pytest.mark.parametrize(
    "turns",
    [
        [("assistant", "What is your name?"), ("user", "Hannah Lindqvist")],
        [("assistant", "And your date of birth?"), ("user", "22 June 1990")],
        [("user", "Hannah Lindqvist"), ("assistant", "Thanks Hannah.")],
    ],
)
def test_a_cue_in_one_message_reaches_the_others(layout, turns):
    # By the third time, an attribute that stayed as it was would be skipped.
    for _ in range(3):
        redact(request := carrying(layout, turns))
        assert [each for each in ("Hannah", "Lindqvist", "June") if each in str(request)] == []
        assert "<NAME_" in str(request) or "<BIRTH_DATE_" in str(request)
