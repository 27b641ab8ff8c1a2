"""What ``spangate calls --json`` prints."""

from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import plain
from spangate_collector.files.telemetry import Telemetry
from spangate_core.records.cases import Partition


def recognises(record: Fields) -> bool:
    return record.has("span_id") and record.has("replayable", "partition")


def convert(record: Fields, out: Telemetry) -> None:
    attributes = plain.labels_of(record)
    attributes["spangate.call"] = plain.call_of(record) | {"reason": record.text("reason")}
    # Another store has another salt, and would deal a sealed call to any partition.
    if record.flag("sealed") or record.text("partition") == Partition.DECISION:
        attributes["spangate.sealed"] = True
    start = record.time("started_at")
    trace, span = record.required_id("trace_id"), record.required_id("span_id")
    out.span(trace, span, attributes, start=start, end=plain.end_of(record, start))
