"""What becomes of a recorded request. `prepare` also checks each against the target's rules."""

import pytest

from tests.support.targets import ASKED, TARGETS, call, calls, prepare, result, says, tool

LOOP = [*ASKED, calls(call("a1")), result("a1")]
FORCED = {"tool_choice": {"type": "function", "function": {"name": "find"}}}
THINKING = {"params": {"thinking": {"type": "enabled", "budget_tokens": 2000}}}
ENVELOPE = {"model", "messages", "input", "store", "service_tier", "provider", "plugins", "tools"}
LIMITS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}


def sent(prepared):
    return {k: v for k, v in prepared.asked.items() if k not in ENVELOPE | LIMITS}


def holding(**properties):
    return {"type": "object", "properties": properties}


def schema_format(schema, **about):
    return {"type": "json_schema", "json_schema": {"name": "r", "schema": schema} | about}


def test_a_request_that_fits_is_sent_as_it_was_recorded():
    parts = [{"type": "text", "text": "Be brief."}, {"type": "text", "text": ""}]
    messages = [says("developer", parts), ASKED[0] | {"name": "ann"}, *LOOP, says("system", "Go")]
    request = {
        "tools": [tool(description="Finds.", parameters=holding(q={"type": "integer"}))],
        "response_format": schema_format(holding()),
    }
    params = {"temperature": 1.8, "seed": 1, "stop": ["\n"], "logit_bias": {"13": -100}} | FORCED
    prepared = prepare("gpt", messages, params=params | {"max_tokens": 9}, **request)
    ours = {"model": "gpt-4o", "max_completion_tokens": 9, "service_tier": "default"}
    assert prepared.asked == {"messages": messages} | request | params | ours
    assert prepared.changes == ()


def test_a_conversation_moves_to_anthropic():
    messages = [
        says("system", "Be brief."),
        says("developer", "Be kind."),
        says("assistant", "Hi!"),
        *ASKED,
        calls(call("functions.find:0"), call("functions.find:1", arguments="oops"), content=" "),
        result("functions.find:1", ""),
        result("functions.find:0"),
        says("system", "Now in French."),
    ]
    prepared = prepare("haiku", messages, tools=[tool()])
    use = {"type": "tool_use", "name": "find"}
    assert [block["text"] for block in prepared.body["system"]] == ["Be brief.", "Be kind."]
    assert [message["content"] for message in prepared.body["messages"]] == [
        "(no text)",
        "Hi!",
        "Hello",
        [
            use | {"id": "call00001", "input": {"q": 1}},
            use | {"id": "call00002", "input": {"arguments": "oops"}},
        ],
        [
            {"type": "tool_result", "tool_use_id": "call00002"},
            {"type": "tool_result", "tool_use_id": "call00001", "content": "found"},
            {"type": "text", "text": "Now in French."},
        ],
    ]
    assert prepared.changes == (
        "developer role sent as system",
        "empty text dropped",
        "later system message sent as the user's",
        "messages of one role merged",
        "opening user message added",
        "tool arguments wrapped in an object",
        "tool call ids replaced",
    )


def test_a_conversation_moves_to_responses():
    params = FORCED | {"reasoning_effort": "low", "max_tokens": 1}
    stated = {"params": {"reasoning": {"summary": "auto"}}}
    wanted = {"tools": [tool()], "response_format": schema_format(holding()), "params": params}
    assert prepare("responses", LOOP, settings=stated, **wanted).asked == {
        "model": "gpt-5.4",
        "input": [
            *ASKED,
            {"type": "function_call", "call_id": "a1", "name": "find", "arguments": '{"q":1}'},
            {"type": "function_call_output", "call_id": "a1", "output": "found"},
        ],
        "tools": [{"type": "function", "name": "find", "parameters": holding(), "strict": False}],
        "tool_choice": {"type": "function", "name": "find"},
        "text": {"format": {"type": "json_schema", "name": "r", "schema": holding()}},
        "reasoning": {"effort": "low", "summary": "auto"},
        "store": False,
        "service_tier": "default",
        "max_output_tokens": 16,
    }


@pytest.mark.parametrize(
    ("target", "model", "recorded", "expected"),
    [
        ("haiku", None, {"temperature": 1.8, "top_p": 0.5, "seed": 1}, {"temperature": 1}),
        ("haiku", None, {"stop": ["\n", "END"]}, {"stop_sequences": ["END"]}),
        ("haiku", None, {"top_k": 40.0}, {"top_k": 40}),
        ("opus", None, {"temperature": 0, "top_k": 4, "presence_penalty": 1}, {}),
        ("opus", "claude-sonnet-9", {"temperature": 0}, {}),
        ("haiku", "claude-sonnet-4-20250514", {"top_p": 0.5}, {"top_p": 0.5}),
        ("gpt", None, {"top_k": 4, "reasoning_effort": "low"}, {}),
        ("gpt", None, {"stop": list("abcde"), "seed": 2**64 - 1}, {"stop": list("abcd")}),
        ("gpt", "gpt-5.2", {"temperature": 0, "stop": "a"}, {"temperature": 0}),
        ("gpt", "gpt-5.2", {"top_p": 0, "reasoning_effort": "max"}, {"reasoning_effort": "xhigh"}),
        ("gpt", "o3", {"temperature": 0, "stop": ["a"], "frequency_penalty": 1}, {}),
        ("reasoning", None, {"reasoning_effort": "none"}, {"reasoning_effort": "minimal"}),
        ("responses", "gpt-4o", {"seed": 1, "stop": ["a"], "top_p": 0.5}, {"top_p": 0.5}),
        ("local", "grok-4.5", {"stop": "a", "presence_penalty": 1, "seed": 1}, {"seed": 1}),
        ("local", "x-ai/grok-4.20-non-reasoning", {"stop": ["a"]}, {"stop": ["a"]}),
        ("gpt", "gpt-7", {"temperature": 0, "stop": "a"}, {}),
        ("gemini", None, {"seed": 1, "frequency_penalty": 1, "top_k": 4}, {}),
        ("local", None, {"top_k": 4, "logit_bias": {"13": 1}}, {"top_k": 4}),
        ("local", "us.anthropic.claude-opus-4-7-v1:0", {"temperature": 0}, {}),
        ("openrouter", "anthropic/claude-sonnet-4.5", {"temperature": 2}, {"temperature": 1}),
    ],
)
def test_parameters_that_the_target_would_refuse(target, model, recorded, expected):
    prepared = prepare(target, params=recorded, settings=model and {"model": model})
    assert sent(prepared) == expected
    assert prepared.changes or expected == recorded


@pytest.mark.parametrize(
    ("target", "stated", "expected"),
    [
        ("reasoning", {"temperature": 0.2}, {"temperature": 0.2}),
        ("local", {"temperature": None, "stop": None}, {"top_p": 0.5}),
        ("haiku", {"top_p": 0.1, "stop_sequences": None}, {"top_p": 0.1}),
        ("opus", {"stop": "x", "tool_choice": "required"}, {"stop_sequences": ["x"]}),
    ],
)
def test_the_models_own_parameters_win(target, stated, expected):
    recorded = {"temperature": 1, "top_p": 0.5, "stop": ["a"]}
    assert sent(prepare(target, params=recorded, settings={"params": stated})) == expected


@pytest.mark.parametrize(
    ("target", "provider", "recorded", "stated", "field", "limit"),
    [
        ("gpt", {}, {}, {}, "max_completion_tokens", 4096),
        ("gpt", {"max_tokens_field": "max_tokens"}, {"max_tokens": 9}, {}, "max_tokens", 9),
        ("local", {}, {"max_tokens": 9}, {"max_output_tokens": 5}, "max_tokens", 5),
        ("local", {}, {"max_tokens": -1, "max_completion_tokens": True}, {}, "max_tokens", 4096),
        ("azure", {}, {}, {}, "max_completion_tokens", 4096),
        ("azure", {"api_version": "2024-06-01"}, {}, {}, "max_tokens", 4096),
        ("responses", {}, {}, {"max_tokens": 50}, "max_output_tokens", 50),
        ("haiku", {}, {"max_tokens": 9}, THINKING["params"], "max_tokens", 2009),
    ],
)
def test_exactly_one_output_limit_is_sent(target, provider, recorded, stated, field, limit):
    prepared = prepare(target, params=recorded, provider=provider, settings={"params": stated})
    assert {k: v for k, v in prepared.body.items() if k in LIMITS} == {field: limit}
    assert (prepared.limit_field, prepared.output_limit) == (field, limit)


@pytest.mark.parametrize("target", TARGETS)
def test_a_recording_or_a_task_cannot_smuggle_in_a_cost(target):
    params = {"n": 9, "service_tier": "priority", "plugins": [{"id": "web"}], "model": "other"}
    params |= {"tool_choice": {"type": "web_search"}, "tools": [{"type": "web_search"}]}
    disguised = tool(cache_control={"type": "ephemeral"}) | {"type": "web_search"}
    marked = [says("user", [{"type": "text", "text": "Hello", "cache_control": {}}])]
    prepared = prepare(target, marked, params=params, tools=[disguised])
    assert prepared.body == prepare(target, tools=[tool()]).body
    assert prepared.changes == ("tool_choice dropped", "unknown parameter dropped")


def test_only_openai_itself_is_told_the_tier():
    flex = {"params": {"service_tier": "flex"}, "price": {"input": 1, "output": 1}}
    assert prepare("gpt", settings=flex).body["service_tier"] == "flex"
    told = [target for target in TARGETS if "service_tier" in prepare(target).body]
    assert told == ["gpt", "reasoning", "responses"]


@pytest.mark.parametrize(
    ("target", "last"),
    [("gpt", "It is "), ("haiku", "It is"), ("opus", "Continue"), ("gemini", "Continue")],
)
def test_prefill(target, last):
    content = prepare(target, [*ASKED, says("assistant", "It is ")]).body["messages"][-1]["content"]
    assert content == last or content.startswith(f"{last} your last message")


def test_a_forced_tool_is_asked_for_where_it_cannot_be_forced():
    request = {"tools": [tool()], "params": FORCED | {"parallel_tool_calls": False}}
    once = {"disable_parallel_tool_use": True}
    assert (
        sent(prepare("haiku", **request))["tool_choice"] == {"type": "tool", "name": "find"} | once
    )
    for prepared in prepare("opus", **request), prepare("haiku", settings=THINKING, **request):
        assert prepared.body["tool_choice"] == {"type": "auto"} | once
        assert prepared.body["system"] == "Answer by calling the tool find."


def test_tool_calls_without_their_reasoning():
    tools = {"tools": [tool()]}
    assert "thinking" not in prepare("haiku", LOOP, settings=THINKING, **tools).body
    answered = [*LOOP, says("assistant", "Here."), *ASKED]
    assert "thinking" in prepare("haiku", answered, settings=THINKING, **tools).body
    adaptive = {"params": {"thinking": {"type": "adaptive"}}}
    assert "thinking" in prepare("opus", LOOP, settings=adaptive, **tools).body
    [made] = prepare("gemini", LOOP, **tools).body["messages"][1]["tool_calls"]
    assert made["extra_content"]["google"]["thought_signature"]


def test_names_that_differ_only_in_what_is_replaced_stay_apart():
    names = ["a.b", "a b", "a_b", "7", "x" * 70, "x" * 71]
    prepared = prepare("gpt", tools=[tool(name) for name in names])
    offered = [each["function"]["name"] for each in prepared.body["tools"]]
    assert [prepared.tool_names.get(name, name) for name in offered] == names


def test_claude_is_held_to_what_it_can_be_and_told_the_rest():
    schema = holding(minimum={"type": "integer", "minimum": 1}, inner=holding(a={"enum": [1]}))
    prepared = prepare("haiku", response_format=schema_format(schema))
    closed = {"additionalProperties": False}
    told = {"type": "integer", "description": 'Must also meet: {"minimum":1}'}
    fitted = holding(minimum=told, inner=holding(a={"enum": [1]}) | closed) | closed
    assert prepared.body["output_config"]["format"]["schema"] == fitted
    assert prepared.hidden_input_tokens > 0 == prepare("haiku").hidden_input_tokens


@pytest.mark.parametrize(
    ("target", "schema"),
    [
        ("haiku", holding(free={"type": "object"})),
        ("haiku", holding(anything={})),
        ("haiku", holding(again={"$ref": "#"})),
        ("haiku", {"$ref": "#/$defs/a", "$defs": {"a": holding(again={"$ref": "#/$defs/a"})}}),
        ("gpt", {"type": "array", "items": {"type": "string"}}),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_asked_for(target, schema):
    prepared = prepare(target, response_format=schema_format(schema))
    assert not {"output_config", "response_format"} & prepared.body.keys()
    assert prepared.changes == ("response schema asked for in the system prompt",)


@pytest.mark.parametrize(("required", "strict"), [(["a"], True), ([], None)])
def test_strict_is_kept_only_where_openai_would_take_it(required, strict):
    schema = holding(a={"type": "string"}) | {"required": required, "additionalProperties": False}
    tools = [tool(parameters=schema, strict=True)]
    body = prepare("gpt", tools=tools, response_format=schema_format(schema, strict=True)).body
    for about in body["tools"][0]["function"], body["response_format"]["json_schema"]:
        assert about.get("strict") is strict


@pytest.mark.parametrize(
    ("target", "text", "asked"),
    [
        ("gpt", "In JSON", False),
        ("gpt", "Hi", True),
        ("local", "Hi", False),
        ("opus", "JSON", True),
    ],
)
def test_json_mode(target, text, asked):
    prepared = prepare(target, [says("user", text)], response_format={"type": "json_object"})
    assert prepared.changes == ("JSON asked for in the system prompt",) * asked


def test_openrouter_is_pinned_and_bounded():
    settings = {"host": "groq", "price": {"input": 1, "output": 2}}
    body = prepare("openrouter", settings=settings | {"params": {"provider": {"zdr": True}}}).body
    assert body["provider"] == {
        "only": ["groq"],
        "allow_fallbacks": False,
        "require_parameters": True,
        "data_collection": "deny",
        "zdr": True,
        "max_price": {"prompt": 1.01, "completion": 2.02, "request": 0},
    }
    assert {"id": "context-compression", "enabled": False} in body["plugins"]
    assert prepare("openrouter").body["provider"]["max_price"]["prompt"] == 2.525
