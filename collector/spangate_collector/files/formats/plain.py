"""One call a record, in OpenAI's chat shape: ``{"messages": [...], "output": ...}``."""

import re
from typing import Any

from spangate_collector.dialects import shapes
from spangate_collector.dialects.draft import INPUT_KEYS
from spangate_collector.dialects.shapes.cache_ttl import HOUR_WRITES, hour_writes
from spangate_collector.dialects.shapes.tiers import TIER, tier_in
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.formats import bodies
from spangate_collector.files.record import BadRecord, fold
from spangate_collector.files.telemetry import Telemetry, as_json

#: What a logged request has beside its messages.
_PARAMS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens"),
)
_PERMISSIONS = "judging", "optimization", "fine_tuning"
_WORDED_PARAMS = "stop", "tool_choice", "reasoning_effort"
#: Read here, and not as an API defines them.
_OWN = {*map(fold, (*_PARAMS, *_WORDED_PARAMS, "seed", "tools", "response_format", "conversation"))}
OUTPUTS = "output", "response", "completion", "actual_output"
EXPECTED = (
    "expected",
    "expected_output",
    "expected_answer",
    "expected_response",
    "ground_truth",
    "ideal",
)


def recognises(record: Fields) -> bool:
    return record.has("messages") or _is_exchange(record)


def _is_exchange(record: Fields) -> bool:
    return record.has("request") and record.has("response") and not record.has("messages")


def convert(record: Fields, out: Telemetry) -> None:
    if _is_exchange(record):
        request = bodies.request_of(record.child("request"))
        if request.keys().isdisjoint(INPUT_KEYS):
            raise BadRecord('"request" has no "messages", "input" or "contents".')
        return add(record, call_of(record) | {"request": request}, out)
    call = call_of(record)
    if not (messages := call["messages"]):
        raise BadRecord('"messages" is missing or empty.')
    if not record.has(*OUTPUTS) and messages[-1]["role"] == "assistant":
        # As in a fine-tuning file.
        call |= {"messages": messages[:-1], "output": messages[-1]}
    return add(record, call, out)


def add(record: Fields, call: dict[str, Any], out: Telemetry, **more: Any) -> None:
    attributes = {"spangate.call": call, **labels_of(record), **more}
    start = record.time("started_at", "timestamp", "created_at")
    conversation = attributes["gen_ai.conversation.id"]
    content = as_json([call, conversation, start, record.id("id")], sort_keys=True)
    trace, span = record.id("trace_id") or content, record.id("span_id") or content
    out.names_itself = bool(record.id("trace_id") and record.id("span_id"))
    out.span(trace, span, attributes, start=start, end=end_of(record, start))


def call_of(record: Fields) -> dict[str, Any]:
    """Return the attribute ``spangate.call``. A call's id is made from it, so it must be stable."""
    output = decoded(record.content(*OUTPUTS))
    response = Fields(output if isinstance(output, dict) and "choices" in output else {})
    choice = next(iter(response.children("choices")), Fields({}))
    counts = record.object("usage", "usage_metadata") or response.object("usage")
    finish = record.text("finish_reason", "stop_reason", "done_reason")
    settings = bodies.settings_of(record, besides=_OWN)
    return ({"request": settings} if settings else {}) | {
        "operation": record.text("operation") or "chat",
        "provider": record.text("provider"),
        "model": record.text("model") or response.text("model"),
        "messages": messages_of(record, "messages"),
        "tools": record.array("tools") or None,
        "response_format": record.object("response_format") or None,
        "params": _params(record),
        "output": choice.object("message") or _output(record.content(*OUTPUTS)),
        "finish_reason": finish or choice.text("finish_reason"),
        "usage": bodies.usage_of(Fields(counts) if counts else record, among_others=not counts),
        "error": error_of(record),
    }


def _output(value: Any) -> Any:
    """Any provider's response is left for the dialects to read."""
    match body := decoded(value):
        case {"role": "assistant"}:
            pass
        case [{"type": "message" | "reasoning" | "function_call"}, *_] if value is body:
            return {"object": "response", "output": body}
        case _ if shapes.answer_of(body):
            return body
    return answer_of(value)


def labels_of(record: Fields) -> dict[str, Any]:
    response = decoded(record.content(*OUTPUTS))
    served = tier_in(response) if isinstance(response, dict) and "usage" in response else None
    stated = {"usage": record.object("usage"), "service_tier": record.get("service_tier")}
    return permissions_of(record) | {
        "spangate.task": record.text("task", "task_key"),
        "gen_ai.conversation.id": record.id("conversation", "conversation_id", "session_id"),
        "spangate.expected": expected_of(record.content(*EXPECTED)),
        "spangate.outcome": record.text("outcome"),
        TIER: served or tier_in(stated),
        HOUR_WRITES: hour_writes(stated["usage"]) or None,
    }


def permissions_of(record: Fields) -> dict[str, Any]:
    stated = record.child("permissions")
    return {f"spangate.permissions.{name}": stated.flag(name) for name in _PERMISSIONS}


def end_of(record: Fields, start: int) -> int:
    seconds = record.number("duration_seconds")
    return start + round(seconds * 1e9) if start and seconds else record.time("ended_at")


def messages_of(record: Fields, name: str) -> list[Any]:
    messages = record.array(name)
    if not all(isinstance(each, dict) and isinstance(each.get("role"), str) for each in messages):
        raise BadRecord(f'an item of "{name}" is not an object with a "role".')
    return [each | {"role": each["role"].strip().lower()} for each in messages]


def answer_of(value: Any) -> dict[str, Any] | None:
    """A message, or else the text of one, which may well be JSON."""
    if value is None:
        return None
    if isinstance(message := decoded(value), dict):
        bare = message.keys() <= {"content", "tool_calls"} and not isinstance(value, str)
        if message and (bare or message.get("role") == "assistant"):
            return {"role": "assistant"} | message
    return {"role": "assistant", "content": value if isinstance(value, str) else as_json(value)}


def expected_of(value: Any) -> Any:
    """Return an answer's text, or the whole message where it calls tools."""
    message = answer_of(value)
    return message and (message if message.get("tool_calls") else message.get("content"))


def error_of(record: Fields) -> str | None:
    if isinstance(error := record.get("error"), dict):
        return Fields(error).text("type", "code", "message") or ("error" if error else None)
    return None if str(error).lower() == "false" else record.text("error")


def _params(record: Fields) -> dict[str, Any]:
    params = {name: decoded(record.content(name)) for name in _WORDED_PARAMS}
    for name in _PARAMS:
        params[name] = record.count(name) if name.endswith("_tokens") else record.number(name)
    params["seed"] = _seed(record)
    given = {name: value for name, value in params.items() if value is not None}
    return given | record.object("params")


def _seed(record: Fields) -> int | None:
    """From its digits where it can be, since a float has too few for a seed of 64 bits."""
    whole = re.fullmatch(r"(-?\d+)(\.0)?", record.text("seed") or "")
    return int(whole[1]) if whole else record.count("seed")
