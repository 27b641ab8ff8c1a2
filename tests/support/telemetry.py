"""Build OTLP requests in the shape of the GenAI conventions, and put them in a store."""

import itertools
import json

import zstandard
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.otlp.signals import SIGNALS
from spangate_core.store import Lane
from spangate_core.store.intake import spool
from tests.support.clock import START

_ids = itertools.count(1)


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value={"values": [any_value(item) for item in value]})
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": key_values(value)})
    fields = {bool: "bool", int: "int", float: "double", str: "string", bytes: "bytes"}
    return AnyValue() if value is None else AnyValue(**{f"{fields[type(value)]}_value": value})


def key_values(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def chat(asked=None, answer=None, *, model="gpt-4o", expected=None, structured=False):
    """A call's attributes. `asked` and `answer` are text, lists of messages, or None."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }
    for key, role, content in ("input", "user", asked), ("output", "assistant", answer):
        if content is not None:
            messages = [said(role, content)] if isinstance(content, str) else content
            attributes[f"gen_ai.{key}.messages"] = messages if structured else json.dumps(messages)
    return attributes if expected is None else attributes | {"spangate.expected": expected}


def span(attributes=None, *, parent=None, at=START, seconds=1, **fields):
    """A span with fresh ids: the root of a new trace, unless it has a `parent`."""
    defaults = {
        "trace_id": parent.trace_id if parent else next(_ids).to_bytes(16),
        "span_id": next(_ids).to_bytes(8),
        "parent_span_id": parent.span_id if parent else b"",
        "name": "span",
        "start_time_unix_nano": int(at * 1e9),
        "end_time_unix_nano": int((at + seconds) * 1e9),
        "attributes": key_values(attributes or {}),
    }
    return Span(**defaults | fields)


def details(of_span, attributes):
    """The log record that carries a span's content."""
    return LogRecord(
        trace_id=of_span.trace_id,
        span_id=of_span.span_id,
        event_name="gen_ai.client.inference.operation.details",
        attributes=key_values(attributes),
    )


def traces(*spans, service="support"):
    resource = {"attributes": key_values({"service.name": service})}
    group = {"resource": resource, "scope_spans": [{"spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[group])


def logs(*records, service="support"):
    resource = {"attributes": key_values({"service.name": service})}
    group = {"resource": resource, "scope_logs": [{"log_records": records}]}
    return ExportLogsServiceRequest(resource_logs=[group])


def signal_of(request):
    return next(signal.name for signal in SIGNALS.values() if isinstance(request, signal.request))


async def acknowledge(store, request, now):
    """Spool a request as a receiver would, though without redacting it."""
    body = zstandard.compress(request.SerializeToString())
    assert await store.commit(Lane.SPOOL, spool.push, [(signal_of(request), body)], 2**30, now)
