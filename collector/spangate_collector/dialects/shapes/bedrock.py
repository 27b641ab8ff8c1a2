"""Amazon Bedrock's Converse API. Its text blocks read like Gemini's."""

from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedAnswer,
    RecordedToolCall,
    ToolResult,
)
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


def answer(body: JsonObject) -> RecordedAnswer | None:
    match body:
        case {"output": {"message": {"role": "assistant"} as message}}:
            return RecordedAnswer([message], body.get("stopReason"), usage=body.get("usage"))
    return None
