"""LangSmith's runs, from its SDK, its API and its bulk export."""

from typing import Any

from spangate_collector.dialects.shapes import answer_of, turn_of
from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import bodies
from spangate_collector.files.telemetry import Telemetry

_CALLS = {"llm": "chat", "embedding": "embeddings"}


def recognises(record: Fields) -> bool:
    return record.has("run_type") and record.has("id")


def convert(record: Fields, out: Telemetry) -> None:
    own, parent = record.required_id("id"), record.id("parent_run_id")
    trace, extra = record.id("trace_id") or own, record.child("extra")
    metadata = extra.child("metadata")
    attributes: dict[str, Any] = {
        key if key.startswith("spangate.") or key == "task_key" else f"metadata.{key}": value
        for key, value in metadata.raw.items()
        if not key.startswith("spangate.call")
    }
    # The run's own session_id is that of its project.
    attributes["gen_ai.conversation.id"] = metadata.id("thread_id", "session_id", "conversation_id")
    error = bodies.failure(record.text("error"))
    if operation := _CALLS.get((record.text("run_type") or "").lower()):
        attributes["spangate.call"] = _call(record, extra, operation) | {"error": error}
    name = record.text("name")
    if not parent:
        out.context(trace, {"service.name": name})
    start, end = record.time("start_time"), record.time("end_time")
    out.span(trace, own, attributes, parent=parent, name=name, start=start, end=end)
    for child in record.children("child_runs"):
        with out.part("a child run"):
            convert(child, out)


def _call(run: Fields, extra: Fields, operation: str) -> dict[str, Any]:
    metadata, settings = extra.child("metadata"), extra.child("invocation_params")
    request = bodies.request_of(settings) | bodies.request_of(run.child("inputs"))
    outputs = run.child("outputs")
    counts = outputs.object("usage_metadata")
    chats = operation == "chat"
    return {
        "operation": operation,
        "provider": metadata.text("ls_provider"),
        "model": metadata.text("ls_model_name") or settings.text("model", "model_name"),
        "request": request if chats else None,
        "output": _answer(outputs) if chats else None,
        "usage": counts or bodies.usage_of(run, among_others=True),
    }


def _answer(outputs: Fields) -> Any:
    """What is not an object, or is one of an SDK's classes, is logged under ``output``."""
    if answer_of(outputs.raw) or turn_of(outputs.raw):
        return outputs.raw
    output = outputs.content("output")
    if not answer_of(output) and not isinstance(output, str) and turn_of(output):
        return {"generations": [[{"message": output}]]}
    return output
