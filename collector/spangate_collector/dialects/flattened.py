"""Indexed attributes, ``gen_ai.prompt.N.content``: OpenLLMetry before the current conventions."""

from typing import Any

from spangate_collector.dialects import genai
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Attributes, Observation
from spangate_collector.dialects.shapes.tools import schema_format
from spangate_collector.dialects.shapes.values import (
    BROKEN,
    as_name,
    as_object,
    indexed,
    json_or_text,
    under,
)
from spangate_core.records.calls import JsonObject

_TYPE, SCHEMA = "llm.request.type", "gen_ai.request.structured_output_schema"
_OPERATIONS = {"chat": "chat", "completion": "chat", "embedding": "embeddings"}
_INDEXED = tuple(f"gen_ai.{side}.{n}" for side in ("prompt", "completion") for n in range(10))
_BLOCK_TYPES = (
    *("text", "input_text", "output_text", "tool_use", "tool_result", "thinking"),
    *("redacted_thinking", "image", "image_url", "input_image", "input_audio", "document", "file"),
)


def claims(span: Observation) -> bool:
    attributes = span.attributes
    if genai.INPUT in attributes or (span.operation and not genai.claims(span)):
        return False
    if _TYPE in attributes:
        return str(attributes[_TYPE]) in _OPERATIONS
    # The attribute limit evicts the oldest first, and the type is among them.
    has_model = "gen_ai.response.model" in attributes or "gen_ai.request.model" in attributes
    return has_model and any(key.startswith(_INDEXED) for key in attributes)


def read(span: Observation, trace: Trace) -> CallDraft:
    attributes = span.attributes
    draft = genai.read(span, trace)
    draft.operation = _OPERATIONS.get(str(attributes.get(_TYPE)), draft.operation)
    draft.provider = draft.provider and draft.provider.lower()
    if draft.operation != "chat":
        return draft
    if prompts := indexed(attributes, "gen_ai.prompt"):
        draft.ask([_message(entry) | {"content": _content(entry)} for entry in prompts])
        # A message that could not be recorded ends the list, and its question is then missing.
        draft.lost |= prompts[-1].get("role") == "system" and len(prompts) == 1
    completions = [
        entry
        for entry in indexed(attributes, "gen_ai.completion")
        if entry.get("role") != "thinking"
    ]
    if completions:
        draft.finish_reason = as_name(completions[0].get("finish_reason")) or draft.finish_reason
        message = _message(completions[0]) | {"role": "assistant"}
        if message.get("content") or message["tool_calls"]:
            draft.answer([message])
    read_settings(draft, attributes)
    draft.infer_format()
    return draft


def read_settings(draft: CallDraft, attributes: Attributes) -> None:
    """Read the tools, schema and parameters, which later versions and LiteLLM name alike."""
    draft.offer(indexed(attributes, "llm.request.functions"))
    for prefix in ("llm.", "llm.chat.", "llm.request."):
        draft.tune(attributes, prefix)
    if SCHEMA in attributes:
        draft.wants_json = True
        schema = as_object(attributes[SCHEMA])
        if schema.get("type") == "json_object":
            draft.response_format = {"type": "json_object"}
        elif isinstance(schema.get("schema"), dict):
            draft.response_format = schema_format(schema["schema"], schema)
        elif schema:
            draft.response_format = schema_format(schema)


def _message(entry: JsonObject) -> JsonObject:
    calls = [call | under(call, "function.") for call in indexed(entry, "tool_calls")]
    if function := under(entry, "function_call."):
        calls.append(function)
    if "user" in entry:  # The prompt of a text completion.
        return {"role": "user", "tool_calls": calls}
    return entry | {"tool_calls": calls}


def _content(entry: JsonObject) -> Any:
    """Lists of blocks are JSON strings, and so is the null beside a tool call."""
    text = entry.get("content", entry.get("user"))
    if text in ("null", "None") and entry.get("role") == "assistant":
        return None
    blocks = json_or_text(text)
    if blocks is BROKEN and str(text).startswith(('[{"type"', '[{"text"')):
        return [None]  # Reads as a lost block.
    if isinstance(blocks, list) and any(as_object(b).get("type") in _BLOCK_TYPES for b in blocks):
        return blocks
    return text


DIALECT = Dialect(
    claims,
    read,
    content=(
        *_INDEXED,
        "llm.request.functions.",
        "traceloop.entity.input",
        "traceloop.entity.output",
    ),
    conversation=tuple(
        f"traceloop.association.properties.{key}"
        for key in ("conversation_id", "session_id", "thread_id", "chat_id")
    ),
)
