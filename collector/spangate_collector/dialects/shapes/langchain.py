"""LangChain's messages and results, in each of the ways that it serialises them."""

from typing import Any

from spangate_collector.dialects.shapes import openai_chat
from spangate_collector.dialects.shapes.pieces import Gap, RecordedAnswer, RecordedTurn
from spangate_collector.dialects.shapes.values import as_list, as_object, first
from spangate_core.records.calls import JsonObject

_KINDS = {"system", "human", "ai", "tool", "function", "chat"}
# These blocks repeat what a message also has in ``tool_calls``.
_CALL_BLOCKS = "tool_use", "tool_call", "function_call"


def turn(message: JsonObject) -> RecordedTurn | None:
    kind, fields = _unwrap(message)
    if kind not in _KINDS or "role" in message:
        return None
    calls, content = openai_chat.calls_of(fields), fields.get("content")
    if calls and isinstance(content, list):
        content = [b for b in content if as_object(b).get("type") not in _CALL_BLOCKS]
    if fields.get("invalid_tool_calls"):
        calls.append(Gap.LOST)
    role = str(fields.get("role")) if kind == "chat" else kind
    return RecordedTurn(role, content, calls, fields.get("name"), fields.get("tool_call_id"))


def answer(body: JsonObject) -> RecordedAnswer | None:
    match body:
        case {"generations": [[dict(generation), *_] | dict(generation), *_]}:
            message = as_object(generation.get("message"))
        case _:
            return None
    fields = _unwrap(message)[1]
    about = as_object(body.get("llm_output")) | as_object(generation.get("generation_info"))
    about |= as_object(fields.get("response_metadata"))
    return RecordedAnswer(
        [message or {"role": "assistant", "content": generation.get("text")}],
        first(about, "finish_reason", "stop_reason", "stopReason", "done_reason"),
        about.get("id"),
        first(about, "model_name", "model"),
        fields.get("usage_metadata") or first(about, "token_usage", "usage"),
        about,
    )


def _unwrap(message: JsonObject) -> tuple[str, JsonObject]:
    kind: Any = message.get("type")
    if kind == "constructor":
        kind, message = (as_list(message.get("id")) or [""])[-1], as_object(message.get("kwargs"))
    elif isinstance(message.get("data"), dict):
        message = message["data"]
    return str(kind).lower().removesuffix("chunk").removesuffix("message"), message
