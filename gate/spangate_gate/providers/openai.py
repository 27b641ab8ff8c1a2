"""OpenAI's Chat Completions API, which vLLM, Ollama, llama.cpp and LiteLLM also serve."""

import math
import re
from typing import Any
from urllib.parse import urlsplit

import httpx
import orjson

from spangate_core.calls import JsonObject, Message, Request, Usage, token_count
from spangate_core.config import Model, Provider
from spangate_gate.providers.api import Blame, Fault, Prepared, Reply

_DEFAULT_OUTPUT_LIMIT = 4096
_LIMIT_FIELDS = "max_tokens", "max_completion_tokens"
# These refuse max_tokens for reasoning models. Some other servers ignore the newer field.
_NEWER_FIELD_HOSTS = ".openai.com", ".azure.com"

_NO_CREDIT = re.compile(r"insufficient_quota|billing_", re.IGNORECASE)
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)
_FILTERED = re.compile(r"content[ _](filter|policy)|invalid_prompt", re.IGNORECASE)
_ENDPOINT_ADVICE = {
    401: "the key was refused",
    402: "there is no credit",
    403: "the key may not use this model",
    404: "there is no such model or path; check model and base_url",
    405: "there is no such path; check base_url",
    407: "a proxy wants credentials",
}
_FAILURES = {"length": "truncated", "content_filter": "filtered"}


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    limits = (params.get(f) for params in (model.params, request.params) for f in _LIMIT_FIELDS)
    limit = next((value for value in limits if isinstance(value, int)), _DEFAULT_OUTPUT_LIMIT)
    newer = (urlsplit(provider.base_url).hostname or "").endswith(_NEWER_FIELD_HOSTS)
    field = provider.max_tokens_field or _LIMIT_FIELDS[newer]
    recorded = {"tools": request.tools or None, "response_format": request.response_format}
    # A null in the model's params removes the recorded parameter.
    settings = recorded | request.params | model.params
    body = {k: v for k, v in settings.items() if v is not None and k not in _LIMIT_FIELDS}
    body |= {"model": model.model, "messages": request.messages, field: limit}
    return Prepared(f"{provider.base_url}/chat/completions", body, limit, field)


def headers(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def read(response: httpx.Response) -> Reply | Fault:
    try:
        body = orjson.loads(response.content)
        orjson.dumps(body)  # It reads deeper nesting than it can write.
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        body = None
    if not response.is_success:
        return _fault(response, _object(body))
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]} if not body.get("error"):
            if choice.get("finish_reason") != "error":
                failure = "refused" if message.get("refusal") else None
                failure = _FAILURES.get(str(choice.get("finish_reason")), failure)
                usage, model = _usage(_object(body.get("usage"))), body.get("model")
                return Reply(_message(message), usage, failure, _text(model) if model else None)
    return Fault(Blame.UNCLEAR, "the reply was not a chat completion", billable=True)


def _message(message: JsonObject) -> Message:
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(str(_object(part).get("text") or "") for part in content)
    answer: Message = {"role": "assistant", "content": None if content is None else _text(content)}
    if isinstance(message.get("tool_calls"), list) and message["tool_calls"]:
        answer["tool_calls"] = [_tool_call(_object(each)) for each in message["tool_calls"]]
    return answer


def _tool_call(tool_call: JsonObject) -> JsonObject:
    function = _object(tool_call.get("function"))
    named = {"name": str(function.get("name")), "arguments": _text(function.get("arguments") or {})}
    return {"id": str(tool_call.get("id")), "type": "function", "function": named}


def _usage(usage: JsonObject) -> Usage:
    prompt = _object(usage.get("prompt_tokens_details"))
    # No prompt has zero tokens: a server that says so does not count, and is not free for that.
    inputs = token_count(usage.get("prompt_tokens")) or None
    outputs = token_count(usage.get("completion_tokens"))
    if inputs and outputs is not None:
        # Some servers bill reasoning that shows only in the total.
        outputs = max(outputs, (token_count(usage.get("total_tokens")) or 0) - inputs)
    return Usage(
        input_tokens=inputs,
        cached_input_tokens=token_count(prompt.get("cached_tokens")),
        cache_write_tokens=token_count(prompt.get("cache_write_tokens")),
        output_tokens=outputs,
        reasoning_tokens=token_count(
            _object(usage.get("completion_tokens_details")).get("reasoning_tokens")
        ),
    )


def _fault(response: httpx.Response, body: JsonObject) -> Fault:
    status, error = response.status_code, _object(body.get("error")) or body
    kind, message = f"{error.get('code')} {error.get('type')}", str(error.get("message"))
    said = f"{kind} {message} {error.get('error')}"
    seen = f"HTTP {status}"
    if status >= 500:
        return Fault(Blame.UNCLEAR, seen, billable=True)
    # The message may quote the prompt, and a question about billing must not hold a gate for good.
    if _NO_CREDIT.search(kind) or message.startswith("Your credit balance"):
        return Fault(Blame.MODEL, f"{seen}: {_ENDPOINT_ADVICE[402]}", billable=False)
    if status == 429:
        return Fault(Blame.MODEL, f"{seen}: rate limited", False, _retry_after(response))
    if status in _ENDPOINT_ADVICE or status < 400:
        advice = _ENDPOINT_ADVICE.get(status, "redirects are not followed; check base_url")
        return Fault(Blame.MODEL, f"{seen}: {advice}", billable=False)
    if status == 413 or _TOO_LONG.search(said):
        return Fault(Blame.CASE, "context too long", billable=False)
    if _FILTERED.search(said):
        return Fault(Blame.CASE, "filtered", billable=False)
    param = str(error.get("param"))
    # Only the name of a field that was sent is repeated, never a word of the provider's choosing.
    if kind.startswith("unsupported_") and param in orjson.loads(response.request.content):
        advice = f"the model does not take this {param}; " + (
            "set the provider's max_tokens_field to the other one"
            if param in _LIMIT_FIELDS
            else "change it under params, or set it to null"
        )
        return Fault(Blame.MODEL, f"{seen}: {advice}", billable=False)
    return Fault(Blame.UNCLEAR, seen, billable=False)


def _retry_after(response: httpx.Response) -> float:
    try:
        seconds = float(response.headers.get("retry-after", ""))
    except ValueError:
        return 1
    return max(seconds, 0) if math.isfinite(seconds) else 1


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
