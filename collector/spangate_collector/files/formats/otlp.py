"""OTLP requests in JSON or protobuf, also as Tempo and old SDKs spell them."""

import contextlib
import json
from typing import Any

from google.protobuf.message import DecodeError

from spangate_collector.files.bounds import decode_without, faults_in
from spangate_collector.files.fields import Fields
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry
from spangate_collector.otlp.bounds import UNREADABLE
from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.signals import LOGS, METRICS, TRACES, Signal

_GROUPS = {TRACES: ("resourceSpans", "batches"), LOGS: ("resourceLogs",)}


def recognises(record: Fields) -> bool:
    return record.has(*_GROUPS[TRACES], *_GROUPS[LOGS], "resourceMetrics") or _is_wrapped(record)


def _is_wrapped(record: Fields) -> bool:
    """As the query APIs of Jaeger and Tempo answer."""
    inner = record.get("result", "trace")
    return isinstance(inner, dict) and Fields(inner).has(*_GROUPS[TRACES])


def convert(record: Fields, out: Telemetry) -> None:
    if not recognises(record):
        raise BadRecord('it has neither "resourceSpans" nor "resourceLogs".')
    if _is_wrapped(record):
        record = record.child("result", "trace")
    for signal, names in _GROUPS.items():
        if groups := record.array(*names):
            request = {signal.groups: [_current(signal, group) for group in groups]}
            try:
                out.batches.append(decode_json(signal, json.dumps(request).encode()))
            except Refused as refused:
                raise BadRecord(str(refused)) from None


def _current(signal: Signal, raw: Any) -> dict[str, Any]:
    """Before OTLP 0.15, a scope was an instrumentation library."""
    group = Fields(raw, "a resource")
    scopes = group.array(signal.scopes, "instrumentationLibrarySpans", "instrumentationLibraryLogs")
    return {
        "resource": group.object("resource"),
        signal.scopes: [
            {
                "scope": scope.object("scope", "instrumentationLibrary"),
                signal.items: scope.array(signal.items, "logs"),
            }
            for scope in (Fields(each, "a scope") for each in scopes)
        ],
    }


def convert_protobuf(body: bytes, out: Telemetry) -> None:
    """Nothing names a message's signal, but its items make sense as only one."""
    over: list[str] = []
    for signal, makes_sense in _TELLS.items():
        with contextlib.suppress(Refused, DecodeError):
            batch = decode_without(signal, body, faults_in(signal, body))
            over += (f"an item has {cause}." for cause in batch.rejected if cause != UNREADABLE)
            items = [item for items in signal.item_lists(batch.request) for item in items]
            if any(map(makes_sense, items)) or not (items or batch.rejected):
                if signal is not METRICS:
                    out.batches.append(batch)
                return
    raise BadRecord(over[0] if over else "the message is not an OTLP request.")


_TELLS = {
    TRACES: lambda span: len(span.trace_id) == 16 and len(span.span_id) == 8,
    LOGS: lambda log: log.time_unix_nano or log.observed_time_unix_nano or len(log.trace_id) == 16,
    METRICS: lambda metric: metric.name and metric.WhichOneof("data"),
}
