"""Whether a provider would take a request: its SDK's types, and the rules that types cannot say."""

import functools
import json
import re

import anthropic.types.message_create_params as messages
import openai.types.chat.completion_create_params as chat
import openai.types.responses.response_create_params as responses
from pydantic import TypeAdapter

SAFE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
CHAT = chat.CompletionCreateParamsNonStreaming, chat.CompletionCreateParamsStreaming
RESPONSES = responses.ResponseCreateParamsNonStreaming, responses.ResponseCreateParamsStreaming
MESSAGES = messages.MessageCreateParamsNonStreaming, messages.MessageCreateParamsStreaming


def check(api, body, *, extensions=()):
    """`extensions` are fields that the server takes and the SDK does not list."""
    if api in ("gemini", "vertex"):
        return _gemini(body, api)
    if api == "bedrock":
        return _bedrock(body)
    types, rules = {
        "responses": (RESPONSES, _responses_rules),
        "anthropic": (MESSAGES, _anthropic_rules),
    }.get(api, (CHAT, _chat_rules))
    plain = _without(body, extensions)
    # Unknown fields are dropped in validation, and so make a difference here.
    assert _unrolled(_adapter(types[bool(body.get("stream"))]).validate_python(plain)) == plain
    assert "tools" in body or not {"tool_choice", "parallel_tool_calls"} & body.keys()
    return rules(body)


def _gemini(body, api):
    from google.genai import types  # Slow, and few tests need it.

    config = {key: v for key, v in body.items() if key not in ("contents", "generationConfig")}
    # Its models refuse a field that they do not have.
    types.GenerateContentConfig.model_validate(config | body["generationConfig"])
    assert body.get("store") is (False if api == "gemini" else None)
    called = []
    for content in map(types.Content.model_validate, body["contents"]):
        assert content.parts
        assert all(part.text is None or part.text.strip() for part in content.parts)
        answered = [part.function_response.name for part in content.parts if part.function_response]
        assert answered == called
        assert len(answered) in (0, len(content.parts))
        called = [part.function_call.name for part in content.parts if part.function_call]
    assert body["contents"][0]["role"] == body["contents"][-1]["role"] == "user"


def _bedrock(body):
    from botocore.validate import validate_parameters

    validate_parameters(body | {"modelId": "m"}, converse().input_shape)
    roles = [message["role"] for message in body["messages"]]
    assert roles == [("user", "assistant")[number % 2] for number in range(len(roles) or 1)]
    steps = []
    for message in body["messages"]:
        blocks = message["content"]
        assert blocks
        assert all(block.get("text", "x").strip() for block in blocks)
        calls, answers = (
            [block[kind]["toolUseId"] for block in blocks if kind in block]
            for kind in ("toolUse", "toolResult")
        )
        steps.append((calls, answers))
    _paired(steps)
    assert 0 <= body["inferenceConfig"].get("temperature", 0) <= 1


@functools.cache
def converse():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    described = Loader().load_service_model("bedrock-runtime", "service-2")
    return ServiceModel(described).operation_model("Converse")


@functools.cache
def _adapter(params):
    return TypeAdapter(params)


def _without(value, keys):
    if isinstance(value, dict):
        return {key: _without(item, keys) for key, item in value.items() if key not in keys}
    return [_without(item, keys) for item in value] if isinstance(value, list) else value


def _unrolled(value):
    """The SDKs' Iterable fields are validated only as they are read."""
    if isinstance(value, dict):
        return {key: _unrolled(item) for key, item in value.items()}
    iterable = hasattr(value, "__iter__") and not isinstance(value, str)
    return [_unrolled(item) for item in value] if iterable else value


def _paired(steps):
    """Each step is the ids that it calls and the ids that it answers."""
    seen, waiting = set(), set()
    for calls, answers in steps:
        assert set(answers) <= waiting
        assert answers or not waiting, "results come straight after their calls"
        waiting -= set(answers)
        for call_id in calls:
            assert SAFE_ID.fullmatch(call_id)
            assert call_id not in seen
            seen.add(call_id)
            waiting.add(call_id)
    assert not waiting


def _named(tools, schema_key, chosen):
    names = [tool["name"] for tool in tools]
    assert len(set(names)) == len(names)
    assert all(map(SAFE_NAME.fullmatch, names))
    assert chosen is None or chosen in names
    for tool in tools:
        assert tool[schema_key]["type"] == "object"
        assert not {"anyOf", "oneOf", "allOf"} & tool[schema_key].keys()


def _chat_rules(body):
    steps = []
    for message in body["messages"]:
        calls = message.get("tool_calls", [])
        assert calls or message["content"] is not None
        assert all(SAFE_NAME.fullmatch(call["function"]["name"]) for call in calls)
        answers = [message["tool_call_id"]] if message["role"] == "tool" else []
        steps.append(([call["id"] for call in calls], answers))
    _paired(steps)
    choice = body.get("tool_choice")
    chosen = choice["function"]["name"] if isinstance(choice, dict) else None
    _named([tool["function"] for tool in body.get("tools", [])], "parameters", chosen)
    assert 0 <= body.get("temperature", 0) <= 2


def _responses_rules(body):
    assert body["store"] is False
    assert body["max_output_tokens"] >= 16
    steps, last = [], None
    for item in body["input"]:
        kind = item.get("type")
        assert "id" not in item
        if kind == "function_call" == last:
            steps[-1][0].append(item["call_id"])
        else:
            ids = [item["call_id"]] if kind else []
            steps.append((ids, []) if kind == "function_call" else ([], ids))
        last = kind
    _paired(steps)
    choice = body.get("tool_choice")
    _named(
        body.get("tools", []), "parameters", choice["name"] if isinstance(choice, dict) else None
    )
    if body.get("text", {}).get("format") == {"type": "json_object"}:
        assert "json" in json.dumps(body["input"]).lower()


def _anthropic_rules(body):
    roles = [message["role"] for message in body["messages"]]
    assert roles == [("user", "assistant")[number % 2] for number in range(len(roles) or 1)]
    steps, texts = [], []
    for message in body["messages"]:
        blocks = _blocks(message["content"])
        kinds = [block["type"] == "tool_result" for block in blocks]
        assert kinds
        assert kinds == sorted(kinds, reverse=True), "results come first in their message"
        inner = [each for block in blocks for each in _blocks(block.get("content", []))]
        texts += [block["text"] for block in inner + blocks if block["type"] == "text"]
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        steps.append((calls, [block["tool_use_id"] for block in blocks if "tool_use_id" in block]))
    _paired(steps)
    system = [block["text"] for block in _blocks(body.get("system", []))]
    assert all(text.strip() for text in system + texts + body.get("stop_sequences", []))
    if roles[-1] == "assistant":
        assert texts[-1] == texts[-1].rstrip()
        assert "format" not in body.get("output_config", {})
    _named(body.get("tools", []), "input_schema", body.get("tool_choice", {}).get("name"))
    assert 0 <= body.get("temperature", 0) <= 1


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
