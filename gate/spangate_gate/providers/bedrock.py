"""Amazon Bedrock's Converse API."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import orjson

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Request, Usage, token_count
from spangate_gate.providers.adapt import Adapted, adapt
from spangate_gate.providers.adapt.history import NO_TEXT, HistoryTurn, exchanges
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import IMAGE_TYPES, PDF, Media, MediaRules
from spangate_gate.providers.values import as_object, as_objects, as_text, nested, overlaid

_DOCUMENTS = {
    PDF: "pdf",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
    "text/plain": "txt",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_MEDIA = MediaRules(("s3",), ("s3",), IMAGE_TYPES, tuple(_DOCUMENTS))
_INFERENCE = {"temperature": "temperature", "top_p": "topP", "stop": "stopSequences"}
_CHOICES = {"required": "any"}

key_header = None


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    params, turns = dict(adapted.params), adapted.turns
    body: JsonObject = {}
    if turns[0].role == "system":
        body["system"], turns = [{"text": text} for text in turns[0].texts], turns[1:]
    body["messages"] = _messages(turns)
    if functions := adapted.tools.functions:
        body["toolConfig"] = {"tools": [{"toolSpec": _tool(each)} for each in functions]}
    # Most models refuse any toolChoice, and auto is the default.
    if (choice := params.pop("tool_choice", None)) not in (None, "auto"):
        body["toolConfig"]["toolChoice"] = _tool_choice(choice)
    if wanted := adapted.response_format:
        about = {key: v for key, v in wanted["json_schema"].items() if key != "strict"}
        structure = {"jsonSchema": about | {"schema": as_text(about["schema"])}}
        body["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
    if isinstance(params.get("stop"), str):
        params["stop"] = [params["stop"]]
    for name, path in _paths(adapted).items():
        if (value := params.pop(name, None)) is not None:
            body = overlaid(body, nested(path, value))
    url = f"{provider.base_url}/model/{quote(model.sent_as, safe='')}/converse"
    prepared = adapted.prepared(url, overlaid(body, params), "inferenceConfig.maxTokens", _MEDIA)
    return replace(prepared, stream_url=f"{url}-stream" if provider.stream else None)


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    message = as_object(as_object(body.get("output")).get("message"))
    for block in as_objects(message.get("content")):
        draft.add_text(block.get("text"))
        if call := as_object(block.get("toolUse")):
            draft.add_whole_call(call.get("toolUseId"), call.get("name"), call.get("input"))
    draft.end(body.get("stopReason"))
    draft.usage = _usage(as_object(body.get("usage")))


def read_event(event: JsonObject, draft: ReplyDraft) -> None:
    if block := as_object(event.get("contentBlockDelta")):
        delta = as_object(block.get("delta"))
        draft.add_text(delta.get("text"))
        draft.add_reasoning(as_object(delta.get("reasoningContent")).get("text"))
        piece = as_object(delta.get("toolUse")).get("input")
        draft.add_arguments(block.get("contentBlockIndex"), piece)
    elif block := as_object(event.get("contentBlockStart")):
        if call := as_object(as_object(block.get("start")).get("toolUse")):
            draft.add_call(block.get("contentBlockIndex"), call.get("toolUseId"), call.get("name"))
    elif stop := as_object(event.get("messageStop")):
        draft.end(stop.get("stopReason"))
    elif metadata := as_object(event.get("metadata")):
        draft.usage, draft.closed = _usage(as_object(metadata.get("usage"))), draft.finished


def _paths(adapted: Adapted) -> dict[str, str]:
    """Return where in the body each parameter goes."""
    traits = adapted.traits
    own = {
        "top_k": traits.top_k_path,
        "thinking": "thinking",
        "reasoning_effort": traits.effort_path,
    }
    shared = {name: f"inferenceConfig.{key}" for name, key in _INFERENCE.items()}
    return shared | {name: f"additionalModelRequestFields.{path}" for name, path in own.items()}


def _messages(turns: list[HistoryTurn]) -> list[JsonObject]:
    numbers = itertools.count(1)
    return [
        {
            "role": "assistant" if assistant else "user",
            "content": [block for turn in group for block in _blocks(turn, numbers)],
        }
        for assistant, group in exchanges(turns)
    ]


def _blocks(turn: HistoryTurn, numbers: Iterator[int]) -> list[JsonObject]:
    blocks = [_block(part, numbers) for part in turn.parts]
    # Bedrock refuses an empty result, and a document that no text comes with.
    if not turn.texts and turn.role != "assistant":
        blocks.append({"text": NO_TEXT})
    if turn.role == "tool":
        return [{"toolResult": {"toolUseId": turn.answers, "content": blocks}}]
    return blocks + [
        {"toolUse": {"toolUseId": c.id, "name": c.name, "input": orjson.loads(c.arguments)}}
        for c in turn.calls
    ]


def _block(part: str | Media, numbers: Iterator[int]) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    source = {"s3Location": {"uri": part.url}} if part.is_link else {"bytes": part.base64}
    if part.kind == "image":
        return {"image": {"format": part.mime_type.removeprefix("image/"), "source": source}}
    # Names must differ, and may hold few kinds of characters.
    name = f"Document {next(numbers)}"
    return {"document": {"format": _DOCUMENTS.get(part.mime_type), "name": name, "source": source}}


def _tool(function: JsonObject) -> JsonObject:
    about = {key: value for key, value in function.items() if key != "parameters"}
    return about | {"inputSchema": {"json": function["parameters"]}}


def _tool_choice(choice: Any) -> JsonObject:
    if name := as_object(as_object(choice).get("function")).get("name"):
        return {"tool": {"name": name}}
    return as_object(choice) or {_CHOICES.get(str(choice), str(choice)): {}}


def _usage(usage: JsonObject) -> Usage:
    fresh = token_count(usage.get("inputTokens"))
    read = token_count(usage.get("cacheReadInputTokens"))
    written = token_count(usage.get("cacheWriteInputTokens"))
    return Usage(
        # Bedrock's own count leaves out both kinds of cached tokens.
        input_tokens=None if fresh is None else fresh + (read or 0) + (written or 0) or None,
        cached_input_tokens=read,
        cache_write_tokens=written,
        output_tokens=token_count(usage.get("outputTokens")),
    )
