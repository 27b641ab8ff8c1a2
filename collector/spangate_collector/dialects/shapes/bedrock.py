"""The content blocks of Amazon Bedrock's Converse API. Its text blocks read like Gemini's."""

from spangate_collector.dialects.shapes.pieces import Gap, Part, RecordedToolCall, ToolResult
from spangate_core.records.calls import JsonObject


def part(block: JsonObject) -> Part | None:
    match block:
        case {"toolUse": dict(call)}:
            return RecordedToolCall(call.get("toolUseId"), call.get("name"), call.get("input"))
        case {"toolResult": dict(result)}:
            return ToolResult(result.get("toolUseId"), result.get("content"))
        case {"reasoningContent": _} | {"cachePoint": _}:
            return Gap.NEEDLESS
    return None
