"""What each provider calls its reasoning setting, tier, counts and endings."""

import json

import pytest

from spangate_collector.dialects.shapes.params import read_params
from spangate_collector.dialects.shapes.usage import usage_of
from spangate_core.config import Config
from spangate_core.prices import Prices
from spangate_core.records.calls import Reason, Usage
from spangate_core.records.money import to_usd
from tests.collector.dialects.test_shapes import HELLO, HI, langfuse, native, openinference
from tests.support.telemetry import chat, span, traces

ANSWER = {"choices": [{"message": HELLO}]}


def with_attributes(attributes):
    return span(chat("Hi", "Hello") | attributes)


@pytest.mark.parametrize(
    ("body", "effort", "inexact"),
    [
        ({"reasoning.level": "HIGH"}, "high", None),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}}, "low", None),
        ({"thinking": {"type": "adaptive"}}, "high", None),
        ({"thinking": '{"type": "disabled"}'}, "none", None),
        ({"thinking": {"budget_tokens": 1024}}, "low", "a budget of 1024 tokens"),
        ({"thinkingConfig": {"thinkingBudget": 24576}}, "high", "a budget of 24576 tokens"),
        ({"thinking_config": {"thinking_budget": 0}}, "none", None),
        ({"thinking_config": {"thinking_budget": -1}}, None, None),
        ({"thinking_config": {"thinking_level": "ThinkingLevel.MINIMAL"}}, "minimal", None),
        ({"chat_template_kwargs": {"enable_thinking": False}}, "none", None),
        ({"think": True}, None, "switched on, without a level"),
        ({"reasoning_effort": "ultra"}, None, "an unknown level"),
        ({"reasoning": {"effort": None, "summary": "auto"}}, None, None),
    ],
)
def test_reasoning_becomes_an_effort(body, effort, inexact):
    assert read_params(body) == ({"reasoning_effort": effort} if effort else {}, inexact)


def test_the_conventions_reasoning_level(calls_in):
    [call] = calls_in(traces(with_attributes({"gen_ai.request.reasoning.level": "low"})))
    assert call.request.params["reasoning_effort"] == "low"


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        ({"inputTokens": 9, "cacheReadInputTokens": 80, "outputTokens": 2}, (89, 80, None, 2)),
        ({"prompt_tokens": 89, "cache_creation_input_tokens": 80}, (89, None, 80)),
        (
            {"input_tokens": 9, "cached_tokens": 8, "output_tokens": 2, "total_tokens": 19},
            (17, 8, None, 2),
        ),
        (
            {"promptTokenCount": 9, "toolUsePromptTokenCount": 5, "totalTokenCount": 14},
            (14, None, None, 0),
        ),
        ({"prompt_token_count": 9, "generation_token_count": 2}, (9, None, None, 2)),
        ({"billed_units": {"input_tokens": 9, "output_tokens": 2}}, (9, None, None, 2)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 31}, (9, None, None, 22, 20)),
    ],
)
def test_counts(counts, usage):
    assert usage_of(counts) == Usage(*usage)


@pytest.mark.parametrize(
    ("asked", "served", "tier"),
    [("auto", "flex", "flex"), ("priority", "default", None), ("priority", None, "priority")],
)
def test_the_tier_that_served_wins(calls_in, asked, served, tier):
    body, usage = {"model": "m", "messages": [HI], "service_tier": asked}, {"service_tier": served}
    stated = {"openai.request.service_tier": asked, "openai.response.service_tier": served or ""}
    for each in (
        with_attributes(stated),
        span(openinference(body, ANSWER | usage)),
        span(langfuse(body, HELLO | {"stop_reason": "end_turn", "usage": usage})),
    ):
        [call] = calls_in(traces(each))
        assert call.attributes.get("spangate.service_tier") == tier


def test_only_a_known_ending_is_a_whole_answer(calls_in):
    whole = "STOP", "EndTurn", "FinishReason.TOOL_CALLS", "tool-calls", "COMPLETE", "unknown"
    broken = "abort", "repetition", "content_filter: PROHIBITED_CONTENT", "FinishReason.LENGTH"
    for endings, reason in (whole, None), (broken, Reason.ANSWER_CUT_SHORT):
        calls = calls_in(traces(*(span(native(finish_reason=each)) for each in endings)))
        assert [call.reason for call in calls] == [reason] * len(endings)


def test_a_live_call_with_a_field_that_cannot_be_replayed(calls_in):
    body = {"model": "m", "messages": [HI], "web_search_options": {}}
    [call] = calls_in(traces(span(openinference(body, ANSWER))))
    assert call.reason is Reason.UNSUPPORTED_FIELD


def test_unfinished_reasoning_is_no_answer(calls_in):
    [call] = calls_in(traces(span(chat("Hi", "<think>First I"))))
    assert call.reason is Reason.NO_ANSWER


@pytest.mark.parametrize(("lasting", "usd"), [(1000, 0.002), (0, 0.00125)])
def test_cache_writes_that_last_an_hour_are_priced_so(calls_in, lasting, usd):
    model, details = "claude-haiku-4-5", {"ephemeral_1h_input_tokens": lasting}
    usage = {"input_tokens": 0, "output_tokens": 1, "cache_creation_input_tokens": 1000}
    answer = HELLO | {"stop_reason": "end_turn", "usage": usage | {"cache_creation": details}}
    flat = {"gen_ai.request.model": model, "gen_ai.provider.name": "anthropic"}
    flat |= {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 1}
    flat |= {"gen_ai.usage.cache_creation.input_tokens": 1000}
    bedrock = {"cacheDetails": [{"ttl": "1h", "inputTokens": lasting}]}
    for each in (
        span(langfuse({"model": model, "messages": [HI]}, answer)),
        with_attributes(flat | {"gen_ai.usage.details.ephemeral_1h_input_tokens": lasting}),
        with_attributes(flat | {"metadata.usage_object": repr({"prompt": {"cache": details}})}),
        with_attributes(flat | {"gen_ai.usage.raw": json.dumps(bedrock)}),
        with_attributes(flat | {"spangate.cache_ttl": "1h" if lasting else "5m"}),
    ):
        [call] = calls_in(traces(each))
        assert to_usd(Prices(Config()).cost_of(call)) == pytest.approx(usd + 5e-6)
