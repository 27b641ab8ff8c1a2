"""Phoenix's spans, from its API and as a saved data frame. They hold OpenInference's attributes."""

from collections.abc import Iterator
from typing import Any

from spangate_collector.dialects.shapes.values import literal
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.telemetry import Telemetry

#: These hold JSON, which Phoenix may have parsed.
_WHOLE = (
    *("input.value", "output.value", "invocation_parameters", "metadata"),
    *("tool.json_schema", "function.arguments", "message.content"),
)
_LISTS = "llm.input_messages", "llm.output_messages", "llm.tools"


def recognises(record: Fields) -> bool:
    return record.has("span_kind") and record.has("context", "context.span_id")


def convert(record: Fields, out: Telemetry) -> None:
    context = record.child("context")
    trace = record.id("context.trace_id") or context.required_id("trace_id")
    span = record.id("context.span_id") or context.required_id("span_id")
    given = record.object("attributes") | {
        name.removeprefix("attributes."): cell
        for name, cell in record.raw.items()
        if name.startswith("attributes.") and cell not in ("", "NaN")
    }
    attributes = dict(pair for name, value in given.items() for pair in _flattened(name, value))
    attributes.setdefault("openinference.span.kind", (record.text("span_kind") or "").upper())
    name, parent = record.text("name"), record.id("parent_id")
    if not parent:
        out.context(trace, {"service.name": name})
    out.span(
        trace,
        span,
        attributes,
        parent=parent,
        name=name,
        start=record.time("start_time"),
        end=record.time("end_time"),
        failed=(record.text("status_code") or "").upper() == "ERROR",
    )


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if name in _LISTS and isinstance(value := decoded(value), str):
        value = literal(value)  # As pandas writes a list to CSV.
        value = value if isinstance(value, list) else [{"message.role": "user"}]  # Reads as lost.
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = value if name.endswith(_WHOLE) else {str(n): each for n, each in enumerate(value)}
    if isinstance(value, dict) and not name.endswith(_WHOLE):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    elif value is not None:
        yield name, value
