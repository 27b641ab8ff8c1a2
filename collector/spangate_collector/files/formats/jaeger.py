"""A trace as Jaeger's UI downloads it and its query API returns it."""

from typing import Any

from spangate_collector.files.fields import Fields
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry, put, whole

_MICROSECOND = 1000


def recognises(record: Fields) -> bool:
    return record.has("spans") and record.has("processes", "traceID")


def convert(record: Fields, out: Telemetry) -> None:
    if not record.has("spans"):
        raise BadRecord('"spans" is missing.')
    processes = record.object("processes")
    for number, raw in enumerate(record.array("spans"), start=1):
        with out.part(f"span {number}"):
            span = Fields(raw, "it")
            process = span.object("process") or processes.get(span.text("processID") or "", {})
            _span(span, Fields(process, "its process"), out)


def _span(span: Fields, process: Fields, out: Telemetry) -> None:
    tags = _tags(span, "tags")
    references = span.children("references")
    parents = [each for each in references if each.text("refType") == "CHILD_OF"] or references
    parent = (parents[0].id("spanID") if parents else span.id("parentSpanID")) or ""
    events = [(log.time("timestamp"), _tags(log, "fields")) for log in span.children("logs")]
    start = span.time("startTime")
    made = out.span(
        # Jaeger leaves out leading zeros.
        span.required_id("traceID").zfill(32),
        span.required_id("spanID").zfill(16),
        tags,
        parent=parent.zfill(16) if parent.strip("0") else None,
        name=span.text("operationName"),
        start=start,
        end=start and start + (span.count("duration") or 0) * _MICROSECOND,
        failed=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
        resource=_tags(process, "tags") | {"service.name": process.text("serviceName")},
        scope=Fields(tags).text("otel.scope.name", "otel.library.name"),
    )
    made.dropped_attributes_count = Fields(tags).count("otel.dropped_attributes_count") or 0
    for moment, fields in events:
        event = made.events.add(time_unix_nano=moment, name=whole(str(fields.pop("event", ""))))
        put(event.attributes, fields)


def _tags(holder: Fields, name: str) -> dict[str, Any]:
    return {str(tag.raw.get("key")): tag.raw.get("value") for tag in holder.children(name)}
