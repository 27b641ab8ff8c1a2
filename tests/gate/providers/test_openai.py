import httpx
import pytest
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from spangate_core.calls import Request, Usage
from spangate_core.config import Model, Provider
from spangate_gate.providers import openai
from spangate_gate.providers.api import Blame
from tests.support.provider import completion

ASKED = [{"role": "user", "content": "Hello"}]
LOCAL = {"base_url": "http://127.0.0.1:8080/v1"}


def body_of(request, params=None, **provider):
    model = Model(provider="p", model="m", params=params or {})
    return openai.prepare(request, model, Provider(**provider)).body


def test_a_whole_request_is_what_the_sdk_would_accept():
    function = {"name": "find", "arguments": "{}"}
    request = Request(
        messages=[
            {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
            *ASKED,
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "1", "content": "found"},
        ],
        tools=[{"type": "function", "function": {"name": "find", "parameters": {}}}],
        response_format={"type": "json_schema", "json_schema": {"name": "r", "schema": {}}},
        params={"temperature": 0.3, "seed": 1, "stop": ["\n"], "max_tokens": 9},
    )
    adapter = TypeAdapter(CompletionCreateParamsNonStreaming)

    def unrolled(value):  # The SDK's Iterable fields are validated only as they are read.
        if isinstance(value, dict):
            return {key: unrolled(item) for key, item in value.items()}
        iterable = hasattr(value, "__iter__") and not isinstance(value, str)
        return [unrolled(item) for item in value] if iterable else value

    body = body_of(request)
    assert unrolled(adapter.validate_python(body)) == body  # Unknown fields would be dropped.
    assert (body["messages"], body["tools"]) == (request.messages, request.tools)
    assert body["response_format"] == request.response_format


@pytest.mark.parametrize(
    ("recorded", "params", "provider", "sent"),
    [
        ({}, {}, {}, {"max_completion_tokens": 4096}),
        ({}, {}, LOCAL, {"max_tokens": 4096}),
        ({}, {}, {"max_tokens_field": "max_tokens"}, {"max_tokens": 4096}),
        ({"max_tokens": 9}, {}, {}, {"max_completion_tokens": 9}),
        ({"max_tokens": 9}, {"max_completion_tokens": 5}, LOCAL, {"max_tokens": 5}),
        (
            {"temperature": 1, "top_p": 0.5, "seed": 3},
            {"temperature": 0, "top_p": None},
            LOCAL,
            {"temperature": 0, "seed": 3, "max_tokens": 4096},
        ),
    ],
)
def test_parameters_and_the_one_output_limit(recorded, params, provider, sent):
    body = body_of(Request(ASKED, params=recorded), params, **provider)
    assert body == {"model": "m", "messages": ASKED} | sent


def read(status, body):
    request = httpx.Request("POST", LOCAL["base_url"], json={"top_p": 1, "max_tokens": 9})
    return openai.read(httpx.Response(status, json=body, request=request))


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
def test_usage_is_never_understated(usage, counts):
    reply = read(200, completion("a").body | {"usage": usage})
    assert reply.usage == Usage(input_tokens=counts[0], output_tokens=counts[1])


def test_a_reply_keeps_only_its_text_and_tool_calls():
    tool_calls = [{"id": "1", "function": {"name": "f", "arguments": {"a": 1}}}]
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    reply = read(200, completion(parts, tool_calls=tool_calls, reasoning="hm").body)
    function = {"name": "f", "arguments": '{"a":1}'}
    assert reply.message == {
        "role": "assistant",
        "content": "ab",
        "tool_calls": [{"id": "1", "type": "function", "function": function}],
    }


def test_a_reply_nested_too_deep_to_store_is_a_fault_and_no_crash():
    content = {}
    for _ in range(300):
        content = {"a": content}
    assert read(200, completion(content).body).blame is Blame.UNCLEAR


@pytest.mark.parametrize(
    ("error", "blame", "cause"),
    [
        ({"message": "Your credit balance is too low."}, Blame.MODEL, "there is no credit"),
        ({"code": "billing_hard_limit_reached"}, Blame.MODEL, "there is no credit"),
        ({"message": "Bad input: 'my credit balance, billing_issue'"}, Blame.UNCLEAR, "HTTP 400"),
        ({"type": "exceed_context_size_error"}, Blame.CASE, "context too long"),
        ({"code": "unsupported_value", "param": "top_p"}, Blame.MODEL, "set it to null"),
        ({"code": "unsupported_parameter", "param": "max_tokens"}, Blame.MODEL, "other one"),
        ({"code": "unsupported_value", "param": "word_of_the_prompt"}, Blame.UNCLEAR, "HTTP 400"),
    ],
)
def test_a_refusal_is_classed_by_its_body(error, blame, cause):
    fault = read(400, {"error": error})
    assert (fault.blame, fault.billable) == (blame, False)
    assert fault.cause.endswith(cause)
