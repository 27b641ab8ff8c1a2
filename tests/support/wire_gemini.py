"""A chat completion as Gemini would send it, whole and streamed."""

import json

from tests.support.wire_chat import halves

ENDINGS = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}


def body(completion):
    return _response(completion, list(_parts(completion, lambda text: [text])), last=True)


def events(completion, asked):
    parts = list(_parts(completion, halves))
    for part in parts[:-1]:
        yield _response(completion, [part], last=False)
    yield _response(completion, parts[-1:], last=True)


def _parts(completion, pieces):
    message = completion["choices"][0]["message"]
    if thought := message.get("reasoning_content"):
        yield {"text": thought, "thought": True}
    if message["content"] is not None:
        yield from ({"text": piece} for piece in pieces(message["content"]))
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        yield {"functionCall": {"id": call["id"], "name": name, "args": arguments}}


def _response(completion, parts, *, last):
    choice, candidate = completion["choices"][0], {"content": {"role": "model", "parts": parts}}
    response = {"candidates": [candidate], "modelVersion": completion["model"]}
    if last:
        reason = "content_filter" if choice["message"].get("refusal") else choice["finish_reason"]
        candidate["finishReason"] = ENDINGS.get(reason, reason)
    if usage := completion.get("usage"):
        thoughts = usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0)
        counts = {
            "promptTokenCount": usage["prompt_tokens"],
            "cachedContentTokenCount": usage.get("prompt_tokens_details", {}).get("cached_tokens"),
            "candidatesTokenCount": usage["completion_tokens"] - thoughts if last else 1,
            "thoughtsTokenCount": thoughts,
        }
        response["usageMetadata"] = {name: count for name, count in counts.items() if count}
    return response
