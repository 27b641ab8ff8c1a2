import asyncio
import json

import pytest

from spangate_core.config import Provider
from spangate_gate.providers.endpoint import Endpoint
from spangate_gate.providers.model_list import ListedModel, list_models
from tests.support.provider import FakeProvider, Raw

GEMINI = [
    {"name": "models/a", "inputTokenLimit": 9, "supportedGenerationMethods": ["generateContent"]},
    {"name": "models/b", "supportedGenerationMethods": ["embedContent"]},
]
ROUTED = {
    "id": "a",
    "context_length": 9,
    "supported_parameters": ["tools"],
    "architecture": {"input_modalities": ["text"]},
}


def listing(api, reply):
    async def ask():
        endpoint = Endpoint("p", Provider(api=api, base_url=fake.url, api_key_env="K"), {"K": "k"})
        try:
            return await list_models(endpoint)
        finally:
            await endpoint.close()

    with FakeProvider() as fake:
        fake.models = reply
        return asyncio.run(ask()), fake.listings


@pytest.mark.parametrize(
    ("api", "body", "header", "found"),
    [
        ("openai", {"data": [{"id": "a", "shutdown_date": "2027-01-14"}]}, "authorization", [True]),
        ("anthropic", {"data": [{"id": "a"}, 7, {"id": 7}]}, "x-api-key", []),
        ("gemini", {"models": GEMINI}, "x-goog-api-key", [False, 9]),
        ("openrouter", {"data": [ROUTED]}, "authorization", [False, 9, True, False]),
    ],
)
def test_each_api(api, body, header, found):
    listed, [(path, headers)] = listing(api, Raw(200, json.dumps(body)))
    assert listed == [ListedModel("a", *found)]
    assert (path.partition("?")[0], header in map(str.lower, headers)) == ("/v1/models", True)


def test_a_list_that_cannot_be_had_says_why():
    assert listing("openai", Raw(403, "the key k is wrong"))[0] == "HTTP 403"
    assert listing("openai", Raw(200, "<html>"))[0] == "the reply names no model"
