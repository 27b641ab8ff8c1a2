"""Turn a spooled request into fragments: model calls whole, and other spans as mere ancestors."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import zstandard
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK, Span, Status

from spangate_collector import dialects
from spangate_collector.dialects import message_events, mlflow
from spangate_collector.dialects.genai import DETAILS_EVENT
from spangate_collector.dialects.observation import EXPECTED, Attributes, Observation, labels_of
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_core.records.calls import Scalar
from spangate_core.records.digest import digest
from spangate_core.records.own_calls import OWN_ATTRIBUTE, is_own_trace
from spangate_core.records.placeholders import RESPELLED
from spangate_core.store.intake.fragments import Fragment
from spangate_core.store.intake.spool import Spooled

SPAN, EVENT = "span", "event"
_FIELDS = [field.name for field in fields(Observation)]
_values = attrgetter(*_FIELDS)


def fragments_of(spooled: Spooled) -> list[Fragment]:
    body, now = spooled.unpacked, spooled.received_at
    if spooled.signal == TRACES.name:
        found = _spans(TRACES.request.FromString(body), now)
    else:
        found = _records(LOGS.request.FromString(body), now)
    return [
        Fragment(
            o.trace_id, o.span_id, kind, now, False, dict(zip(_FIELDS, _values(o), strict=True))
        )
        for kind, o in found
        if not is_own_trace(o.trace_id)
    ]


def fragment_from(content: dict[str, Any], arrived_at: float) -> Fragment:
    """Make a fragment again of its content alone. A log record has no name, end or parent."""
    seen = Observation(**content)
    is_span = seen.name or seen.ended_at or seen.parent_id
    kind = SPAN if is_span else f"{EVENT}:{digest(content)[:16]}:0"
    return Fragment(seen.trace_id, seen.span_id, kind, arrived_at, False, content)


def span_by_span(spooled: Spooled) -> Iterator[Spooled]:
    """Yield a request of traces as one for each span."""
    for group in TRACES.request.FromString(spooled.unpacked).resource_spans:
        for scope in group.scope_spans:
            for span in scope.spans:
                alone = TRACES.request()
                own = alone.resource_spans.add(resource=group.resource)
                own.scope_spans.add(scope=scope.scope, spans=[span])
                yield replace(spooled, request=zstandard.compress(alone.SerializeToString()))


def _spans(request: Any, now: float) -> Iterator[tuple[str, Observation]]:
    for group in request.resource_spans:
        resource = labels_of(attributes_of(group.resource.attributes))
        for scope in group.scope_spans:
            for span in scope.spans:
                found = _span(span, scope.scope.name, resource, now)
                if found.attributes.get(OWN_ATTRIBUTE) is not True:
                    yield SPAN, found if dialects.is_call(found) else _as_context(found)


def _span(span: Span, scope: str, resource: dict[str, Scalar], now: float) -> Observation:
    attributes, messages = mlflow.unquoted(attributes_of(span.attributes)), []
    failed = span.status.code == Status.STATUS_CODE_ERROR
    for event in span.events:
        if event.name == DETAILS_EVENT:
            attributes = attributes_of(event.attributes) | attributes
        elif event.name in message_events.NAMES:
            messages += message_events.events_of(event.name, None, attributes_of(event.attributes))
        elif event.name == "exception" and failed:
            attributes.setdefault(
                "error.type", attributes_of(event.attributes).get("exception.type")
            )
    parent = span.parent_span_id.hex() if any(span.parent_span_id) else None
    return Observation(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=parent,
        name=span.name,
        scope=scope,
        local_root=not parent or bool(span.flags & SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK),
        started_at=span.start_time_unix_nano / 1e9 or now,
        ended_at=span.end_time_unix_nano / 1e9 or None,
        failed=failed,
        incomplete=bool(span.dropped_attributes_count or (messages and span.dropped_events_count)),
        attributes=attributes,
        events=messages,
        resource=resource,
    )


def _as_context(span: Observation) -> Observation:
    """Keep only what the calls around a span can use."""
    if dialects.is_repeat(span):
        return replace(span, attributes={}, events=[])
    attributes = dialects.without_content(labels_of(span.attributes)) | dialects.lent_by(span)
    if EXPECTED in span.attributes:
        attributes[EXPECTED] = span.attributes[EXPECTED]
    return replace(span, attributes=attributes, events=[])


def _records(request: Any, now: float) -> Iterator[tuple[str, Observation]]:
    """A record's kind is made from its content, so a span has many and a resent one counts once."""
    seen: Counter[str] = Counter()
    places = itertools.count()
    for group in request.resource_logs:
        resource = labels_of(attributes_of(group.resource.attributes))
        for scope in group.scope_logs:
            for record in scope.log_records:
                if found := _record(record, scope.scope.name, resource, now):
                    moment, _ = found.order
                    key = digest(found.span_id, moment, found.attributes, found.events)
                    # On a coarse clock, a message that a prompt has twice is no resend.
                    seen[key] += bool(found.events)
                    place = next(places)
                    yield f"{EVENT}:{key[:16]}:{seen[key]}", replace(found, order=(moment, place))


def _record(
    record: LogRecord, scope: str, resource: dict[str, Scalar], now: float
) -> Observation | None:
    attributes, messages = attributes_of(record.attributes), []
    name = record.event_name or str(attributes.get("event.name"))
    moment = record.time_unix_nano or record.observed_time_unix_nano
    trace_id, span_id = record.trace_id.hex(), record.span_id.hex()
    untraced = not (any(record.trace_id) and any(record.span_id))
    if name in message_events.NAMES and not untraced:
        messages = message_events.events_of(name, _value(record.body), attributes)
        attributes = {RESPELLED: attributes[RESPELLED]} if RESPELLED in attributes else {}
    elif name != DETAILS_EVENT:
        return None
    elif untraced:
        # Ids made from its content keep a resent record from counting twice.
        trace_id = digest(moment, attributes)
        span_id = trace_id[:16]
    return Observation(
        trace_id=trace_id,
        span_id=span_id,
        scope=scope,
        untraced=untraced,
        order=(moment, 0),
        local_root=untraced,
        started_at=moment / 1e9 or now,
        incomplete=record.dropped_attributes_count > 0,
        attributes=attributes,
        events=messages,
        resource=resource,
    )


def attributes_of(pairs: Iterable[KeyValue]) -> Attributes:
    # Most are text, and asking for the kind costs as much as reading it.
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return attributes_of(value.kvlist_value.values)
        case "string_value" | "int_value" | "double_value" | "bool_value":
            return getattr(value, kind)
    return None
