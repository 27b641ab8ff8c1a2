"""The fakes are only worth testing against if the official clients take them for the real thing."""

import json

import anthropic
import openai
import pytest

from tests.support.provider import completion
from tests.support.targets import ASKED, call

STRICT = {"api_key": "not-a-key", "max_retries": 0, "_strict_response_validation": True}
both_ways = pytest.mark.parametrize("stream", [True, False])


@pytest.fixture(autouse=True)
def _answer(provider, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    provider.answer = lambda _: completion(
        "Looking.", tool_calls=[call("a1")], reasoning_content="hm", finish_reason="tool_calls"
    )


@both_ways
@pytest.mark.parametrize("azure", [False, True])
def test_chat_completions(provider, stream, azure):
    if azure:
        client = openai.AzureOpenAI(
            azure_endpoint=provider.root, api_version="2024-10-21", **STRICT
        )
    else:
        client = openai.OpenAI(base_url=provider.url, **STRICT)
    with client:
        chat, asked = client.chat.completions, {"model": "m", "messages": ASKED}
        if stream:
            with chat.stream(**asked, stream_options={"include_usage": True}) as events:
                reply = events.get_final_completion()
        else:
            reply = chat.create(**asked)
    message = reply.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Looking.", '{"q":1}')
    assert reply.usage.completion_tokens == 10


@both_ways
def test_responses(provider, stream):
    with openai.OpenAI(base_url=provider.url, **STRICT) as client:
        if stream:
            with client.responses.stream(model="m", input=ASKED) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(model="m", input=ASKED)
    assert (reply.output_text, json.loads(reply.output[-1].arguments)) == ("Looking.", {"q": 1})
    assert reply.usage.output_tokens == 10


@both_ways
def test_anthropic_messages(provider, stream):
    asked = {"model": "m", "messages": ASKED, "max_tokens": 9}
    with anthropic.Anthropic(base_url=provider.root, **STRICT) as client:
        if stream:
            with client.messages.stream(**asked) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**asked)
    thought, text, used = reply.content
    assert (thought.thinking, text.text, used.input) == ("hm", "Looking.", {"q": 1})
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 10)
