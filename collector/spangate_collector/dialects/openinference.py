"""OpenInference: the provider's bodies where it has them, and else its flattened messages."""

from typing import Any

from spangate_collector.dialects.dialect import Dialect, Trace
from spangate_collector.dialects.draft import INPUT_KEYS, CallDraft
from spangate_collector.dialects.observation import Attributes, Observation
from spangate_collector.dialects.shapes import responses
from spangate_collector.dialects.shapes.params import params_of, without_defaults
from spangate_collector.dialects.shapes.usage import counts_of, with_total
from spangate_collector.dialects.shapes.values import (
    BROKEN,
    as_name,
    as_object,
    first,
    indexed,
    json_or_text,
    under,
)
from spangate_core.records.calls import JsonObject

_KIND, _PARAMETERS = "openinference.span.kind", "llm.invocation_parameters"
_INPUT, _OUTPUT = "llm.input_messages", "llm.output_messages"
_OPERATIONS = {"LLM": "chat", "EMBEDDING": "embeddings"}


def claims(span: Observation) -> bool:
    return _KIND in span.attributes and str(span.attributes[_KIND]) in _OPERATIONS


def read(span: Observation, trace: Trace) -> CallDraft:
    attributes = span.attributes
    draft = CallDraft(
        operation=_OPERATIONS[attributes[_KIND]],
        provider=as_name(first(attributes, "llm.provider", "llm.system")),
        model=as_name(attributes.get("llm.request.model_name")),
        response_model=as_name(first(attributes, "llm.model_name", "embedding.model_name")),
        finish_reason=as_name(attributes.get("llm.finish_reason")),
        usage=with_total(
            counts_of(attributes, "llm.token_count."), attributes.get("llm.token_count.total")
        ),
    )
    if draft.operation != "chat":
        return draft
    asked, answered = (json_or_text(attributes.get(f"{key}.value")) for key in ("input", "output"))
    body = asked if isinstance(asked, dict) else {"input": asked}
    echoed = isinstance(answered, dict) and responses.is_response(answered)
    flattened = _messages(attributes, _INPUT)
    if _reads_whole(body, bare_text=not flattened or "model" in body):
        draft.request(body)
        draft.survived = "model" in body or echoed or _PARAMETERS in attributes
        if isinstance(asked, list) and flattened and flattened[0].get("role") == "system":
            draft.instruct(flattened[0]["content"])  # The Agents SDK's list leaves it out.
    else:
        draft.ask(flattened or first(body, *INPUT_KEYS))
        draft.settings(body)
        draft.lost |= asked is BROKEN and _cut_alike(attributes, "input.value", _INPUT)
    sent = draft.params
    draft.settings(as_object(attributes.get(_PARAMETERS)))
    # LangChain repeats some parameters here, where they outlast the attribute limit.
    draft.params = params_of(as_object(attributes.get("metadata")), "ls_") | draft.params
    if echoed:  # The Agents SDK's parameters are the response's echo of them.
        draft.params = without_defaults(draft.params) | sent
    draft.offer([tool.get("tool.json_schema") for tool in indexed(attributes, "llm.tools")])
    if not draft.response(answered):
        _answer(draft, attributes, answered)
        draft.lost |= span.incomplete and draft.output is not None
    if "model" not in body and not echoed:
        draft.infer_format()
    return draft


def _reads_whole(body: JsonObject, *, bare_text: bool) -> bool:
    recorded = first(body, *INPUT_KEYS)
    match recorded:
        case str() | dict() | [str()] if not bare_text:
            return False
    trial = CallDraft()
    trial.ask(recorded)
    return trial.asked and not trial.lost


def _answer(draft: CallDraft, attributes: Attributes, value: Any) -> None:
    if messages := _messages(attributes, _OUTPUT):
        said = [m | {"role": "assistant"} for m in messages if m.get("content") or m["tool_calls"]]
        choices = as_object(attributes.get(_PARAMETERS)).get("n") not in (None, 1)
        draft.answer(said[:1] if choices else said)
        draft.lost |= value is BROKEN and _cut_alike(attributes, "output.value", _OUTPUT)
    elif isinstance(value, str):
        draft.answer([{"role": "assistant", "content": value}])
    elif isinstance(value, list) or value is BROKEN:
        draft.answer(value)


def _messages(attributes: Attributes, prefix: str) -> list[JsonObject]:
    messages = []
    for entry in indexed(attributes, prefix):
        message = under(entry, "message.")
        calls = [
            {"id": call.get("tool_call.id"), "function": under(call, "tool_call.function.")}
            for call in indexed(message, "tool_calls")
        ]
        # Anthropic's tool calls are in both lists.
        blocks = [b for b in indexed(message, "contents") if not under(b, "tool_call.")]
        blocks = [under(block, "message_content.") for block in blocks]
        blocks = [block for block in blocks if block.get("type") != "tool_use"]
        message |= {"content": blocks or message.get("content"), "tool_calls": calls}
        # Anthropic's results are in a user's message.
        messages.append(message | {"role": "tool"} if message.get("tool_call_id") else message)
    return messages


def _cut_alike(attributes: Attributes, cut: str, prefix: str) -> bool:
    """The length at which a body was cut is the limit, and so shows which texts were cut too."""
    texts = [value for value in under(attributes, prefix).values() if isinstance(value, str)]
    return any(len(text) >= len(attributes[cut]) for text in texts)


DIALECT = Dialect(
    claims,
    read,
    content=(
        *("input.value", "output.value", _INPUT, _OUTPUT, "llm.tools.", "llm.prompts"),
        *("embedding.embeddings.", "retrieval.documents."),
    ),
)
