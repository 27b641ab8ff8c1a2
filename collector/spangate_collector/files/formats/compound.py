"""Compound's portable trace."""

import contextlib
from typing import Any

from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import bodies, plain
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry

_SOURCES = {"human": "human", "judge": "model"}
_THUMBS = {
    **dict.fromkeys(("up", "thumbs_up", "positive", "true", "1", "1.0"), True),
    **dict.fromkeys(("down", "thumbs_down", "negative", "false", "0", "0.0", "-1", "-1.0"), False),
}


def recognises(record: Fields) -> bool:
    return record.has("steps") and record.has("trace_id", "schema")


def convert(record: Fields, out: Telemetry) -> None:
    if record.count("schema_version") not in (None, 1):
        raise BadRecord('"schema_version" is not 1, the only one that this release reads.')
    trace, outcome = record.required_id("trace_id"), record.child("outcome")
    # On every step, so that none can lose its permissions with a bad parent.
    shared = {
        **{f"metadata.{key}": value for key, value in record.object("metadata").items()},
        **plain.permissions_of(record),
        "task_key": record.text("task_key"),
        "gen_ai.conversation.id": record.id("session_id"),
        "user.id": record.text("user_ref"),
        "deployment.environment.name": record.text("environment"),
        "service.version": record.text("release"),
    }
    status = {"spangate.outcome": outcome.child("deterministic").text("status")}
    steps = [
        (number, step)
        for number, step in enumerate(record.children("steps"), start=1)
        if step.text("type") == "model_call"
    ]
    if not steps:
        raise BadRecord('no step has the type "model_call".')
    names = {number: step.id("step_id") or f"#{number}" for number, step in steps}
    if (focal := record.id("focal_step_id")) not in names.values():
        focal = names[steps[-1][0]]
    began = record.time("started_at")
    for number, step in steps:
        with out.part(f"step {number}"):
            # Without a parent: each step is a request, and nested ones would be taken for one.
            out.span(
                trace,
                f"{trace} {names[number]}",
                shared
                | {"spangate.call": _call(step)}
                | (status if names[number] == focal else {}),
                # A microsecond apart, steps without times keep their order.
                start=step.time("started_at") or (began and began + 1000 * (number - 1)),
                end=step.time("ended_at"),
            )
    moment = record.time("ended_at") or began
    for name, read in (("feedback", _feedback), ("scores", _score)):
        for number, item in enumerate(outcome.array(name), start=1):
            with out.part(f"{name} {number}"):
                out.feedback(trace, f"{trace} {focal}", at=moment, **read(Fields(item, "it")))


def _call(step: Fields) -> dict[str, Any]:
    params = step.object("params")
    tools = [
        tool.raw if tool.has("function") else {"type": "function", "function": tool.raw}
        for tool in step.children("tools_available")
    ]
    return {
        "operation": "chat",
        "provider": step.text("provider"),
        "model": step.text("model", "resolved_model"),
        "response_model": step.text("resolved_model"),
        "messages": plain.messages_of(step, "input"),
        "tools": tools or None,
        "response_format": params.pop("response_format", None),
        "params": params,
        "output": plain.answer_of(step.content("output")),
        "finish_reason": step.text("finish_reason"),
        "usage": bodies.usage_of(step.child("usage")),
        "error": plain.error_of(step),
    }


def _feedback(item: Fields) -> dict[str, Any]:
    common = {"name": (kind := item.text("kind")), "source": "user"}
    match kind:
        case "thumbs":
            if (correct := _THUMBS.get((item.text("value") or "").lower())) is None:
                raise BadRecord("the thumb is neither up nor down.")
            return common | {"correct": correct, "value": float(correct)}
        case "rating":
            return common | {"value": item.number("value")}
        case "correction":
            return common | {"expected": plain.expected_of(item.content("value"))}
        case "comment":
            return common | {"explanation": item.text("value")}
    raise BadRecord('"kind" is not thumbs, rating, correction or comment.')


def _score(item: Fields) -> dict[str, Any]:
    common = {"name": item.required_id("name"), "source": _SOURCES.get(item.text("source") or "")}
    with contextlib.suppress(BadRecord):
        return common | {"value": item.number("value")}
    return common | {"label": item.text("value")}
