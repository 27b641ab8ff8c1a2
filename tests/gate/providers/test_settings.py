"""The config cannot switch on what the cap does not cover."""

import pytest
from pydantic import ValidationError

from spangate_core.config import Model, Provider
from spangate_core.config.section import KeyFault

VERTEX = {"api": "vertex", "project": "p"}
PRICE = {"input": 1, "output": 1}


def model(**settings):
    return Model(**{"provider": "p", "model": "m"} | settings)


@pytest.mark.parametrize(
    "params",
    [
        {"n": 2},
        {"input": "x"},
        {"system": "x"},
        {"tools": [{"type": "web_search"}]},
        {"web_search_options": {}},
        {"plugins": [{"id": "web"}]},
        {"plugins": None},
        {"models": ["other"]},
        {"fallbacks": ["other"]},
        {"audio": {}},
        {"background": True},
        {"store": True},
        {"store": None},
        {"previous_response_id": "x"},
        {"cache_control": {"type": "ephemeral"}},
        {"reasoning": {"mode": "pro"}},
        {"provider": {"max_price": {"prompt": 99}}},
        {"extra_body": {"n": 2}},
        {"extra_body": {"max_tokens": 10**6}},
        {"extra_body": {"google": {"cached_content": "x"}}},
        {"inferenceConfig": {"maxTokens": 10**6}},
        {"additionalModelRequestFields": {"max_tokens": 10**6}},
        {"additionalModelRequestFields": {"tools": [{"type": "web_search"}]}},
        {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}},
        {"cachedContent": "x"},
        {"max_tokens": None},
        {"max_tokens": 5, "max_output_tokens": 9},
    ],
)
def test_refused_whatever_the_price(params):
    with pytest.raises(ValidationError, match="params"):
        model(params=params, price=PRICE)


@pytest.mark.parametrize(
    "params",
    [
        {"service_tier": "priority"},
        {"service_tier": None},
        {"speed": "fast"},
        {"serviceTier": {"type": "priority"}},
        {"inference_geo": "us"},
        {"prompt_cache_options": {"ttl": "12h"}},
        {"extra_body": {"service_tier": "priority"}},
    ],
)
def test_another_rate_needs_a_stated_price(params):
    with pytest.raises(ValidationError, match="Add price"):
        model(params=params)
    assert model(params=params, price=PRICE).params == params


def test_what_costs_nothing_is_allowed():
    params = {"service_tier": "default", "store": False, "tools": None, "metadata": {"n": "1"}}
    assert model(params=params).params == params


@pytest.mark.parametrize("key", ["model", "deployment"])
@pytest.mark.parametrize("name", ["openai/gpt-4o:online", "@preset/ours"])
def test_a_name_cannot_switch_on_a_fee(key, name):
    with pytest.raises(ValidationError, match="fees"):
        model(**{key: name})


def test_a_host_is_pinned_or_refused():
    with pytest.raises(ValidationError, match="host sets this"):
        model(host="groq", params={"provider": {"allow_fallbacks": True}})
    with pytest.raises(KeyFault, match="only openrouter"):
        model(host="groq").require_fit("m", Provider())
    model(host="groq").require_fit("m", Provider(api="openrouter"))


def test_the_address_follows_the_api():
    assert Provider(api="anthropic").base_url == "https://api.anthropic.com/v1"
    assert Provider(api="openrouter", base_url=None).base_url == "https://openrouter.ai/api/v1"


@pytest.mark.parametrize(
    ("settings", "host", "identity"),
    [
        (
            {"api": "bedrock", "region": "eu-west-1"},
            "bedrock-runtime.eu-west-1.amazonaws.com",
            "aws",
        ),
        (VERTEX, "aiplatform.googleapis.com", "google"),
        (VERTEX | {"region": "us-east5"}, "us-east5-aiplatform.googleapis.com", "google"),
        (VERTEX | {"region": "eu"}, "aiplatform.eu.rep.googleapis.com", "google"),
        ({"api": "vertex", "api_key_env": "K"}, "aiplatform.googleapis.com", None),
        ({"api": "gemini"}, "generativelanguage.googleapis.com", None),
        ({"api": "azure", "base_url": "https://r.openai.azure.com"}, "r.openai.azure.com", "azure"),
        ({"api": "azure", "base_url": "https://proxy.example"}, "proxy.example", None),
        (
            {"base_url": "https://vm.westus.cloudapp.azure.com"},
            "vm.westus.cloudapp.azure.com",
            None,
        ),
    ],
)
def test_a_cloud_has_its_address_and_identity(settings, host, identity):
    provider = Provider(**settings)
    assert (provider.base_url.split("/")[2], provider.identity) == (host, identity)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api": "azure"}, "azure needs this"),
        ({"api_version": "2024-10-21"}, "only azure"),
        ({"api": "anthropic", "max_tokens_field": "max_tokens"}, "only one"),
        ({"api": "bedrock"}, "bedrock needs this"),
        ({"api": "vertex"}, "your Google Cloud project"),
        ({"region": "us-east-1"}, "only bedrock and vertex"),
        ({"identity": "azure", "api_key_env": "K"}, "one of the two"),
        ({"requests_per_minute": 0}, "greater than 0"),
    ],
)
def test_provider_keys_that_do_not_fit(settings, message):
    with pytest.raises(ValidationError, match=message):
        Provider(**settings)
