"""The message parts of Vercel's AI SDK. Up to version 4 they had ``args`` and ``result``."""

from spangate_collector.dialects.shapes.pieces import Gap, Part, RecordedToolCall, ToolResult
from spangate_collector.dialects.shapes.values import first
from spangate_core.records.calls import JsonObject


def part(block: JsonObject) -> Part | None:
    if "toolCallId" not in block:
        return None
    if block.get("providerExecuted"):
        return Gap.MEDIA
    if block.get("type") != "tool-result":
        return RecordedToolCall(
            block["toolCallId"], block.get("toolName"), first(block, "input", "args")
        )
    match block:
        case {"output": {"type": str(), "value": value}}:
            return ToolResult(block["toolCallId"], value)
    return ToolResult(block["toolCallId"], first(block, "output", "result"))
