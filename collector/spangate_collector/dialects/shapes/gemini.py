"""Google's Gemini API, in its Python SDK's snake case and in its own camel case."""

from typing import Any

from spangate_collector.dialects.shapes.pieces import (
    Gap,
    Part,
    RecordedAnswer,
    RecordedToolCall,
    RecordedTurn,
    ToolResult,
)
from spangate_collector.dialects.shapes.values import as_object, first
from spangate_core.records.calls import JsonObject

_BRANCHES = "items", "anyOf", "any_of"


def turn(content: JsonObject) -> RecordedTurn | None:
    if "parts" in content and content.get("role") is None:
        return RecordedTurn("user", content["parts"])
    return None


def part(block: JsonObject) -> Part | None:
    if "type" in block:
        return None
    if call := as_object(first(block, "function_call", "functionCall")):
        return RecordedToolCall(call.get("id"), call.get("name"), call.get("args") or {})
    if result := as_object(first(block, "function_response", "functionResponse")):
        return ToolResult(result.get("id"), result.get("response"), result.get("name"))
    if isinstance(text := block.get("text"), str):
        return Gap.NEEDLESS if block.get("thought") else text
    if block and block.keys() <= {"thought", "thought_signature", "thoughtSignature"}:
        return Gap.NEEDLESS
    return None


def answer(body: JsonObject) -> RecordedAnswer | None:
    match body:
        case {"candidates": [{"content": dict()} as candidate, *_]}:
            pass
        case {"content": {"parts": list()}}:  # The Agent Development Kit unwraps the candidate.
            candidate = body
        case _:
            return None
    return RecordedAnswer(
        [candidate["content"] | {"role": "assistant"}],
        first(candidate, "finish_reason", "finishReason"),
        first(body, "response_id", "responseId"),
        first(body, "model_version", "modelVersion"),
        first(body, "usage_metadata", "usageMetadata"),
    )


def json_schema(schema: Any) -> Any:
    """Gemini's schemas spell types in capitals and have ``nullable``; JSON Schema does neither."""
    if isinstance(schema, list):
        return [json_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    found: JsonObject = {}
    for key, value in schema.items():
        if key == "properties" and isinstance(value, dict):
            found[key] = {name: json_schema(each) for name, each in value.items()}
        elif key == "type" and isinstance(value, str):
            found[key] = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif key in _BRANCHES:
            found["items" if key == "items" else "anyOf"] = json_schema(value)
        elif value is not None and key != "nullable":
            found[key] = value
    return found
