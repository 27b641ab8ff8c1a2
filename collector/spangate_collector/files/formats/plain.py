"""One call a record, in OpenAI's chat shape: ``{"messages": [...], "output": ...}``."""

import re
from typing import Any

from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.record import BadRecord
from spangate_collector.files.telemetry import Telemetry, as_json

#: What a logged request has beside its messages.
_PARAMS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens"),
)
_PERMISSIONS = "judging", "optimization", "fine_tuning"
_WORDED_PARAMS = "stop", "tool_choice", "reasoning_effort"


def recognises(record: Fields) -> bool:
    return record.has("messages")


def convert(record: Fields, out: Telemetry) -> None:
    call = call_of(record)
    if not (messages := call["messages"]):
        raise BadRecord('"messages" is missing or empty.')
    if not record.has("output") and messages[-1]["role"] == "assistant":
        # As in a fine-tuning file.
        call |= {"messages": messages[:-1], "output": messages[-1]}
    attributes = {"spangate.call": call} | labels_of(record)
    start = record.time("started_at", "timestamp", "created_at")
    conversation = attributes["gen_ai.conversation.id"]
    content = as_json([call, conversation, start, record.id("id")], sort_keys=True)
    trace, span = record.id("trace_id") or content, record.id("span_id") or content
    out.span(trace, span, attributes, start=start, end=end_of(record, start))


def call_of(record: Fields) -> dict[str, Any]:
    """Return the attribute ``spangate.call``."""
    output = decoded(record.content("output"))
    response = Fields(output if isinstance(output, dict) and "choices" in output else {})
    choice = next(iter(response.children("choices")), Fields({}))
    return {
        "operation": record.text("operation") or "chat",
        "provider": record.text("provider"),
        "model": record.text("model") or response.text("model"),
        "messages": messages_of(record, "messages"),
        "tools": record.array("tools") or None,
        "response_format": record.object("response_format") or None,
        "params": _params(record),
        "output": choice.object("message") or answer_of(record.content("output")),
        "finish_reason": record.text("finish_reason") or choice.text("finish_reason"),
        "usage": usage_of(Fields(record.object("usage") or response.object("usage") or record.raw)),
        "error": error_of(record),
    }


def labels_of(record: Fields) -> dict[str, Any]:
    return permissions_of(record) | {
        "spangate.task": record.text("task", "task_key"),
        "gen_ai.conversation.id": record.id("conversation", "conversation_id", "session_id"),
        "spangate.expected": expected_of(record.content("expected")),
        "spangate.outcome": record.text("outcome"),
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


def usage_of(usage: Fields) -> dict[str, int | None]:
    cached = usage.child("prompt_tokens_details", "input_tokens_details").count("cached_tokens")
    details = usage.child("completion_tokens_details", "output_tokens_details")
    counts = {
        "input_tokens": usage.count("input_tokens", "prompt_tokens"),
        "output_tokens": usage.count("output_tokens", "completion_tokens"),
        "cached_input_tokens": cached,
        "reasoning_tokens": details.count("reasoning_tokens"),
    }
    ours = "cached_input_tokens", "cache_write_tokens", "reasoning_tokens"
    return counts | {name: usage.count(name) for name in ours if usage.has(name)}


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
