"""Any well-formed recording becomes a request that each target would take."""

import copy
import itertools
import random

import orjson
import pytest

from tests.support.targets import TARGETS, call, calls, prepare, result, says, tool

TEXTS = "", " ", "\n", "secret", "secret ", "secret\n字"
IDS = "a", "a", "call00001", "secret.find:0", "toolu_" + "x" * 50, "字"
NAMES = "find", "secret.find", "secret find", "9", "", "x" * 80
ARGUMENTS = "{}", '{"secret":1}', "", "[1]", "secret", '{"a":' * 300 + "1" + "}" * 300
VALUES = None, -3, 0, 0.5, 1.8, 40.0, 2**64 - 1, True, "secret", [], ["secret", "\n", ""], {"1": 1}
PARAMS = {
    **dict.fromkeys(("temperature", "top_p", "top_k", "seed", "stop", "max_tokens"), VALUES),
    **dict.fromkeys(("presence_penalty", "logit_bias", "parallel_tool_calls", "secret"), VALUES),
    "reasoning_effort": ("none", "minimal", "high", "max", "secret", []),
    "tool_choice": ("required", "none", {}, *({"function": {"name": name}} for name in NAMES)),
}


def content(rng):
    if rng.random() < 0.7:
        return rng.choice(TEXTS)
    return [{"type": "text", "text": text} for text in rng.choices(TEXTS, k=2)]


def history(rng):
    for _ in range(rng.randint(1, 6)):
        role = rng.choice(("system", "developer", "user", "user", "assistant", "calls"))
        if role == "calls":
            made = [
                call(*map(rng.choice, (IDS, NAMES, ARGUMENTS))) for _ in range(rng.randint(1, 3))
            ]
            yield calls(*made, content=rng.choice((None, content(rng))))
            yield from (result(each["id"], content(rng)) for each in rng.sample(made, len(made)))
        else:
            speaker = {"name": rng.choice(NAMES)} if rng.random() < 0.2 else {}
            yield says(role, rng.choice((None, *[content(rng)] * 5))) | speaker


def schema(rng, depth=3):
    if depth == 0:
        return rng.choice(({}, True, {"type": ["string", "null"]}, {"$ref": "#"}, {"enum": [1]}))
    inner = schema(rng, rng.randrange(depth))
    shapes = (
        {"type": "object", "properties": {"secret": inner}, "required": ["secret"]},
        {"type": "object", "properties": {"secret": inner}, "additionalProperties": False},
        {"type": "array", "items": inner, "minItems": 2},
        {"oneOf": [inner, {"type": "array"}]},
        {"$ref": "#/$defs/a", "$defs": {"a": inner}},
        {rng.choice(("type", "properties", "required", "anyOf", "$ref")): rng.choice(VALUES)},
    )
    return rng.choice(shapes)


def recording(rng):
    strict = {"strict": rng.random() < 0.5}
    about = {"name": rng.choice(NAMES), "schema": schema(rng)} | strict
    formats = None, {"type": "json_object"}, {"type": "json_schema", "json_schema": about}
    names = rng.choices(NAMES, k=rng.randrange(4))
    return {
        "messages": list(history(rng)),
        "tools": [tool(name, parameters=schema(rng), **strict) for name in names],
        "response_format": rng.choice(formats),
        "params": {name: rng.choice(each) for name, each in PARAMS.items() if rng.random() < 0.4},
    }


@pytest.mark.parametrize("target", TARGETS)
def test_any_recording(target):
    for seed in range(150):
        recorded = recording(random.Random(seed))
        before = copy.deepcopy(recorded)
        prepared = prepare(target, **recorded)
        assert recorded == before
        assert orjson.dumps(prepare(target, **before).body) == orjson.dumps(prepared.body)
        assert "secret" not in " ".join(prepared.changes)
        if target in ("local", "mistral", "gemini"):
            roles = [message["role"] for message in prepared.body["messages"]]
            assert "system" not in roles[1:]
            assert roles[roles[0] == "system"] == "user"
            assert all(one != other or one == "tool" for one, other in itertools.pairwise(roles))
        if target in ("opus", "mistral", "gemini"):
            assert prepared.body["messages"][-1]["role"] != "assistant"
