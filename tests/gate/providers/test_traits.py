"""Each model is sent what it takes, and a recorded reasoning effort reaches every API."""

import subprocess
import sys

import pytest

from spangate_core.records.digest import digest
from tests.support.targets import ASKED, TARGETS, prepare, tool

FORCED = {"tool_choice": {"type": "function", "function": {"name": "find"}}}
DEEPSEEK = {"base_url": "https://api.deepseek.com/v1"}
ADAPTIVE = {"thinking": {"type": "adaptive"}}
OWN, GENERATION = "additionalModelRequestFields", "generationConfig"
REASONING = "reasoning_effort", "reasoning", "thinking", "output_config", OWN


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


def effort(level):
    return {"output_config": {"effort": level}}


def reasoning_in(body):
    found = {name: body[name] for name in REASONING if name in body}
    return found | body.get(GENERATION, {}).get("thinkingConfig", {})


def optional(count, kind="string"):
    return {"type": "object", "properties": {f"p{n}": {"type": kind} for n in range(count)}}


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "r", "schema": schema}}


@pytest.mark.parametrize(
    ("target", "model", "recorded", "expected"),
    [
        ("gpt", "gpt-6-luna", "none", {"reasoning_effort": "none"}),
        ("gpt", "gpt-6.1-terra", "none", {"reasoning_effort": "none"}),
        ("gpt", "gpt-6.1-sol", "none", {"reasoning_effort": "low"}),
        ("gpt", "gpt-6.2-astra", "max", {"reasoning_effort": "xhigh"}),
        ("gpt", "gpt-7", "high", {"reasoning_effort": "high"}),
        ("azure", "gpt-5-mini", "high", {"reasoning_effort": "high"}),
        ("responses", "gpt-6.2-sol", "max", {"reasoning": {"effort": "max"}}),
        ("openrouter", "openai/gpt-6.2-sol", "none", {"reasoning_effort": "low"}),
        ("openrouter", "anthropic/claude-sonnet-4.5", "high", {"reasoning_effort": "high"}),
        ("openrouter", "anthropic/claude-sonnet-4.5", "none", {}),
        ("local", "grok-4.5", "max", {"reasoning_effort": "high"}),
        ("local", "deepseek-v4-pro", "medium", {"reasoning_effort": "high"}),
        ("haiku", "claude-haiku-4-5", "medium", budget(8192)),
        ("haiku", "claude-haiku-4-5", "minimal", {}),
        ("haiku", "claude-sonnet-4-6", "high", ADAPTIVE | effort("high")),
        ("haiku", "claude-sonnet-4-6", "none", {}),
        ("haiku", "claude-haiku-5-5", "none", {"thinking": {"type": "disabled"}}),
        ("haiku", "claude-sonnet-5-5", "none", {"thinking": {"type": "between_tools"}}),
        ("opus", "claude-opus-5-5", "none", ADAPTIVE | effort("low")),
        ("opus", "claude-haiku-7", "xhigh", ADAPTIVE | effort("xhigh")),
        ("gemini", "gemini-2.5-flash", "none", {"reasoning_effort": "none"}),
        ("google", "gemini-3-flash-preview", "none", {"thinkingLevel": "MINIMAL"}),
        ("google", "gemini-3.8-flash", "none", {"thinkingLevel": "LOW"}),
        ("vertex", "gemini-2.5-flash", "none", {"thinkingBudget": 0}),
        ("vertex", "gemini-2.5-pro", "none", {"thinkingBudget": 1024}),
        ("vertex", "gemini-2.0-flash", "high", {}),
        ("bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "low", {OWN: budget(2048)}),
        ("bedrock", "global.anthropic.claude-opus-4-7", "low", {OWN: ADAPTIVE | effort("low")}),
        ("bedrock", "openai.gpt-oss-20b-1:0", "max", {OWN: {"reasoning_effort": "high"}}),
        ("bedrock", "us.openai.gpt-6-luna", "low", {OWN: {"reasoning": {"effort": "low"}}}),
        ("bedrock", "us.amazon.nova-lite-v1:0", "low", {}),
    ],
)
def test_a_recorded_effort_is_replayed(target, model, recorded, expected):
    prepared = prepare(target, params={"reasoning_effort": recorded}, settings={"model": model})
    assert reasoning_in(prepared.body) == expected
    assert prepared.changes or recorded == "none" or recorded in str(expected)


@pytest.mark.parametrize(
    ("recorded", "stated", "expected", "limit"),
    [
        ({"max_tokens": 500}, {}, budget(16384), 16884),
        ({}, {"max_tokens": 5000}, budget(2500), 5000),
        ({}, {"max_tokens": 500}, {}, 500),
        ({}, {"thinking": None}, {}, 4096),
        ({}, {"reasoning_effort": "low"}, budget(2048), 4096),
        (FORCED, {}, {}, 4096),
    ],
)
def test_a_thinking_budget_fits_the_request(recorded, stated, expected, limit):
    params = recorded | {"reasoning_effort": "high"}
    prepared = prepare("haiku", params=params, tools=[tool()], settings={"params": stated})
    assert (reasoning_in(prepared.body), prepared.output_limit) == (expected, limit)


def test_an_effort_beside_a_temperature_was_no_thinking():
    params = {"reasoning_effort": "low", "temperature": 0}
    body = prepare("haiku", params=params, settings={"model": "claude-sonnet-4-6"}).body
    assert (reasoning_in(body), body["temperature"]) == (effort("low"), 0)


@pytest.mark.parametrize(
    ("model", "recorded", "sent"),
    [
        ("gpt-6-luna", None, "none"),
        ("gpt-6-luna", "high", "high"),
        ("gpt-6.1-sol", None, None),
        ("gpt-6.2-astra", None, None),
        ("gpt-5.4", None, None),
    ],
)
def test_tools_in_chat_switch_off_only_reasoning_that_nobody_asked_for(model, recorded, sent):
    request = {"tools": [tool()], "params": {"reasoning_effort": recorded}}
    assert prepare("gpt", settings={"model": model}, **request).body.get("reasoning_effort") == sent


@pytest.mark.parametrize(
    ("target", "model", "stated", "forced"),
    [
        ("haiku", "claude-haiku-5-5", {}, True),
        ("haiku", "claude-sonnet-5-6", {}, False),
        ("haiku", "claude-opus-5-9", {}, False),
        ("local", "deepseek-chat", {}, True),
        ("local", "deepseek-flash", {}, False),
        ("local", "deepseek-v4-pro", {"thinking": {"type": "disabled"}}, True),
        ("local", "deepseek-ai/DeepSeek-V4-Pro", {}, True),
        ("bedrock", "us.amazon.nova-lite-v1:0", {}, True),
        ("bedrock", "us.meta.llama3-3-70b-instruct-v1:0", {}, False),
    ],
)
def test_a_tool_is_forced_or_asked_for(monkeypatch, target, model, stated, forced):
    monkeypatch.setitem(TARGETS, "local", (*TARGETS["local"][:2], ("thinking",)))
    settings = {"model": model, "params": stated}
    body = prepare(target, tools=[tool()], params=FORCED, settings=settings).body
    assert ("tool_choice" in body or "toolChoice" in body.get("toolConfig", {})) == forced
    assert ("Answer by calling the tool find." in str(body)) != forced


def test_deepseek_is_held_to_json_and_told_the_schema():
    settings, wanted = {"model": "any"}, schema_format(optional(1))
    body = prepare("local", provider=DEEPSEEK, settings=settings, response_format=wanted).body
    assert body["response_format"] == {"type": "json_object"}
    assert '"p0"' in body["messages"][0]["content"]


@pytest.mark.parametrize(("target", "enforced"), [("google", True), ("vertex", False)])
def test_only_newer_gemini_takes_a_schema_beside_tools(target, enforced):
    body = prepare(target, tools=[tool()], response_format=schema_format(optional(1))).body
    assert ("responseJsonSchema" in body[GENERATION]) == enforced != ("systemInstruction" in body)


@pytest.mark.parametrize(
    ("model", "in_tool", "in_format", "strict", "enforced"),
    [
        ("claude-haiku-4-5", optional(12), optional(12), True, True),
        ("claude-haiku-4-5", optional(12), optional(13), False, True),
        ("claude-haiku-4-5", optional(12), optional(25), True, False),
        ("claude-haiku-4-5", optional(17, ["string", "null"]), optional(1), False, True),
        ("claude-sonnet-5-6", optional(30), optional(30), True, True),
    ],
)
def test_claudes_limits_count_all_strict_schemas(model, in_tool, in_format, strict, enforced):
    tools, wanted = [tool(parameters=in_tool, strict=True)], schema_format(in_format)
    body = prepare("haiku", tools=tools, response_format=wanted, settings={"model": model}).body
    assert ("strict" in body["tools"][0], "output_config" in body) == (strict, enforced)


def test_whoever_may_log_prompts_is_told_not_to():
    told = [target for target in TARGETS if prepare(target).body.get("store") is False]
    assert told == ["gpt", "reasoning", "responses", "google"]


def test_telling_openai_not_to_log_keeps_its_cached_answers():
    sent_before = {"model": "gpt-4o", "messages": ASKED, "service_tier": "default"}
    sent_before["max_completion_tokens"] = 4096
    assert digest(prepare("gpt").asked) == digest(sent_before)
    stated = prepare("gpt", settings={"params": {"store": False}})
    assert stated.asked == sent_before | {"store": False}


def test_the_profiles_are_not_imported_for_a_model_that_they_lack():
    program = """
import sys
from spangate_core.config import Model, Provider
from spangate_core.records.calls import Request
from spangate_gate.providers.endpoint import Endpoint
asked = Request([{"role": "user", "content": "Hello"}])
Endpoint("p", Provider(), {}).prepare(asked, Model(provider="p", model="qwen3-8b"))
sys.exit(bool({"pydantic_ai", "botocore", "azure.identity", "google.auth"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
