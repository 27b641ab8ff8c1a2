"""The other spellings of the logs and tables in `reports/`."""

import base64
import csv
import io
import json

import pytest

from spangate_core.records.calls import Reason, Usage
from tests.collector.files.test_reports import FOLDER
from tests.support.exports import as_csv, lines

HI, BRIEF = {"role": "user", "content": "Hi"}, {"role": "system", "content": "Be brief."}
HELLO = {"role": "assistant", "content": "Hello"}
TEXT = [{"type": "text", "text": "Hello"}]
CLAUDE = {"id": "msg_1", "role": "assistant", "content": TEXT, "stop_reason": "end_turn"}
GEMINI = {"candidates": [{"content": {"parts": [{"text": "Hello"}]}, "finishReason": "STOP"}]}
ITEMS = [{"type": "message", "role": "assistant", "content": TEXT}]
FIND = {"name": "find", "inputSchema": {"json": {"type": "object"}}}


@pytest.fixture
def database():
    return {}


def report(name):
    text = (FOLDER / name).read_text()
    return json.loads(text) if name.endswith(".json") else [*map(json.loads, text.splitlines())]


@pytest.mark.parametrize("save", [lines, as_csv])
async def test_a_system_prompt_and_an_answer_in_any_apis_shape(load, importer, save):
    rows = [
        {"messages": [HI], "system": [{"type": "text", "text": "Be brief."}], "output": CLAUDE},
        {"messages": [HI], "System Prompt": "Be brief.", "response": "Hello"},
        {"messages": [HI], "params": {"system": "Be brief."}, "output": {"message": HELLO}},
        {"input": "Hi", "instructions": "Be brief.", "output": {"id": "resp_1", "output": ITEMS}},
        {"instruction": "Be brief.", "input": "Hi", "output": {"output": {"message": HELLO}}},
        {"prompt": [BRIEF, HI], "completion": "Hello"},
        {
            "request": {
                "contents": [{"parts": [{"text": "Hi"}]}],
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
            },
            "response": GEMINI,
        },
    ]
    filed = await load(*(save(row | {"model": str(n)}) for n, row in enumerate(rows)))
    found = [(each.call.request.messages, each.call.output, each.call.reason) for each in filed]
    assert (found, importer.faults) == ([([BRIEF, HI], HELLO, None)] * len(rows), [])


@pytest.mark.parametrize("save", [lines, as_csv])
async def test_a_field_that_cannot_be_replayed_is_named(load, save):
    fields = {
        "web_search_options": {"web_search_options": {}},
        "guided_choice": {"extra_body": {"guided_choice": ["a", "b"]}},
        "verbosity": {"text": {"verbosity": "low"}},
        "min_p repetition_penalty": {"repetition_penalty": 1.1, "params": {"min_p": 0.05}},
        "allowed_tools": {"tool_choice": {"type": "allowed_tools", "tools": []}},
        None: {"repetition_penalty": 1, "safe_prompt": False, "user": "7", "container": "web-1"},
    }
    filed = await load(*(save({"messages": [HI], "output": "a"} | f) for f in fields.values()))
    found = {f.call.attributes.get("spangate.unsupported_fields"): f.call.reason for f in filed}
    assert found == {name: name and Reason.UNSUPPORTED_FIELD for name in fields}


async def test_settings_beside_the_messages_are_carried(load):
    settings = {"top_k": 5, "stop_sequences": ["END"], "thinking": {"budget_tokens": 8000}}
    (filed,) = await load(as_csv({"messages": [HI], "output": "a", **settings}))
    assert filed.call.request.params == {"top_k": 5, "stop": ["END"], "reasoning_effort": "medium"}
    assert filed.call.attributes["spangate.reasoning_setting"] == "a budget of 8000 tokens"
    (_, stored) = await load(lines({"messages": [HI], "output": "a", "previous_response_id": "r"}))
    assert stored.call.reason is Reason.CONTENT_LOST


async def test_a_data_set(load, importer):
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    filed = await load(
        "Questions for May\nQuestion;Ground Truth\nWhich?;None\n;a\nUnanswered;\n",
        lines({"input": "Find it", "expected": {"role": "assistant", "tool_calls": [call]}}),
        lines({"question": "Who?", "context": "Ann did.", "answer": "Ann"}),
    )
    assert importer.faults == [(4, '"input" is missing or empty.')]
    assert [(each.call.reason, each.call.expected) for each in filed] == [
        (None, HELLO | {"content": "None"}),
        (Reason.NO_ANSWER, None),
        (Reason.TOOLS_MISSING, HELLO | {"content": None, "tool_calls": [call]}),
        (Reason.UNSUPPORTED_FIELD, HELLO | {"content": "Ann"}),
    ]


async def test_results_of_a_batch_are_never_paired_by_a_guess(load, importer):
    requests, results = report("openai-batch-input.jsonl"), report("openai-batch-output.jsonl")
    other = requests[2] | {"custom_id": "t-1"}
    filed = await load(lines(*requests), lines(other), lines(*results))
    assert ['"custom_id"' in cause for _, cause in importer.faults] == [True]
    found = {each.call.output["content"]: each.call.reason for each in filed}
    assert (found, importer.unanswered) == ({"delivery": None, "billing": Reason.NO_CONTENT}, 1)
    mended = await load(lines(*requests), lines(*results))
    assert [(f.call.reason, f.call.attributes["spangate.service_tier"]) for f in mended] == [
        (None, "batch")
    ] * 2


async def test_anthropics_batches_and_failed_requests(load):
    asked = {"model": "claude", "system": "Be brief.", "messages": [HI]}
    answered, expired, refused = await load(
        lines(*({"custom_id": n, "params": asked} for n in "abc")),
        lines(
            {"custom_id": "a", "result": {"type": "succeeded", "message": CLAUDE}},
            {"custom_id": "b", "result": {"type": "expired"}},
            {"custom_id": "c", "response": {"status_code": 429, "body": {}}},
        ),
    )
    assert (answered.call.request.messages, answered.call.output) == ([BRIEF, HI], HELLO)
    assert (expired.call.error, refused.call.error) == ("expired", "status 429")


async def test_litellm_bills_neither_its_own_cache_nor_twice(load, importer):
    row, _ = report("litellm-spend-logs.json")
    row["metadata"] = {"user_api_key_alias": "shop"}
    failed = row | {"request_id": "2", "status": "failure", "response": {}}
    cached = row | {"request_id": "3", "cache_hit": "True"}
    filed = await load(as_csv(row, failed, cached), lines(row))
    assert {(each.task, each.call.reason) for each in filed} == {
        ("shop", None),
        ("shop", Reason.CALL_FAILED),
    }
    assert (len(filed), importer.readings[0].ignored) == (2, 1)


async def test_claude_streamed_on_bedrock(load):
    row = report("bedrock-invocations.jsonl")[0]
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 900, "output_tokens": 1}
    events = [
        {"message": {"role": "assistant", "model": "claude", "usage": usage}},
        {"content_block": {"type": "text", "text": ""}},
        *({"delta": {"text": text}} for text in ("Hel", "lo")),
        {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    ]
    row["input"]["inputBodyJson"] = {"system": "Be brief.", "messages": [HI]}
    row["modelId"] = "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude"
    whole, cut = await load(
        lines(row | {"output": {"outputBodyJson": events}}),
        lines(row | {"output": {"outputBodyJson": events[:3]}, "requestId": "2"}),
    )
    whole, cut = sorted((whole.call, cut.call), key=lambda call: bool(call.reason))
    assert (whole.request.messages, whole.output, whole.reason) == ([BRIEF, HI], HELLO, None)
    assert (whole.model, whole.usage) == ("eu.anthropic.claude", Usage(905, None, 900, 2))
    assert cut.reason is Reason.ANSWER_CUT_SHORT


async def test_bedrocks_tools_and_tier(load):
    row = report("bedrock-invocations.jsonl")[0]
    tools = [{"toolSpec": FIND}, {"cachePoint": {"type": "default"}}]
    row["input"]["inputBodyJson"] |= {
        "toolConfig": {"tools": tools, "toolChoice": {"tool": {"name": "find"}}},
        "serviceTier": {"type": "flex"},
    }
    (filed,) = await load(lines(row))
    request = filed.call.request
    assert [tool["function"]["parameters"] for tool in request.tools] == [{"type": "object"}]
    assert request.params["tool_choice"] == {"type": "function", "function": {"name": "find"}}
    assert (filed.call.attributes["spangate.service_tier"], filed.call.reason) == ("flex", None)


async def test_langsmith_takes_the_thread_and_not_the_project(load):
    chain, run = report("langsmith-runs.jsonl")
    chain["extra"] = {"metadata": {"thread_id": "t-7"}}
    run |= {"inputs": {"messages": [BRIEF, HI]}, "outputs": {"choices": [{"message": HELLO}]}}
    (filed,) = await load(as_csv(run), lines(chain))
    assert (filed.task, filed.conversation) == ("RunnableSequence", "t-7")
    assert (filed.call.output, filed.call.usage.input_tokens) == (HELLO, 33)


async def test_phoenix_as_pandas_saves_it(load):
    row = {
        "context.span_id": "38584b0feb1300fe",
        "context.trace_id": "6ee2cc105a67743140cf7e4ac3486675",
        "span_kind": "LLM",
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": "Hi"}],
        "attributes.llm.output_messages": [{"message": HELLO}],
        "attributes.llm.token_count.prompt": 37.0,
        "attributes.llm.tools": None,
    }
    csv.writer(text := io.StringIO()).writerows([row, row.values()])
    (filed,) = await load(text.getvalue())
    assert (filed.call.request.messages, filed.call.output) == ([HI], HELLO)
    assert (filed.call.usage.input_tokens, filed.call.reason) == (37, None)


async def test_an_mlflow_trace_is_the_call_that_otlp_gives(load, importer):
    def encoded(name):
        return name and base64.b64encode(bytes.fromhex(name)).decode()

    request = report("mlflow.json")
    spans = [
        {
            "trace_id": encoded(each["traceId"]),
            "span_id": encoded(each["spanId"]),
            "parent_span_id": encoded(each.get("parentSpanId")),
            "name": each["name"],
            "attributes": {pair["key"]: pair["value"]["stringValue"] for pair in each["attributes"]}
            | {"spangate.task": '"routing"'},
        }
        for each in request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    ]
    (filed,) = await load(json.dumps({"info": {}, "data": {"spans": spans}}, indent=2))
    assert (filed.task, filed.call.reason, importer.faults) == ("routing", None, [])
    assert len(await load(lines(request))) == 1


async def test_a_turn_finds_its_conversation_with_or_without_the_reasoning(load):
    thought = HELLO | {"content": "<think>Greet.</think>Hello"}
    later = ({"messages": [HI, each, HI], "output": "a"} for each in (thought, HELLO))
    filed = await load(lines({"messages": [HI], "output": thought}, *later))
    assert (len(filed), len({each.conversation for each in filed})) == (3, 1)


async def test_a_batch_or_a_row_keeps_the_lifetime_of_its_cache_writes(load):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    asked = {"model": "claude-haiku-4-5", "messages": [HI]}
    result = {"type": "succeeded", "message": CLAUDE | {"model": asked["model"], "usage": usage}}
    filed = await load(
        lines(asked | {"output": "Hello", "usage": usage}),
        lines({"custom_id": "a", "params": asked}),
        lines({"custom_id": "a", "result": result}),
    )
    assert {e.call.tier: e.cost for e in filed} == {"+1h": 2_000_000, "batch+1h": 1_000_000}
