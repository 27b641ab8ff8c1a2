"""What comes back, on every API, streamed and not."""

import json
import re

import pytest

from spangate_core.records.calls import Request, Usage
from spangate_gate.providers import APIS
from tests.support.provider import Raw, completion
from tests.support.targets import ASKED, call, calls, says, tool

GOOGLE = "gemini", "vertex"
everywhere = pytest.mark.parametrize(
    ("api", "stream"), [(api, stream) for api in APIS for stream in (True, False)]
)


def with_usage(usage):
    return Raw(200, completion("a").body | {"usage": usage})


@everywhere
async def test_text_and_tool_calls_are_kept_and_reasoning_is_not(ask, provider, api, stream):
    made = call("a1"), call("a2", "other", "{}")
    provider.answer = lambda _: completion("Ça va", tool_calls=made, reasoning_content="hm")
    reply = await ask(api, stream=stream)
    assert reply.message == calls(*made, content="Ça va")
    assert (reply.failure, reply.model, reply.overran) == (
        None,
        None if api == "bedrock" else "m",
        False,
    )
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 10)
    assert (reply.first_token is not None) == stream == ("stream" in provider.requests[0])


@everywhere
async def test_cached_and_reasoning_tokens_are_counted_once(ask, provider, api, stream):
    usage = {
        "prompt_tokens": 130_213,
        "prompt_tokens_details": {"cached_tokens": 128_955, "cache_write_tokens": 1253},
        "completion_tokens": 1970,
        "completion_tokens_details": {"reasoning_tokens": 956},
        "total_tokens": 132_183,
    }
    provider.answer = lambda _: with_usage(usage)
    written, reasoned = None if api in GOOGLE else 1253, None if api == "bedrock" else 956
    assert (await ask(api, stream=stream)).usage == Usage(130_213, 128_955, written, 1970, reasoned)


@everywhere
async def test_answers_that_cannot_be_graded_or_priced_say_so(ask, provider, api, stream):
    provider.answer = lambda _: completion("Half", finish_reason="length")
    assert (await ask(api, stream=stream)).failure == "truncated"
    refused = "filtered" if api in (*GOOGLE, "bedrock") else "refused"
    provider.answer = lambda _: completion(None, refusal="No.")
    assert (await ask(api, stream=stream)).failure == refused
    provider.answer = lambda _: completion("a", usage=None)
    assert (await ask(api, stream=stream)).usage == Usage()


@pytest.mark.parametrize("api", APIS)
async def test_a_server_that_does_not_stream_still_works(ask, provider, api):
    provider.streams = False
    reply = await ask(api)
    assert (reply.message, reply.first_token) == (says("assistant", "OK"), None)


@pytest.mark.parametrize("api", APIS)
async def test_a_renamed_tool_is_called_by_its_recorded_name(ask, provider, api):
    def answer(body):
        [name] = re.findall(r'"name": "(crm[^"]+)"', json.dumps(body))
        assert name != "crm.find user"
        return completion(None, tool_calls=[call("1", name)])

    provider.answer = answer
    reply = await ask(api, request=Request(ASKED, [tool("crm.find user")]))
    assert reply.message == calls(call("1", "crm.find user"))


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 30}, (9, 21)),
        ({"prompt_tokens": "9", "completion_tokens": 2.0}, (9, 2)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (None, 0)),
        ({"prompt_tokens": 9, "completion_tokens": -1}, (9, None)),
        ("none", (None, None)),
    ],
)
async def test_usage_is_never_understated(ask, provider, usage, counts):
    provider.answer = lambda _: with_usage(usage)
    assert (await ask()).usage == Usage(input_tokens=counts[0], output_tokens=counts[1])


async def test_looser_shapes_of_a_message(ask, provider):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    unnamed = [{"function": {"name": "find", "arguments": {"q": 1}}}] * 2
    provider.answer = lambda _: completion(parts, tool_calls=unnamed)
    reply = await ask(stream=False)
    assert reply.message == calls(call("call_1"), call("call_2"), content="ab")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("reported", "nanos"),
    [
        ({"cost": 0.1}, 100_000_000),
        ({"cost": 0.1, "cost_details": {"upstream_inference_cost": 0.1}}, 100_000_000),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, 21 * 10**9),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": -1}, None),
        ({}, None),
    ],
)
async def test_what_openrouter_says_it_charged(ask, provider, stream, reported, nanos):
    provider.answer = lambda _: with_usage({"prompt_tokens": 9, "completion_tokens": 2} | reported)
    assert (await ask("openrouter", stream=stream)).cost == nanos
