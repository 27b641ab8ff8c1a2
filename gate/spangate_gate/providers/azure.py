"""Azure OpenAI: Chat Completions at another address, where a model is named by its deployment."""

from dataclasses import replace
from urllib.parse import quote

from spangate_core.config import Model, Provider
from spangate_core.records.calls import Request
from spangate_gate.providers import openai
from spangate_gate.providers.adapt import adapt
from spangate_gate.providers.api import Prepared

# Earlier versions know neither max_completion_tokens nor usage in a stream.
_FIRST_MODERN_VERSION = "2024-09"
_MEDIA = replace(openai.MEDIA, document_types=())

key_header = "api-key"
read_body, read_event = openai.read_body, openai.read_event


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    # The portal shows the address with and without these.
    root = provider.base_url.removesuffix("/v1").removesuffix("/openai")
    url, modern = f"{root}/openai/v1/chat/completions", True
    if version := provider.api_version:
        deployment = quote(model.sent_as, safe="")
        url = f"{root}/openai/deployments/{deployment}/chat/completions?api-version={version}"
        modern = version >= _FIRST_MODERN_VERSION
    adapted = adapt(request, model, provider)
    body = openai.chat_body(adapted, model, {}, stream=provider.stream and modern)
    field = provider.max_tokens_field or ("max_completion_tokens" if modern else "max_tokens")
    return adapted.prepared(url, body, field, _MEDIA)
