"""OpenAI's Chat Completions, whose messages most other shapes resemble."""

from typing import Any

from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedAnswer,
    RecordedToolCall,
    RecordedTurn,
)
from spangate_collector.dialects.shapes.values import as_list, as_object, first
from spangate_core.records.calls import JsonObject


def turn(message: JsonObject) -> RecordedTurn | None:
    """Also reads ``parts`` in place of ``content``, since some libraries mix the two shapes."""
    if not isinstance(role := message.get("role"), str):
        return None
    content = first(message, "parts", "content")
    return RecordedTurn(
        role, content, calls_of(message), message.get("name"), message.get("tool_call_id")
    )


def calls_of(message: JsonObject) -> list[Part]:
    # LangChain keeps the provider's own fields apart.
    extra = as_object(message.get("additional_kwargs"))
    for holder in (message, extra):
        if calls := holder.get("tool_calls") or holder.get("toolCalls"):
            return [_call(call) for call in as_list(calls)] or [Gap.LOST]
        if call := holder.get("function_call"):
            return [_call(call)]
    return []


def _call(recorded: Any) -> Part:
    call = as_object(recorded)
    if call.get("type") == "custom":
        return Gap.MEDIA
    function = as_object(call.get("function")) or call
    return RecordedToolCall(
        first(call, "id", "toolCallId"),
        first(function, "name", "toolName"),
        first(function, "arguments", "args", "input"),
    )


def part(block: JsonObject) -> Part | None:
    match block:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "redacted" | "unsupported"}:
            return Gap.LOST
    return None


def answer(body: JsonObject) -> RecordedAnswer | None:
    match body:
        case {"choices": [dict(choice), *_]}:
            message = as_object(choice.get("message")) or {"content": choice.get("text")}
            return RecordedAnswer(
                [message | {"role": "assistant"}],
                choice.get("finish_reason"),
                body.get("id"),
                body.get("model"),
                body.get("usage"),
            )
        case {"message": {"role": "assistant"} as message}:
            # Ollama's counts stand in the body itself.
            finish = first(body, "finish_reason", "done_reason")
            usage = body.get("usage") or body
            return RecordedAnswer([message], finish, model=body.get("model"), usage=usage)
    return None
