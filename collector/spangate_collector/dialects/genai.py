"""OpenTelemetry's GenAI semantic conventions, on which most other dialects build."""

from typing import Any

from spangate_collector.dialects import message_events
from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Attributes, Observation
from spangate_collector.dialects.shapes.responses import is_response_id
from spangate_collector.dialects.shapes.unsupported import unsupported_in
from spangate_collector.dialects.shapes.usage import counts_of, with_total
from spangate_collector.dialects.shapes.values import (
    BROKEN,
    as_list,
    as_name,
    as_object,
    first,
    json_or_text,
    parsed,
)

DETAILS_EVENT = "gen_ai.client.inference.operation.details"
INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
SYSTEM, TOOLS = "gen_ai.system_instructions", "gen_ai.tool.definitions"

_OPERATIONS = {
    "chat": "chat",
    "text_completion": "chat",
    "generate_content": "chat",
    "embeddings": "embeddings",
    "embedding": "embeddings",
}
_TOTALS = "gen_ai.usage.total_tokens", "llm.usage.total_tokens"
_FORMATS = "gen_ai.output.type", "gen_ai.openai.request.response_format"


def claims(span: Observation) -> bool:
    if (operation := span.operation) is None:
        return INPUT in span.attributes and "gen_ai.request.model" in span.attributes
    return operation in _OPERATIONS


def read(span: Observation, trace: Trace) -> CallDraft:
    attributes = span.attributes
    stated = first(attributes, "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
    finished = as_list(stated) or [stated]
    draft = CallDraft(
        operation=_OPERATIONS.get(span.operation or "", "chat"),
        provider=as_name(first(attributes, "gen_ai.provider.name", "gen_ai.system")),
        model=as_name(attributes.get("gen_ai.request.model")),
        response_model=as_name(attributes.get("gen_ai.response.model")),
        response_id=as_name(attributes.get("gen_ai.response.id")),
        unsupported=unsupported_in(attributes, "gen_ai.request."),
        wants_json=_asks_for_json(attributes),
        finish_reason=as_name(finished[0] or attributes.get("anthropic.message.stop_reason")),
        usage=counts_of(attributes, "gen_ai.usage."),
    )
    draft.tune(attributes, "gen_ai.request.")
    # A total of Claude's may hold cached tokens that no other attribute shows, but never thinking.
    if draft.provider != "anthropic" and "claude" not in (draft.model or ""):
        draft.usage = with_total(draft.usage, first(attributes, *_TOTALS))
    if INPUT in attributes:
        draft.ask(parsed(attributes[INPUT]))
    else:
        message_events.ask(draft, span.events)
    system = json_or_text(attributes.get(SYSTEM))
    draft.lost |= system is BROKEN
    draft.instruct(None if system is BROKEN else system)
    draft.offer(attributes.get(TOOLS))
    if attributes.get(OUTPUT) is not None:
        _answer(draft, parsed(attributes[OUTPUT]), len(finished))
    else:
        message_events.answer(draft, span.events)
    return draft


def _asks_for_json(attributes: Attributes) -> bool:
    if attributes.keys().isdisjoint(_FORMATS):
        return False
    return any(str(attributes.get(key)).startswith("json") for key in _FORMATS)


def _answer(draft: CallDraft, recorded: Any, choices: int) -> None:
    if not isinstance(recorded, list):
        draft.lost = True
        return
    messages, finish = [], None
    for message in map(as_object, recorded):
        messages.append(message | {"role": "assistant"})
        finish = finish or message.get("finish_reason") or None
    draft.finish_reason = draft.finish_reason or as_name(finish)
    # Each message should be a choice, but for the Responses API some libraries list its items.
    if not is_response_id(draft.response_id) and (finish or choices > 1):
        messages = messages[:1]
    draft.answer([m for m in messages if m.get("parts") or m.get("content") or m.get("tool_calls")])


DIALECT = Dialect(
    claims,
    read,
    content=(INPUT, OUTPUT, SYSTEM, TOOLS, "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    conversation=("gen_ai.conversation.id", "session.id"),
)
