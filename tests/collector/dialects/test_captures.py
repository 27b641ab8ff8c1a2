"""What real libraries sent, against what their provider saw."""

import base64
import json
import re
from pathlib import Path

import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_collector.otlp.signals import SIGNALS
from spangate_core.records.calls import text_of
from tests.support.telemetry import any_value

CAPTURES = Path(__file__).parents[1] / "captures"
SCENARIOS = sorted(str(p.parent.relative_to(CAPTURES)) for p in CAPTURES.glob("*-*/*/truth.json"))
REASONS = {
    "litellm-otel-v2/structured": "schema_missing",
    "openlit-openai/responses-tools": "content_lost",
    "openllmetry-0.40-openai/image": "content_lost",
    "otel-openai-v2-default/tools": "tools_missing",
    "otel-openai-v2-off/plain": "no_content",
    "pydantic-ai-openai/error": "call_failed",
}


def requests_of(scenario):
    for path in sorted((CAPTURES / scenario).glob("0*")):
        kind = SIGNALS[path.name.split(".")[1]].request
        if path.suffix == ".pb":
            yield kind.FromString(path.read_bytes())
        else:
            text = re.sub(r'(?<=Id":")[0-9a-f]{16,32}(?=")', _base64, path.read_text("utf-8"))
            yield json_format.Parse(text, kind())


def _base64(match):
    return base64.b64encode(bytes.fromhex(match[0])).decode()


def said(value):
    """Every text, tool name, argument and result in a provider's shape, in order."""
    if isinstance(value, list):
        return [text for item in value for text in said(item)]
    if isinstance(value, str):
        return [json.loads(value) if value.startswith("{") else value]
    if not value or value.get("type") in ("thinking", "reasoning"):
        return []
    if value.get("type") == "tool_use":
        return [value["name"], value["input"]]
    keys = "message", "text", "content", "tool_calls", "function", "name", "arguments", "output"
    return said([value.get(key) for key in keys])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_capture_gives_what_the_provider_saw(calls_in, scenario, order):
    truth = json.loads((CAPTURES / scenario / "truth.json").read_bytes())
    requests = list(requests_of(scenario))[::order]
    for call, real in zip(calls_in(*requests, *requests), truth["calls"], strict=True):
        sent, response, request = real["request"], real["response"], call.request
        assert (call.reason, call.model.startswith(sent["model"])) == (REASONS.get(scenario), True)
        if not call.error:
            usage = response["usage"]
            asked = usage.get("prompt_tokens") or sum(
                usage.get(f"{kind}input_tokens", 0)
                for kind in ("", "cache_read_", "cache_creation_")
            )
            answered = usage.get("completion_tokens") or usage["output_tokens"]
            assert (call.usage.input_tokens, call.usage.output_tokens) == (asked, answered)
        if call.reason in ("content_lost", "no_content"):
            continue
        prompt = [sent.get(key) for key in ("system", "instructions", "messages", "input")]
        assert said(request.messages) == said(prompt)
        if not call.error:
            answer = response.get("choices") or response.get("output") or response["content"]
            assert said(call.output) == said(answer)
        if "parameters" not in truth["not_on_the_wire"]:
            for name in "temperature", "top_p", "top_k", "seed", "stop", "presence_penalty":
                assert request.params.get(name) == sent.get(name)
        if call.reason:
            continue
        tools = [tool.get("function", tool) for tool in sent.get("tools", [])]
        assert [
            (tool["function"]["name"], tool["function"]["parameters"]["properties"])
            for tool in request.tools
        ] == [(t["name"], (t.get("parameters") or t["input_schema"])["properties"]) for t in tools]
        spec = sent.get("response_format", {}).get("json_schema") or sent.get("text", {}).get(
            "format"
        )
        assert (spec and spec["schema"]) == (
            request.response_format and request.response_format["json_schema"]["schema"]
        )
        assert text_of(request.messages[0]) not in str(call.attributes)


WORDS = st.sampled_from(
    [
        *("role", "type", "content", "parts", "text", "name", "id", "function", "tool_calls"),
        *("tool", "assistant", "user", "messages", "input", "tools", "choices", "message"),
        *("candidates", "usage", "arguments", "tool_call", "tool_result", "output", "json"),
    ]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | WORDS | st.sampled_from(["", '[{"', "{'a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def damaged(value, junk, random):
    """Put `junk` in the place of a value, or of one inside it."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.2:
        return junk
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged(value[key], junk, random)
    return value


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.sampled_from(SCENARIOS), JUNK, st.randoms(use_true_random=True))
def test_no_value_in_any_place_makes_a_dialect_fail(calls_in, scenario, junk, random):
    requests = list(requests_of(scenario))
    groups = [group for request in requests for group in getattr(request, "resource_spans", [])]
    spans = [span for group in groups for scope in group.scope_spans for span in scope.spans]
    holders = [*spans, *(event for span in spans for event in span.events)]
    for pair in (pair for holder in holders for pair in holder.attributes):
        if pair.value.string_value.startswith(('{"', '[{"')) and random.random() < 0.5:
            try:
                inside = json.loads(pair.value.string_value)
            except ValueError:
                continue
            pair.value.string_value = json.dumps(damaged(inside, junk, random))
        elif random.random() < 0.05:
            pair.value.CopyFrom(any_value(junk))
    for call in calls_in(*requests):
        assert all(isinstance(text_of(message), str) for message in call.request.messages)
