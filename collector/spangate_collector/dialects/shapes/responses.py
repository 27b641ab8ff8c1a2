"""OpenAI's Responses API, in which tool calls, their results and reasoning are items."""

from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedAnswer,
    RecordedToolCall,
    RecordedTurn,
)
from spangate_collector.dialects.shapes.values import as_object, first
from spangate_core.records.calls import JsonObject


def turn(item: JsonObject) -> RecordedTurn | None:
    if "role" in item:
        return None
    match item.get("type"):
        case "function_call":
            call = RecordedToolCall(
                first(item, "call_id", "id"), item.get("name"), item.get("arguments")
            )
            return RecordedTurn("assistant", calls=[call])
        case "function_call_output":
            return RecordedTurn("tool", item.get("output"), answers=item.get("call_id"))
        case "reasoning":
            return RecordedTurn("assistant", calls=[Gap.NEEDLESS])
        case "item_reference" | "compaction":
            return RecordedTurn("assistant", calls=[Gap.LOST])
        case str(kind) if kind.endswith(("_call", "_call_output")) and kind != "tool_call":
            return RecordedTurn("assistant", calls=[Gap.MEDIA])  # A tool that the provider ran.
    return None


def part(block: JsonObject) -> Part | None:
    match block:
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return text
    return None


def answer(body: JsonObject) -> RecordedAnswer | None:
    if not is_response(body):
        return None
    finish = as_object(body.get("incomplete_details")).get("reason") or body.get("status")
    return RecordedAnswer(
        body["output"], finish, body.get("id"), body.get("model"), body.get("usage")
    )


def is_response(body: JsonObject) -> bool:
    """Such a body also repeats its request, all but the input."""
    named = body.get("object") == "response" or is_response_id(body.get("id"))
    return named and isinstance(body.get("output"), list)


def is_response_id(value: object) -> bool:
    return isinstance(value, str) and value.startswith("resp_")
