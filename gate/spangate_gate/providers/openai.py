"""OpenAI's Chat Completions API, which vLLM, Ollama, llama.cpp, LiteLLM and others also serve."""

from dataclasses import replace
from typing import Any

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Message, Request, Usage, token_count
from spangate_gate.providers.adapt import Adapted, adapt
from spangate_gate.providers.adapt.history import HistoryTurn
from spangate_gate.providers.adapt.hosts import host_of
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.endings import BAD_TOOL_CALL, failure_of
from spangate_gate.providers.media import Media, MediaRules
from spangate_gate.providers.values import as_object, as_objects, as_text, overlaid

# These refuse max_tokens for reasoning models. Some other servers ignore the newer field.
_NEWER_FIELD_HOSTS = ".openai.com", ".azure.com"
MEDIA = MediaRules(document_links=(), roles=("user",))
# Google's stand-in for calls that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

key_header = None


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    body = chat_body(adapted, model, standard_tier(provider), stream=provider.stream)
    newer = host_of(provider.base_url).endswith(_NEWER_FIELD_HOSTS)
    field = provider.max_tokens_field or ("max_completion_tokens" if newer else "max_tokens")
    prepared = adapted.prepared(f"{provider.base_url}/chat/completions", body, field, MEDIA)
    if "store" in body or not _is_openai(provider):  # Some other hosts refuse the field.
        return prepared
    # Without it the project's logging decides, and colleagues could read sealed cases there.
    unstored = prepared.body | {"store": False}
    return replace(prepared, body=unstored, unkeyed=(*prepared.unkeyed, "store"))


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    for choice in as_objects(body.get("choices"))[:1]:
        if isinstance(message := choice.get("message"), dict):
            _read_message(message, draft, whole=True)
            draft.finished = True
        _read_ending(choice, draft)
    _read_totals(body, draft)


def read_event(event: JsonObject, draft: ReplyDraft) -> None:
    for choice in as_objects(event.get("choices"))[:1]:
        _read_message(as_object(choice.get("delta")), draft, whole=False)
        _read_ending(choice, draft)
    _read_totals(event, draft)


def standard_tier(provider: Provider) -> JsonObject:
    """Without this, OpenAI bills at whichever tier the project is set to."""
    return {"service_tier": "default"} if _is_openai(provider) else {}


def chat_body(adapted: Adapted, model: Model, defaults: JsonObject, *, stream: bool) -> JsonObject:
    body: JsonObject = {
        "model": model.sent_as,
        "messages": [_message(turn, adapted) for turn in adapted.turns],
    }
    if functions := adapted.tools.functions:
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if adapted.response_format:
        body["response_format"] = adapted.response_format
    if stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return overlaid(body | defaults, adapted.params)


def usage_of(usage: JsonObject, inputs: str, outputs: str) -> Usage:
    """Read counts whose names begin with ``inputs`` and ``outputs``."""
    cache = as_object(usage.get(f"{inputs}_tokens_details"))
    details = as_object(usage.get(f"{outputs}_tokens_details"))
    # No prompt has zero tokens: a server that says so does not count, and is not free for that.
    given = token_count(usage.get(f"{inputs}_tokens")) or None
    made = token_count(usage.get(f"{outputs}_tokens"))
    if given and made is not None:
        # Some servers bill reasoning that shows only in the total.
        made = max(made, (token_count(usage.get("total_tokens")) or 0) - given)
    return Usage(
        input_tokens=given,
        cached_input_tokens=token_count(cache.get("cached_tokens")),
        cache_write_tokens=token_count(cache.get("cache_write_tokens")),
        output_tokens=made,
        reasoning_tokens=token_count(details.get("reasoning_tokens")),
    )


def _is_openai(provider: Provider) -> bool:
    return host_of(provider.base_url).endswith(".openai.com")


def _part(part: str | Media) -> JsonObject:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.kind == "image":
        detail = {"detail": part.detail} if part.detail else {}
        return {"type": "image_url", "image_url": {"url": part.url} | detail}
    return {"type": "file", "file": {"filename": part.name, "file_data": part.url}}


def _message(turn: HistoryTurn, adapted: Adapted) -> Message:
    traits = adapted.traits
    message: Message = {"role": turn.role}
    if turn.media or (traits.lenient and len(turn.parts) > 1):
        message["content"] = list(map(_part, turn.parts))
    else:
        message["content"] = turn.joined(adapted.changes) or (None if turn.calls else "")
    if turn.speaker:
        message["name"] = turn.speaker
    if turn.role == "tool":
        message["tool_call_id"] = turn.answers
    if turn.calls:
        message["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in turn.calls
        ]
        if traits.thought_signature:
            message["tool_calls"][0]["extra_content"] = _UNSIGNED
            adapted.changes.add("stand-in for earlier reasoning added")
        if traits.reasoning_content:
            message["reasoning_content"] = ""
            adapted.changes.add("stand-in for earlier reasoning added")
    return message


def _read_message(message: JsonObject, draft: ReplyDraft, *, whole: bool) -> None:
    draft.add_reasoning(message.get("reasoning_content") or message.get("reasoning"))
    draft.add_text(_text(message.get("content")))
    if message.get("refusal"):
        draft.failure = "refused"
    for number, call in enumerate(as_objects(message.get("tool_calls"))):
        place = number if whole else call.get("index", number)
        function = as_object(call.get("function"))
        draft.add_call(place, call.get("id"), function.get("name"))
        draft.add_arguments(place, function.get("arguments"))


def _text(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(as_text(part.get("text")) for part in as_objects(content))
    return content


def _read_ending(choice: JsonObject, draft: ReplyDraft) -> None:
    # OpenRouter calls a bad tool call an error, and gives its host's own word beside that.
    if failure_of(own := choice.get("native_finish_reason")) == BAD_TOOL_CALL:
        draft.end(own)
    elif choice.get("error"):
        draft.error = choice["error"]
    else:
        draft.end(choice.get("finish_reason"))


def _read_totals(body: JsonObject, draft: ReplyDraft) -> None:
    draft.model = body.get("model") or draft.model
    # Counts that come before the end are running totals, and would understate the bill.
    if (usage := body.get("usage")) and draft.finished:
        draft.usage = usage_of(as_object(usage), "prompt", "completion")
