"""Requests and targets for the tests of providers."""

from spangate_core.config import Model, Provider
from spangate_core.records.calls import Request
from spangate_gate.providers import APIS
from tests.support.request_rules import check

LOCAL = {"base_url": "http://127.0.0.1:8080/v1"}
BEDROCK = {"api": "bedrock", "region": "us-east-1"}
SAMPLING = "temperature", "top_p", "top_k"
#: The provider's settings, the model, and what its server takes that the SDK does not list.
TARGETS = {
    "gpt": ({}, "gpt-4o", ()),
    "reasoning": ({"stream": False}, "gpt-5-mini", ()),
    "responses": ({"api": "responses"}, "gpt-5.4", ()),
    "azure": ({"api": "azure", "base_url": "https://r.openai.azure.com"}, "gpt-4o", ()),
    "openrouter": ({"api": "openrouter"}, "openai/gpt-4o", ("provider", "plugins")),
    "local": (LOCAL, "qwen3-8b", ("top_k",)),
    "mistral": ({"base_url": "https://api.mistral.ai/v1"}, "mistral-small-latest", ()),
    "gemini": (
        {"base_url": "https://generativelanguage.googleapis.com/v1beta/openai"},
        "gemini-3-flash-preview",
        ("extra_content",),
    ),
    # Anthropic's SDK has dropped the sampling parameters, which only older models take.
    "haiku": ({"api": "anthropic"}, "claude-haiku-4-5", SAMPLING),
    "opus": ({"api": "anthropic", "stream": False}, "claude-opus-5-5", ()),
    "google": ({"api": "gemini"}, "gemini-3-flash-preview", ()),
    "vertex": ({"api": "vertex", "project": "shop"}, "gemini-2.5-flash", ()),
    "bedrock": (BEDROCK, "us.anthropic.claude-haiku-4-5-20251001-v1:0", ()),
}


def says(role, content):
    return {"role": role, "content": content}


def call(call_id, name="find", arguments='{"q":1}'):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calls(*made, content=None):
    return says("assistant", content) | {"tool_calls": list(made)}


def result(call_id, content="found"):
    return says("tool", content) | {"tool_call_id": call_id}


def tool(name="find", **fields):
    return {"type": "function", "function": {"name": name} | fields}


ASKED = [says("user", "Hello")]


def prepare(target, messages=ASKED, *, settings=None, provider=None, **request):
    """Prepare a request without sending it, and check that the target would take it."""
    usual, model, extensions = TARGETS[target]
    provider = Provider(**usual | (provider or {}))
    model = Model(**{"provider": "p", "model": model} | (settings or {}))
    prepared = APIS[provider.api].prepare(Request(messages, **request), model, provider)
    if not prepared.no_place_for:
        check(provider.api, prepared.body, extensions=extensions)
    return prepared
