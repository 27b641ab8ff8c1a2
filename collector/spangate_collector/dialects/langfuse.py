"""The Langfuse SDK. Its input and output hold whatever an integration or the application gave."""

from dataclasses import replace
from typing import Any

from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import INPUT_KEYS, CallDraft
from spangate_collector.dialects.observation import Observation
from spangate_collector.dialects.shapes import part_of, turn_of
from spangate_collector.dialects.shapes.params import without_defaults
from spangate_collector.dialects.shapes.pieces import Gap, ToolResult
from spangate_collector.dialects.shapes.usage import counts_of, usage_of, with_cache
from spangate_collector.dialects.shapes.values import (
    BROKEN,
    as_name,
    as_object,
    as_text,
    first,
    json_or_text,
    under,
)
from spangate_core.records.calls import JsonObject, Usage, token_count

_PREFIX = "langfuse.observation."
_TYPE = f"{_PREFIX}type"
_OPERATIONS = {"generation": "chat", "embedding": "embeddings"}
# The rest of the metadata is the application's, and may use a request's words for anything.
_METADATA = "response_format", "tools", "tool_choice", "previous_response_id"
_MAX_ERROR_LENGTH = 200


def claims(span: Observation) -> bool:
    attributes = span.attributes
    if _TYPE not in attributes or str(attributes[_TYPE]).lower() not in _OPERATIONS:
        return False
    recorded_by_another = span.operation or "openinference.span.kind" in attributes
    return f"{_PREFIX}input" in attributes or not recorded_by_another


def read(span: Observation, trace: Trace) -> CallDraft:
    fields = under(span.attributes, _PREFIX)
    metadata = as_object(fields.get("metadata"))
    metadata = metadata | {k: json_or_text(v) for k, v in under(fields, "metadata.").items()}
    parameters = as_object(fields.get("model.parameters"))
    draft = CallDraft(
        operation=_OPERATIONS[str(fields["type"]).lower()],
        response_model=as_name(first(fields, "model.name", "model")),
        finish_reason=as_name(metadata.get("finish_reason") or parameters.get("finishReason")),
        usage=_usage(as_object(fields.get("usage_details"))),
    )
    if str(fields.get("level")).upper() == "ERROR":
        draft.error = (as_name(fields.get("status_message")) or "error")[:_MAX_ERROR_LENGTH]
    if draft.operation != "chat":
        return draft
    _ask(draft, json_or_text(fields.get("input")))
    sent = draft.params
    # For the AI SDK, `system` here is the provider's name.
    draft.settings({key: value for key, value in parameters.items() if key != "system"})
    if metadata.get("object") == "response":  # A streamed one leaves its fields here.
        draft.response_id = as_name(metadata.get("id"))
        draft.settings(metadata)
    else:
        draft.settings({key: metadata.get(key) for key in _METADATA})
    draft.wants_tools = bool(parameters.get("toolChoice"))
    draft.params = without_defaults(draft.params) | sent
    _answer(draft, fields.get("output"))
    draft.infer_format()
    return draft


def _ask(draft: CallDraft, recorded: Any) -> None:
    if recorded in (None, "", [], {}):
        return
    if isinstance(recorded, list):
        # The LangChain handler appends each tool's definition as a message.
        draft.offer([each["content"] for each in recorded if _is_definition(each)])
        draft.ask([each for each in recorded if not _is_definition(each)])
    elif not isinstance(recorded, dict) or turn_of(recorded):
        draft.ask(recorded)
    elif first(recorded, *INPUT_KEYS) is not None:
        draft.request(recorded)
    else:  # A function's arguments, say: they show what was asked, but not in which words.
        draft.ask(as_text(recorded))
        draft.lost = True


def _is_definition(message: Any) -> bool:
    match message:
        case {"role": "tool", "content": {"function": {"name": _}} | {"input_schema": _}}:
            return not message.get("tool_call_id")
    return False


def _answer(draft: CallDraft, recorded: Any) -> None:
    output = json_or_text(recorded)
    if output in (None, "") or draft.response(output):
        return
    if isinstance(output, dict) and (output.get("tool_calls") or output.get("toolCalls")):
        output = output | {"role": "assistant"}
    items = output if isinstance(output, list) else [output]
    turns = [turn_of(item) for item in items]
    if items and all(turn and turn.role in ("assistant", "ai", "model") for turn in turns):
        draft.answer(items)
    elif items and all(map(_is_block, items)):
        draft.answer([{"role": "assistant", "content": items}])
    else:  # Bare text, which structured output makes JSON.
        draft.lost |= output is BROKEN
        text = output if isinstance(output, str) else as_text(recorded)
        draft.answer([{"role": "assistant", "content": text}])


def _is_block(item: Any) -> bool:
    if not isinstance(item, dict) or item.keys().isdisjoint({"type", "toolCallId"}):
        return False
    part = part_of(item)
    return part not in (Gap.MEDIA, Gap.LOST) and not isinstance(part, ToolResult)


def _usage(details: JsonObject) -> Usage:
    """Langfuse's own buckets should not overlap, but a total may show that they do."""
    if "input" not in details and "output" not in details:
        return usage_of(details)
    usage = counts_of(details)
    if token_count(details.get("total")) == (usage.input_tokens or 0) + (usage.output_tokens or 0):
        return usage
    # Names with a dot are OpenInference's, whose details are always part of their count.
    if not any(key.startswith("prompt_details.") for key in details):
        usage = with_cache(usage)
    if usage.output_tokens is not None and any(k.startswith("output_reasoning") for k in details):
        usage = replace(usage, output_tokens=usage.output_tokens + (usage.reasoning_tokens or 0))
    return usage


DIALECT = Dialect(
    claims,
    read,
    content=tuple(
        f"langfuse.{key}"
        for key in (
            *("observation.input", "observation.output", "trace.input", "trace.output"),
            "observation.metadata.instructions",
        )
    ),
    conversation=("langfuse.session.id",),
)
