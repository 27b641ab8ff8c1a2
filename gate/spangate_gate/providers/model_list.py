"""Ask a provider which models it offers. That is free, and sends no text."""

import asyncio
from dataclasses import dataclass

import httpx

from spangate_core.records.calls import JsonObject, token_count
from spangate_gate.holds import Held
from spangate_gate.providers.api import NoCredential
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.providers.values import as_object, as_objects, parse_object

_SECONDS = 15
# What these list is not what can be called: that takes a deployment, a profile or a grant.
_WITHOUT_A_LIST = "azure", "bedrock", "vertex"
#: As OpenAI, Anthropic and OpenRouter announce an end.
_ENDS = "shutdown_date", "retires_at", "expiration_date"
#: As OpenRouter, Anthropic, Gemini, Groq, Mistral and vLLM state the most input.
_CONTEXTS = (
    *("context_length", "max_input_tokens", "inputTokenLimit"),
    *("context_window", "max_context_length", "max_model_len"),
)


@dataclass(frozen=True, slots=True)
class ListedModel:
    """``None`` is what the list does not say."""

    id: str
    retiring: bool = False
    context: int | None = None
    tools: bool | None = None
    images: bool | None = None


async def list_models(endpoint: Endpoint) -> list[ListedModel] | str:
    """Return the list, or why it cannot be had."""
    api, root = endpoint.provider.api, endpoint.provider.base_url
    if api in _WITHOUT_A_LIST:
        return f"{api} does not list what can be called"
    url, headers = f"{root}/models", {}
    if api == "anthropic":
        url = f"{root.removesuffix('/v1')}/v1/models?limit=1000"
        headers = {"anthropic-version": "2023-06-01"}
    elif api == "gemini":
        url += "?pageSize=1000"
    try:
        endpoint.credential.require()
        async with asyncio.timeout(_SECONDS), endpoint.connection() as client:
            request = client.build_request("GET", url, headers=headers)
            await endpoint.credential.sign(request)
            response = await client.send(request)
    except Held:
        return f"{endpoint.provider.api_key_env or 'its sign-in'} is not set up"
    except NoCredential as error:
        return str(error)
    except (TimeoutError, httpx.HTTPError):
        return f"no answer from {root}"
    if not response.is_success:
        return f"HTTP {response.status_code}"
    body = parse_object(response.content) or {}
    listed = filter(None, map(_listed, as_objects(body.get("data") or body.get("models"))))
    return list(listed) or "the reply names no model"


def _listed(entry: JsonObject) -> ListedModel | None:
    name = entry.get("id") or entry.get("name")
    if not (isinstance(name, str) and name.isprintable()):
        return None
    if _has(entry.get("supportedGenerationMethods"), "generateContent") is False:
        return None
    return ListedModel(
        name.removeprefix("models/"),
        retiring=any(map(entry.get, _ENDS)),
        context=next(filter(None, (token_count(entry.get(key)) for key in _CONTEXTS)), None),
        tools=_has(entry.get("supported_parameters"), "tools"),
        images=_has(as_object(entry.get("architecture")).get("input_modalities"), "image"),
    )


def _has(listed: object, word: str) -> bool | None:
    return word in listed if isinstance(listed, list) else None
