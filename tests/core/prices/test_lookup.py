import gc
import sys
import tracemalloc
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers as listed_providers
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_core.clock import DAY, HOUR
from spangate_core.config import Config, Model
from spangate_core.prices import Prices, ceiling
from spangate_core.records.calls import Call, Usage
from spangate_core.records.money import cost_in_nanos

NOW = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
USAGE = Usage(input_tokens=1000, output_tokens=100)
CACHING = {"input": 3, "output": 15, "cached_input": "0.30", "cache_write": "3.75"}
MODELS = {
    "stated": {"provider": "local", "model": "ours", "price": {"input": 0.1, "output": 0.4}},
    "caching": {"provider": "local", "model": "cacher", "price": CACHING},
    "free": {"provider": "local", "model": "gratis", "price": {"input": 0, "output": 0}},
    "discounted": {"provider": "openai", "model": "gpt-4.1", "price": {"input": 1, "output": 1}},
    "listed": {"provider": "openai", "model": "gpt-4o"},
    "proxied": {"provider": "local", "model": "gpt-4o"},
    "tiered": {"provider": "local", "model": "claude-sonnet-4-5"},
    "unknown": {"provider": "local", "model": "never-heard-of"},
    "no output rate": {"provider": "openai", "model": "text-embedding-3-small"},
}
PROVIDERS = {"openai": {}, "local": {"base_url": "http://127.0.0.1:8080/v1"}}
PRICES = Prices(Config.model_validate({"providers": PROVIDERS, "models": MODELS}))
PRICES_UNSTATED = Prices(Config())


@pytest.mark.parametrize(
    ("name", "nanos"),
    [
        ("stated", 140_000),
        ("free", 0),
        ("discounted", 1_100_000),
        ("listed", 3_500_000),
        ("proxied", 3_500_000),
    ],
)
def test_a_configured_model(name, nanos):
    assert PRICES.of_model(name, NOW).cost(USAGE) == nanos


@pytest.mark.parametrize("name", ["unknown", "no output rate"])
def test_an_unknown_price_is_not_zero(name):
    assert PRICES.of_model(name, NOW) is None


@pytest.mark.parametrize("usage", [Usage(), Usage(input_tokens=5), Usage(output_tokens=5)])
def test_unknown_usage_is_not_zero(usage):
    assert PRICES.of_model("stated", NOW).cost(usage) is None


@pytest.mark.parametrize(
    ("name", "nanos"),
    [
        ("caching", 5 * 3000 + 128_955 * 300 + 1253 * 3750),
        ("tiered", 5 * 3000 + 128_955 * 300 + 1253 * 3750),
        ("stated", 130_213 * 100),
    ],
)
def test_cached_tokens_are_part_of_the_input(name, nanos):
    usage = Usage(130_213, cached_input_tokens=128_955, cache_write_tokens=1253, output_tokens=0)
    assert PRICES.of_model(name, NOW).cost(usage) == nanos


def test_reasoning_is_part_of_the_output():
    usage = Usage(input_tokens=0, output_tokens=1970, reasoning_tokens=956)
    assert PRICES.of_model("stated", NOW).cost(usage) == 1970 * 400


@pytest.mark.parametrize(
    ("fields", "nanos"),
    [
        ({"model": "gpt-4o", "provider": "openai"}, 3_500_000),
        ({"model": "gpt-4o", "provider": "our-gateway"}, 3_500_000),
        ({"model": "gpt-4o", "response_model": "gpt-4o-mini-2024-07-18"}, 210_000),
        ({"model": "gpt-4o", "response_model": "our-deployment"}, 3_500_000),
        ({"model": "openai/GPT-4.1-2025-04-14"}, 1_100_000),
        (
            {"model": "text-embedding-3-small", "provider": "openai", "operation": "embeddings"},
            20_000,
        ),
        ({"model": "never-heard-of"}, None),
        ({}, None),
    ],
)
def test_a_recorded_call(fields, nanos):
    call = Call(trace_id="t", span_id="s", started_at=NOW, usage=USAGE, **fields)
    assert PRICES.cost_of(call) == nanos


def test_a_huge_name_is_not_kept_in_memory():
    tracemalloc.start()
    for letter in "ab":
        for names in {"model": letter * 10**5}, {"model": "gpt-4o", "provider": letter * 10**5}:
            PRICES.cost_of(Call(trace_id="t", span_id="s", started_at=NOW, usage=USAGE, **names))
    del names
    held = max(trace.size for trace in tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    assert held < 10**5


@pytest.mark.parametrize("start", ["unknown", "claude-sonnet-4-5"])
def test_endless_model_names_do_not_fill_the_memory(start):
    def blocks_after(numbers):
        for n in numbers:
            names = {"model": f"{start}-{n}", "provider": "anthropic"}
            PRICES.cost_of(Call(trace_id="t", span_id="s", started_at=NOW, usage=USAGE, **names))
        gc.collect()
        return sys.getallocatedblocks()

    full = blocks_after(range(1100))
    assert blocks_after(range(1100, 2100)) - full < 500


def test_the_worst_case_takes_the_dearest_input_rate():
    assert PRICES.of_model("caching", NOW).worst_case(1000, 100) == 1000 * 3750 + 100 * 15_000


counts = st.integers(0, 400_000)


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["stated", "caching", "listed", "tiered"]), st.tuples(*[counts] * 5))
def test_no_cost_exceeds_the_worst_case(name, numbers):
    given_in, read, written, given_out, unused = numbers
    price = PRICES.of_model(name, NOW)
    cost = price.cost(Usage(given_in, read, written, given_out))
    assert 0 <= cost <= price.worst_case(given_in + unused, given_out)


def price_of(model, provider, now=NOW, **settings):
    models = {"m": {"provider": "p", "model": model} | settings}
    config = Config.model_validate({"providers": {"p": provider}, "models": models})
    return Prices(config).of_model("m", now)


def test_our_sums_are_those_of_genai_prices_for_every_model_it_lists():
    usages = Usage(1000, 300, 200, 70), Usage(200_000, 0, 0, 1), Usage(400_001, 9, 300_000, 5000)
    moment, compared = datetime.fromtimestamp(NOW, UTC), 0
    # Many models share their rates, and genai-prices is slow.
    distinct = {repr(m.prices): (p.id, m.id) for p in listed_providers for m in p.models}
    for seller, name in distinct.values():
        for usage in usages:
            known = {"provider": seller, "model": name, "usage": usage}
            ours = PRICES_UNSTATED.cost_of(Call(trace_id="t", span_id="s", started_at=NOW, **known))
            counts = genai_prices.Usage(
                input_tokens=usage.input_tokens,
                cache_read_tokens=usage.cached_input_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                output_tokens=usage.output_tokens,
            )
            try:
                theirs = genai_prices.calc_price(
                    counts, name, provider_id=seller, genai_request_timestamp=moment
                )
            except LookupError:
                continue
            if theirs.model_price.input_mtok and theirs.model_price.output_mtok:
                assert ours == cost_in_nanos(theirs.total_price), (seller, name)
                compared += 1
    assert compared > 1000


def test_the_worst_case_covers_a_price_that_changes_during_the_call():
    deepseek = {"base_url": "https://api.deepseek.com"}
    moments = range(int(NOW), int(NOW) + DAY, HOUR // 2)
    prices = [price_of("deepseek-flash", deepseek, moment) for moment in moments]
    costs = {price.cost(USAGE) for price in prices}
    assert len(costs) > 1
    assert all(price.worst_case(1000, 100) >= max(costs) for price in prices)


def test_a_dearer_tier_is_reserved_only_by_a_call_that_could_reach_it():
    price = PRICES.of_model("tiered", NOW)
    assert price.worst_case(200_000, 0) == 200_000 * 3750
    assert price.worst_case(200_001, 0) == 200_001 * 7500


def test_a_fee_for_each_request():
    stated = price_of("m", {}, price={"input": 0, "output": 0, "request": "0.01"})
    assert stated.cost(USAGE) == stated.worst_case(1, 1) == 10_000_000
    listed = price_of("sonar", {"base_url": "https://api.perplexity.ai"})
    assert listed.worst_case(0, 0) == listed.cost(Usage(input_tokens=0, output_tokens=0)) > 0


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gemma-3-27b-it", PROVIDERS["local"]),
        ("gpt-4o", {"base_url": "https://api.githubcopilot.com"}),
        ("mistral-large-latest", {"base_url": "https://api.groq.com/openai/v1"}),
        ("gpt-4o-search-preview", {}),
        ("openrouter/auto", {"api": "openrouter"}),
    ],
)
def test_a_listed_price_that_is_free_or_no_bound_has_to_be_stated(model, provider):
    assert price_of(model, provider) is None


def test_azure_is_priced_by_the_model_and_not_by_the_deployment():
    azure = {"api": "azure", "base_url": "https://llm.example.com"}
    assert price_of("gpt-4o", azure, deployment="gpt-4o-mini").cost(USAGE) == 3_500_000


@pytest.mark.parametrize("price", [None, {"input": 1, "output": 2}])
def test_the_worst_case_covers_any_host_that_openrouter_may_choose(price):
    name = "anthropic/claude-sonnet-4.5"
    most = ceiling(Model(provider="p", model=name, price=price))
    # All input written to the cache, on one's own key, at the dearest host allowed.
    dearest = (1000 * most.input * 125 / 100 + 100 * most.output) * 105 / 100 / 10**6
    routed = price_of(name, {"api": "openrouter", "base_url": "http://127.0.0.1"}, price=price)
    assert routed.cost(USAGE) < cost_in_nanos(dearest) <= routed.worst_case(1000, 100)


def recorded(model, tier=None, prices=PRICES_UNSTATED, usage=USAGE, **fields):
    attributes = {"spangate.service_tier": tier} if tier else {}
    ids = {"trace_id": "t", "span_id": "s", "started_at": NOW}
    return prices.cost_of(Call(**ids, model=model, usage=usage, attributes=attributes, **fields))


@pytest.mark.parametrize("provider", [None, "openai", "our-gateway"])
@pytest.mark.parametrize(
    ("prefixed", "plain", "seller"),
    [
        ("openai/gpt-4o", "gpt-4o", "openai"),
        ("Azure/GPT-4o", "gpt-4o", "azure"),
        ("models/gemini-2.5-flash", "gemini-2.5-flash", "google"),
        ("projects/p/publishers/google/models/gemini-2.5-flash", "gemini-2.5-flash", "google"),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5", "anthropic"),
        ("groq/openai/gpt-oss-120b", "openai/gpt-oss-120b", "groq"),
        ("bedrock/us.amazon.nova-pro-v1:0", "us.amazon.nova-pro-v1:0", "aws"),
        ("us.amazon.nova-pro-v1:0", "us.amazon.nova-pro-v1:0", "aws"),
    ],
)
def test_a_prefix_makes_no_difference(prefixed, plain, seller, provider):
    assert recorded(prefixed, provider=provider) == recorded(plain, provider=seller) > 0


def test_a_prefixed_model_can_be_replayed_through_a_proxy():
    assert price_of("openai/gpt-4o", PROVIDERS["local"]).cost(USAGE) == 3_500_000


@pytest.mark.parametrize(
    ("tier", "nanos"),
    [
        *((name, 1_500_000) for name in (None, "default", "auto", "Standard")),
        ("flex", 750_000),
        ("batch", 750_000),
        ("priority", 3_000_000),
        ("scale", None),
    ],
)
def test_service_tiers(tier, nanos):
    assert recorded("gpt-6.1-terra", tier) == nanos


def test_cache_writes_cost_more_and_follow_the_tier():
    usage = Usage(10_000, 6000, 3000, output_tokens=0)
    standard = 1000 * 3000 + 6000 * 300 + 3000 * 3750
    assert recorded("claude-sonnet-4-5", usage=usage) == standard
    assert recorded("claude-sonnet-4-5", "batch", usage=usage) == standard // 2


def test_a_price_stated_for_a_tier_or_a_deployment():
    own = {"provider": "p", "model": "gpt-4o", "price": {"input": 1, "output": 0}}
    models = {
        "scaled": own | {"params": {"service_tier": "scale"}},
        "deployed": own | {"model": "ours", "deployment": "support-big"},
    }
    prices = Prices(Config.model_validate({"providers": {"p": {}}, "models": models}))
    assert recorded("gpt-4o", "scale", prices) == recorded("support-big", None, prices) == 1_000_000
    assert recorded("gpt-4o", None, prices) == 3_500_000
