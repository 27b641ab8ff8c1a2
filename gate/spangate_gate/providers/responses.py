"""OpenAI's Responses API, without state: each request holds the whole conversation."""

from collections.abc import Iterator
from typing import Any

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Request
from spangate_gate.providers import openai
from spangate_gate.providers.adapt import Adapted, adapt
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import Media, MediaRules
from spangate_gate.providers.values import as_object, as_objects, overlaid

key_header = None


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    params = dict(adapted.params)
    body: JsonObject = {"model": model.sent_as, "input": list(_items(adapted)), "store": False}
    if functions := adapted.tools.functions:
        # Here a tool is strict unless it says otherwise, which makes optional arguments required.
        body["tools"] = [{"type": "function", "strict": False} | each for each in functions]
    if wanted := adapted.response_format:
        body["text"] = {"format": _flat(wanted, "json_schema")}
    if choice := params.pop("tool_choice", None):
        body["tool_choice"] = _flat(choice, "function")
    if effort := params.pop("reasoning_effort", None):
        body["reasoning"] = {"effort": effort}
    if verbosity := params.pop("verbosity", None):
        body["text"] = body.get("text", {}) | {"verbosity": verbosity}
    if provider.stream:
        body["stream"] = True
    body = overlaid(body | openai.standard_tier(provider), params)
    return adapted.prepared(
        f"{provider.base_url}/responses", body, "max_output_tokens", MediaRules()
    )


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    for place, item in enumerate(as_objects(body.get("output"))):
        if item.get("type") == "function_call":
            draft.add_call(place, item.get("call_id"), item.get("name"))
            draft.add_arguments(place, item.get("arguments"))
        elif item.get("type") == "message":
            for part in as_objects(item.get("content")):
                # What it says on the way to an answer is not the answer.
                if item.get("phase") != "commentary":
                    draft.add_text(part.get("text"))
                if part.get("type") == "refusal":
                    draft.failure = "refused"
    status = body.get("status")
    if status == "incomplete":
        reason = as_object(body.get("incomplete_details")).get("reason")
        draft.failure = "filtered" if reason == "content_filter" else "truncated"
    elif status in ("failed", "cancelled"):
        draft.error = body.get("error") or status
    draft.finished = status in ("completed", "incomplete")
    draft.model = body.get("model")
    draft.usage = openai.usage_of(as_object(body.get("usage")), "input", "output")


def read_event(event: JsonObject, draft: ReplyDraft) -> None:
    match event.get("type"):
        case "response.output_text.delta":
            draft.add_text(event.get("delta"))
        case "response.function_call_arguments.delta":
            draft.add_arguments(event.get("output_index"), event.get("delta"))
        case "response.reasoning_text.delta" | "response.reasoning_summary_text.delta":
            draft.add_reasoning(event.get("delta"))
        case "response.output_item.added":
            if (item := as_object(event.get("item"))).get("type") == "function_call":
                draft.add_call(event.get("output_index"), item.get("call_id"), item.get("name"))
        case "response.completed" | "response.incomplete" | "response.failed":
            # It repeats the output, and is the better copy: not every server streams arguments.
            response = as_object(event.get("response"))
            if response.get("output"):
                draft.start_over()
            read_body(response, draft)
            draft.closed = True


def _items(adapted: Adapted) -> Iterator[JsonObject]:
    for turn in adapted.turns:
        if turn.role == "tool":
            output = list(map(_part, turn.parts)) if turn.media else turn.joined(adapted.changes)
            yield {"type": "function_call_output", "call_id": turn.answers, "output": output}
        elif (turn.media or len(turn.parts) > 1) and turn.role != "assistant":
            yield {"role": turn.role, "content": list(map(_part, turn.parts))}
        elif any(turn.texts) or not turn.calls:
            yield {"role": turn.role, "content": turn.joined(adapted.changes)}
        for call in turn.calls:
            # No item id: with one, the server would ask for the reasoning item that came before.
            named = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            yield {"type": "function_call"} | named


def _part(part: str | Media) -> JsonObject:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.kind == "image":
        return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
    if part.is_link:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": part.name, "file_data": part.url}


def _flat(value: Any, key: str) -> Any:
    """Chat nests under ``key`` what this API has beside the type."""
    inner = as_object(value).get(key)
    return {"type": key} | inner if isinstance(inner, dict) else value
