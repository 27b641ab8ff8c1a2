"""Anthropic's Messages API."""

from dataclasses import replace
from typing import Any

import orjson

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Message, Request, Usage, token_count
from spangate_gate.providers.adapt import adapt
from spangate_gate.providers.adapt.history import HistoryTurn, exchanges
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import IMAGE_TYPES, PDF, Media, MediaRules
from spangate_gate.providers.values import as_object, as_objects, overlaid

_HEADERS = {"anthropic-version": "2023-06-01"}
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_MEDIA = MediaRules(image_types=IMAGE_TYPES, document_types=(PDF,))

key_header = "x-api-key"


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    params, turns = dict(adapted.params), adapted.turns
    body: JsonObject = {"model": model.sent_as}
    if turns[0].role == "system":
        body["system"], turns = _content(_parts(turns[0])), turns[1:]
    body["messages"] = _messages(turns)
    if functions := adapted.tools.functions:
        body["tools"] = [_tool(function) for function in functions]
    choice, parallel = params.pop("tool_choice", None), params.pop("parallel_tool_calls", None)
    if choice or parallel is False:
        body["tool_choice"] = _tool_choice(choice or "auto", parallel=parallel is not False)
    if stop := params.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if effort := params.pop("reasoning_effort", None):
        body["output_config"] = {"effort": effort}
    if wanted := adapted.response_format:
        enforced = {"type": "json_schema", "schema": wanted["json_schema"]["schema"]}
        body["output_config"] = body.get("output_config", {}) | {"format": enforced}
    if provider.stream:
        body["stream"] = True
    url = f"{provider.base_url.removesuffix('/v1')}/v1/messages"
    prepared = adapted.prepared(url, overlaid(body, params), "max_tokens", _MEDIA)
    return replace(prepared, headers=_HEADERS)


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    for place, block in enumerate(as_objects(body.get("content"))):
        _read_block(place, block, draft)
    draft.model = body.get("model")
    _read_ending(body, as_object(body.get("usage")), draft)


def read_event(event: JsonObject, draft: ReplyDraft) -> None:
    match event.get("type"):
        case "content_block_delta":
            delta = as_object(event.get("delta"))
            draft.add_text(delta.get("text"))
            draft.add_reasoning(delta.get("thinking"))
            draft.add_arguments(event.get("index"), delta.get("partial_json"))
        case "content_block_start":
            _read_block(event.get("index"), as_object(event.get("content_block")), draft)
        case "message_start":
            message = as_object(event.get("message"))
            draft.model = message.get("model")
            # Its output count is only a start, and must not stand if no other follows.
            usage = _usage(as_object(message.get("usage")), Usage())
            draft.usage = replace(usage, output_tokens=None)
        case "message_delta":
            _read_ending(as_object(event.get("delta")), as_object(event.get("usage")), draft)
        case "message_stop":
            draft.closed = True


def _messages(turns: list[HistoryTurn]) -> list[Message]:
    return [
        {
            "role": "assistant" if assistant else "user",
            "content": _content([block for turn in group for block in _blocks(turn)]),
        }
        for assistant, group in exchanges(turns)
    ]


def _blocks(turn: HistoryTurn) -> list[JsonObject]:
    if turn.role == "tool":
        result = {"type": "tool_result", "tool_use_id": turn.answers}
        return [result | {"content": _content(_parts(turn))} if turn.parts else result]
    return _parts(turn) + [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": orjson.loads(c.arguments)}
        for c in turn.calls
    ]


def _parts(turn: HistoryTurn) -> list[JsonObject]:
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": part.kind, "source": _source(part)}
        for part in turn.parts
    ]


def _source(media: Media) -> JsonObject:
    if media.is_link:
        return {"type": "url", "url": media.url}
    return {"type": "base64", "media_type": media.mime_type, "data": media.base64}


def _content(blocks: list[JsonObject]) -> Any:
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0]["type"] == "text" else blocks


def _tool(function: JsonObject) -> JsonObject:
    return {"input_schema" if key == "parameters" else key: v for key, v in function.items()}


def _tool_choice(choice: Any, *, parallel: bool) -> JsonObject:
    if name := as_object(as_object(choice).get("function")).get("name"):
        choice = {"type": "tool", "name": name}
    own = as_object(choice) or {"type": _CHOICES.get(str(choice), choice)}
    return (
        own if parallel or own.get("type") == "none" else own | {"disable_parallel_tool_use": True}
    )


def _read_block(place: Any, block: JsonObject, draft: ReplyDraft) -> None:
    if block.get("type") == "text":
        draft.add_text(block.get("text"))
    elif block.get("type") == "tool_use":
        draft.add_call(place, block.get("id"), block.get("name"))
        # In a stream it is empty, and the pieces follow.
        draft.add_arguments(place, block.get("input") or None)


def _read_ending(ending: JsonObject, usage: JsonObject, draft: ReplyDraft) -> None:
    draft.end(ending.get("stop_reason"))
    draft.usage = _usage(usage, draft.usage)


def _usage(usage: JsonObject, before: Usage) -> Usage:
    """Counts are running totals, and an event may leave out those that have not moved."""

    def latest(name: str, known: int | None) -> int | None:
        count = token_count(usage.get(name))
        return known if count is None else count or known or 0

    read = latest("cache_read_input_tokens", before.cached_input_tokens)
    written = latest("cache_creation_input_tokens", before.cache_write_tokens)
    cached_before = (before.cached_input_tokens or 0) + (before.cache_write_tokens or 0)
    fresh = latest("input_tokens", before.input_tokens and before.input_tokens - cached_before)
    thinking = as_object(usage.get("output_tokens_details")).get("thinking_tokens")
    return Usage(
        # Anthropic's own count leaves out both kinds of cached tokens.
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0) or None,
        cached_input_tokens=read,
        cache_write_tokens=written,
        output_tokens=latest("output_tokens", before.output_tokens),
        reasoning_tokens=token_count(thinking),
    )
