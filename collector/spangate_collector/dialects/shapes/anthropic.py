"""Anthropic's Messages API."""

from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedAnswer,
    RecordedToolCall,
    ToolResult,
)
from spangate_core.records.calls import JsonObject


def part(block: JsonObject) -> Part | None:
    match block.get("type"):
        case "tool_use":
            return RecordedToolCall(block.get("id"), block.get("name"), block.get("input"))
        case "tool_result":
            return ToolResult(block.get("tool_use_id"), block.get("content", ""))
        case "thinking" | "redacted_thinking":
            return Gap.NEEDLESS
    return None


def answer(body: JsonObject) -> RecordedAnswer | None:
    if body.get("role") != "assistant" or "stop_reason" not in body:
        return None
    return RecordedAnswer(
        [body], body["stop_reason"], body.get("id"), body.get("model"), body.get("usage")
    )
