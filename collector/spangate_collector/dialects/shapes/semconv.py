"""The message parts of OpenTelemetry's GenAI conventions."""

from spangate_collector.dialects.shapes.pieces import Gap, Part, RecordedToolCall, ToolResult
from spangate_collector.dialects.shapes.values import first
from spangate_core.records.calls import JsonObject


def part(block: JsonObject) -> Part | None:
    match block:
        case {"type": "text", "content": str(text)}:
            return text
        case {"type": "text", "content": list(blocks)}:  # OpenLIT wraps the provider's blocks.
            texts = [each.get("text") if isinstance(each, dict) else None for each in blocks]
            whole = all(isinstance(text, str) for text in texts)
            return "".join(map(str, texts)) if whole else Gap.LOST
        case {"type": "tool_call"}:
            arguments = first(block, "arguments", "args") or {}
            return RecordedToolCall(block.get("id"), block.get("name"), arguments)
        case {"type": "tool_call_response"}:
            result = first(block, "response", "result")
            return ToolResult(block.get("id"), result, block.get("name"))
        case {"type": "reasoning"}:
            return Gap.NEEDLESS
        case {"type": "compaction"}:
            return Gap.LOST
    return None
