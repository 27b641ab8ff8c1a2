"""An MLflow trace, as ``Trace.to_json`` writes it or as a row of ``search_traces``."""

import base64
import re

from spangate_collector.files.fields import Fields
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry

_BASE64 = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


def recognises(record: Fields) -> bool:
    return (record.has("info") and record.has("data")) or (
        record.has("trace") and record.has("request_time", "trace_metadata")
    )


def convert(record: Fields, out: Telemetry) -> None:
    trace = record if record.has("info") else record.child("trace")
    about = trace.child("info").child("trace_metadata", "request_metadata")
    if not (spans := trace.child("data").array("spans")):
        raise BadRecord('the trace has no "spans". Export it with them.')
    parts = [Fields(raw, 'an item of "spans"') for raw in spans]
    roots = (each.text("name") for each in parts if not each.get("parent_span_id", "parent_id"))
    resource = {"service.name": next(roots, None), "session.id": about.id("mlflow.trace.session")}
    for number, span in enumerate(parts, start=1):
        with out.part(f"span {number}"):
            ids = Fields(span.object("context") or span.raw)  # MLflow 2 has a context.
            parent = span.id("parent_span_id", "parent_id")
            status = span.child("status").text("code") or span.text("status_code") or ""
            out.span(
                _hex(ids.required_id("trace_id")),
                _hex(ids.required_id("span_id")),
                span.object("attributes"),
                parent=parent and _hex(parent),
                name=span.text("name"),
                start=span.time("start_time_unix_nano", "start_time"),
                end=span.time("end_time_unix_nano", "end_time"),
                failed=status.endswith("ERROR"),
                resource=resource,
            )


def _hex(name: str) -> str:
    """Spell an id as OTLP does, so that a trace that also arrived live is not counted twice."""
    if _BASE64.fullmatch(name):
        return base64.b64decode(name).hex()
    return name.removeprefix("0x").removeprefix("tr-")
