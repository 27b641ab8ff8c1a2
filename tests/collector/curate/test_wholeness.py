"""Why a call is not replayable, and what a task can supply."""

import json
from pathlib import Path

import orjson
import pytest

from spangate_collector.curate.wholeness import make_whole
from spangate_core.config import Task
from spangate_core.records.calls import Call, Reason, Request
from tests.support.clock import START
from tests.support.telemetry import chat, said, span

WHOLE = chat("Hi", "Hello")
ASKED = said("user", "Hi")
CALLED = {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "find"}]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "x"}]}
FIND = {"name": "find", "parameters": {"type": "object"}}
WANTS_JSON = WHOLE | {"gen_ai.output.type": "json"}


def offering(*tools):
    return {"gen_ai.tool.definitions": json.dumps(tools)}


def part(**fields):
    return chat([{"role": "user", "parts": [fields]}], "Hello")


EXAMPLES = {
    None: [WHOLE, chat([ASKED, CALLED, RESULT], [CALLED]) | offering(FIND)],
    Reason.NOT_CHAT: [{"gen_ai.operation.name": "embeddings"}],
    Reason.CALL_FAILED: [WHOLE | {"error.type": "timeout"}],
    Reason.NO_CONTENT: [chat(), chat(None, "Hello")],
    Reason.CONTENT_LOST: [
        WHOLE | {"gen_ai.input.messages": WHOLE["gen_ai.input.messages"][:-5]},
        WHOLE | {"gen_ai.output.messages": '[{"role": "assi'},
        WHOLE | {"gen_ai.input.messages": 7},
        WHOLE
        | {
            "gen_ai.tool.definitions": '[{"name": "f", "parameters": '
            + "[" * 300
            + "]" * 300
            + "}]"
        },
        chat([], "Hello"),
        chat([ASKED, "text"], "Hello"),
        chat([said("narrator", "Hi")], "Hello"),
        chat([{"role": "user", "parts": []}], "Hello"),
        part(type="text", content=None),
    ],
    Reason.MEDIA: [part(type="blob", modality="image", content="<MEDIA_0a1b2c3d4e5f>")],
    Reason.MEDIA_LOST: [part(type="blob", modality="image")],
    Reason.UNSUPPORTED_CONTENT: [
        part(type="uri"),
        part(type=["new"]),
        WHOLE | offering({"type": "web_search"}),
    ],
    Reason.TOOLS_MISSING: [chat("Hi", [CALLED]), WHOLE | offering({"name": "find"})],
    Reason.TOOL_HISTORY_BROKEN: [
        chat(history, "Hello") | offering(FIND)
        for history in ([ASKED, CALLED], [ASKED, RESULT], [CALLED, ASKED, RESULT])
    ],
    Reason.SCHEMA_MISSING: [WANTS_JSON],
    Reason.SOLVED_BY_REDACTION: [chat("Normalise <PHONE_0a1b2c3d4e5f>", "<PHONE_0a1b2c3d4e5f>")],
    Reason.UNSUPPORTED_FIELD: [WHOLE | {"gen_ai.request.min_p": 0.1}],
    Reason.NO_ANSWER: [chat("Hi"), chat("Hi", " ")],
    Reason.ANSWER_CUT_SHORT: [
        WHOLE | {"gen_ai.response.finish_reasons": ["MAX_TOKENS"]},
        chat("Hi", [said("assistant", "Hel") | {"finish_reason": "length"}]),
    ],
}


async def in_order(timeline, examples):
    return await timeline.curate(*(span(each, at=START + n) for n, each in enumerate(examples)))


async def test_each_reason_is_kept_and_counted_and_makes_no_case(timeline):
    assert EXAMPLES.keys() == {None, *Reason}
    filed = await in_order(timeline, [each for group in EXAMPLES.values() for each in group])
    want = [(reason, reason is None) for reason, group in EXAMPLES.items() for _ in group]
    assert [(each.call.reason, bool(each.case)) for each in filed] == want
    counts = {("support", reason): len(group) for reason, group in EXAMPLES.items() if reason}
    assert await timeline.metric("calls_not_replayable") == counts


async def test_a_task_supplies_only_what_telemetry_lacks(timeline):
    own = [{"type": "function", "function": {"name": n, "description": n}} for n in ("find", "add")]
    json_object = {"type": "json_object"}
    timeline.restart(tasks={"support": {"tools": own, "response_format": json_object}})
    examples = [
        chat("Hi", [CALLED]),
        WANTS_JSON | offering({"name": "add"}),
        WHOLE | offering(FIND),
        WHOLE | offering({"name": "add"}, {"name": "unknown"}),
    ]
    *whole, lacking = (each.call for each in await in_order(timeline, examples))
    assert [(call.request.tools, call.request.response_format, call.reason) for call in whole] == [
        (own, None, None),
        (own[1:], json_object, None),
        ([{"type": "function", "function": FIND}], None, None),
    ]
    assert lacking.reason is Reason.TOOLS_MISSING


def recorded(params=None, **fields):
    request = Request([{"role": "user", "content": "Hi"}], params=params or {})
    output = {"role": "assistant", "content": "{}"}
    return Call(trace_id="t", span_id="s", started_at=0, request=request, output=output, **fields)


def test_recorded_parameters_win_over_the_tasks():
    task = Task(params={"temperature": 1, "seed": 7, "max_completion_tokens": 99})
    call = make_whole(recorded({"temperature": 0, "max_tokens": 5}), task)
    assert call.request.params == {"temperature": 0, "max_tokens": 5, "seed": 7}


def test_a_stored_call_is_made_whole_afresh_for_another_task():
    tools = [{"type": "function", "function": FIND}]
    full = Task(tools=tools, response_format={"type": "json_object"}, params={"seed": 7})
    call = original = recorded(wants_json=True, wants_tools=True)
    for task, reason in (
        (Task(), Reason.TOOLS_MISSING),
        (full, None),
        (Task(), Reason.TOOLS_MISSING),
    ):
        call = make_whole(Call.from_json(orjson.loads(orjson.dumps(call))), task)
        assert (call, call.reason) == (make_whole(original, task), reason)
    assert call.request == original.request
    lost = make_whole(recorded(reason=Reason.CONTENT_LOST), Task())
    assert make_whole(lost, full).reason is Reason.CONTENT_LOST


def test_a_format_that_may_have_been_asked_for_is_supplied_but_not_required():
    call, task = recorded(wants_json=None), Task(response_format={"type": "json_object"})
    assert make_whole(call, Task()).reason is None
    assert make_whole(call, task).request.response_format == task.response_format


def test_every_reason_is_documented():
    page = (Path(__file__).parents[3] / "docs" / "collecting.md").read_text()
    assert [reason for reason in Reason if f"| `{reason}` |" not in page] == []


@pytest.mark.parametrize(
    ("called", "answered", "whole"),
    [("ab", "ba", True), ("aa", "aa", True), ("aa", "a", False), ("a", "aa", False)],
)
def test_each_tool_call_needs_one_result(called, answered, whole):
    function = {"name": "find", "arguments": "{}"}
    messages = [
        {"role": "assistant", "tool_calls": [{"id": key, "function": function} for key in called]},
        *({"role": "tool", "tool_call_id": key, "content": "x"} for key in answered),
    ]
    request = Request(messages, [{"type": "function", "function": FIND}])
    call = Call(trace_id="t", span_id="s", started_at=0, request=request, output={"content": "Hi"})
    assert make_whole(call, Task()).reason == (None if whole else Reason.TOOL_HISTORY_BROKEN)
