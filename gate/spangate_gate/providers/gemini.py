"""Google's generateContent, at the Gemini API and at Vertex AI."""

from base64 import b64encode
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import orjson

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Request, Usage, token_count
from spangate_gate.providers.adapt import Adapted, adapt
from spangate_gate.providers.adapt.history import HistoryTurn, exchanges
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import WEB, Media, MediaRules
from spangate_gate.providers.values import as_object, as_objects, overlaid

_MEDIA = MediaRules(image_links=(*WEB, "gs"), document_links=(*WEB, "gs"))
#: The parameters that go under generationConfig, by their names in chat.
_GENERATION = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "stop": "stopSequences",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "thinking_config": "thinkingConfig",
    "media_resolution": "mediaResolution",
}
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192}
_MOST_BUDGET = 24576
# Google's stand-in for calls that another model made.
_UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()

key_header = "x-goog-api-key"


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    params, turns = dict(adapted.params), adapted.turns
    body: JsonObject = {}
    if turns[0].role == "system":
        body["systemInstruction"], turns = {"parts": list(map(_part, turns[0].parts))}, turns[1:]
    body["contents"] = _contents(turns, adapted)
    if functions := adapted.tools.functions:
        body["tools"] = [{"functionDeclarations": list(map(_declaration, functions))}]
    if choice := params.pop("tool_choice", None):
        body["toolConfig"] = {"functionCallingConfig": _calling(choice)}
    body["generationConfig"] = _generation(adapted, params)
    if provider.api == "gemini":
        body["store"] = False  # Or the project's logging decides. Vertex has no such field.
    url = f"{_models(provider)}/{quote(model.sent_as.rpartition('models/')[2], safe='@')}"
    body, limit = overlaid(body, params), "generationConfig.maxOutputTokens"
    prepared = adapted.prepared(f"{url}:generateContent", body, limit, _MEDIA)
    stream_url = f"{url}:streamGenerateContent?alt=sse" if provider.stream else None
    return replace(prepared, stream_url=stream_url)


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    for candidate in as_objects(body.get("candidates"))[:1]:
        for part in as_objects(as_object(candidate.get("content")).get("parts")):
            if call := as_object(part.get("functionCall")):
                draft.add_whole_call(call.get("id"), call.get("name"), call.get("args"))
            elif part.get("thought"):
                draft.add_reasoning(part.get("text"))
            else:
                draft.add_text(part.get("text"))
        draft.end(candidate.get("finishReason"))
    if as_object(body.get("promptFeedback")).get("blockReason"):
        draft.end("content_filter")
    draft.model = body.get("modelVersion") or draft.model
    # Counts that come before the end are running totals, and would understate the bill.
    if draft.finished and (usage := as_object(body.get("usageMetadata"))):
        draft.usage = _usage(usage)


read_event = read_body


def _models(provider: Provider) -> str:
    if provider.api == "gemini":
        return f"{provider.base_url}/models"
    place = f"/projects/{provider.project}/locations/{provider.region}" if provider.project else ""
    return f"{provider.base_url}{place}/publishers/google/models"


def _contents(turns: list[HistoryTurn], adapted: Adapted) -> list[JsonObject]:
    calls = {call.id: (n, call.name) for turn in turns for n, call in enumerate(turn.calls)}
    contents = []
    for assistant, group in exchanges(turns):
        # Results have no ids here, so they come in the order of their calls.
        results = sorted(
            (turn for turn in group if turn.role == "tool"),
            key=lambda turn: calls.get(turn.answers, (0, ""))[0],
        )
        if results:
            named = ((calls.get(each.answers, (0, "tool"))[1], each) for each in results)
            responses = [
                {"functionResponse": {"name": name, "response": {"output": output}}}
                for name, output in ((name, each.joined(adapted.changes)) for name, each in named)
            ]
            contents.append({"role": "user", "parts": responses})
        parts = [_part(media) for turn in results for media in turn.media]
        for turn in (turn for turn in group if turn.role != "tool"):
            parts += [*map(_part, turn.parts), *_calls(turn, adapted)]
        if parts:
            contents.append({"role": "model" if assistant else "user", "parts": parts})
    return contents


def _calls(turn: HistoryTurn, adapted: Adapted) -> list[JsonObject]:
    parts: list[JsonObject] = [
        {"functionCall": {"name": c.name, "args": orjson.loads(c.arguments)}} for c in turn.calls
    ]
    if parts and adapted.traits.thought_signature:
        parts[0]["thoughtSignature"] = _UNSIGNED
        adapted.changes.add("stand-in for earlier reasoning added")
    return parts


def _part(part: str | Media) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    if part.is_link:
        return {"fileData": {"fileUri": part.url, "mimeType": part.mime_type}}
    return {"inlineData": {"data": part.base64, "mimeType": part.mime_type}}


def _declaration(function: JsonObject) -> JsonObject:
    about = {key: function[key] for key in ("name", "description") if key in function}
    return about | {"parametersJsonSchema": function["parameters"]}


def _calling(choice: Any) -> JsonObject:
    if name := as_object(as_object(choice).get("function")).get("name"):
        return {"mode": "ANY", "allowedFunctionNames": [name]}
    return {"mode": _MODES.get(str(choice), choice)}


def _generation(adapted: Adapted, params: JsonObject) -> JsonObject:
    """Take its parameters out of ``params``."""
    config: JsonObject = {}
    if effort := params.pop("reasoning_effort", None):
        budget = {"thinkingBudget": _BUDGETS.get(str(effort), _MOST_BUDGET)}
        level = {"thinkingLevel": str(effort).upper()}
        config["thinkingConfig"] = budget if adapted.traits.effort_in_tokens else level
    if wanted := adapted.response_format:
        config["responseMimeType"] = "application/json"
        if schema := as_object(wanted.get("json_schema")).get("schema"):
            config["responseJsonSchema"] = schema
    for chat, own in _GENERATION.items():
        for value in params.pop(chat, None), params.pop(own, None):
            if value is not None:
                config[own] = [value] if chat == "stop" and isinstance(value, str) else value
    return config


def _usage(usage: JsonObject) -> Usage:
    """A count of zero is left out, and the candidates' count leaves out thoughts."""
    if not (given := token_count(usage.get("promptTokenCount"))):
        return Usage()
    thoughts = token_count(usage.get("thoughtsTokenCount"))
    made = (token_count(usage.get("candidatesTokenCount")) or 0) + (thoughts or 0)
    return Usage(
        input_tokens=given,
        cached_input_tokens=token_count(usage.get("cachedContentTokenCount")),
        output_tokens=max(made, (token_count(usage.get("totalTokenCount")) or 0) - given),
        reasoning_tokens=thoughts,
    )
