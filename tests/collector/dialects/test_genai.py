import json
from pathlib import Path

import pytest

from spangate_collector.curate.wholeness import make_whole
from spangate_collector.dialects import read_call
from spangate_collector.dialects.observation import Observation
from spangate_collector.otlp.signals import SIGNALS
from spangate_core.config import Task
from spangate_core.records.calls import Reason, Usage
from tests.support.telemetry import chat, said

CAPTURES = Path(__file__).parents[1] / "captures"


def read(attributes):
    return read_call(Observation(trace_id="t", span_id="s", started_at=0, attributes=attributes))


def without(keys, found):
    return {key: value for key, value in found.items() if key not in keys}


@pytest.mark.parametrize("scenario", ["plain", "tools", "usage", "error"])
@pytest.mark.parametrize("mode", ["span", "event"])
async def test_the_official_instrumentation_gives_what_the_provider_saw(timeline, mode, scenario):
    folder = CAPTURES / mode / scenario
    for body in sorted(folder.glob("*.pb")):
        await timeline.send(SIGNALS[body.name.split(".")[1]].request.FromString(body.read_bytes()))
        await timeline.after(5)
    await timeline.after(5)
    truths = json.loads((folder / "truth.json").read_bytes())["calls"]
    for filed, truth in zip(await timeline.filed(), truths, strict=True):
        call, request, response = filed.call, truth["request"], truth["response"]
        assert (filed.task, call.model) == ("ferry-helpdesk", request["model"])
        assert call.request.messages == request["messages"]
        assert [tool["function"] for tool in call.request.tools] == [
            without({"strict"}, tool["function"]) for tool in request.get("tools", [])
        ]
        assert call.request.params.get("temperature") == request.get("temperature")
        if truth["status"] != 200:
            assert (call.reason, call.output, filed.cost) == (Reason.CALL_FAILED, None, None)
            continue
        usage = response["usage"]
        assert call.output == without({"refusal"}, response["choices"][0]["message"])
        assert call.usage == Usage(
            input_tokens=usage["prompt_tokens"],
            cached_input_tokens=usage["prompt_tokens_details"]["cached_tokens"] or None,
            output_tokens=usage["completion_tokens"],
            reasoning_tokens=usage["completion_tokens_details"]["reasoning_tokens"] or None,
        )
        assert filed.case
        assert filed.cost


@pytest.mark.parametrize("also_a_message", [[], [said("system", "Be brief.")]])
def test_system_instructions_come_first_and_once(also_a_message):
    instructions = {"gen_ai.system_instructions": said("system", "Be brief.")["parts"]}
    assert read(chat([*also_a_message, said("user", "Hi")]) | instructions).request.messages == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
    ]


def test_a_tool_result_leaves_the_user_message_that_holds_it():
    result = {"type": "tool_call_response", "id": 7, "response": {"ok": True}}
    texts = [{"type": "text", "content": text} for text in "ab"]
    parts = [result, {"type": "reasoning", "content": "Hm"}, *texts]
    assert read(chat([{"role": "user", "parts": parts}])).request.messages == [
        {"role": "tool", "tool_call_id": "7", "content": '{"ok":true}'},
        {"role": "user", "content": [{"type": "text", "text": text} for text in "ab"]},
    ]


@pytest.mark.parametrize("written", ["cache_write", "cache_creation"])
def test_parameters_and_cached_tokens(written):
    request = {"top_p": 1, "seed": "x", "max_tokens": "20", "stop_sequences": ["END"]}
    usage = {
        "input_tokens": 130_213,
        "cache_read.input_tokens": 128_955,
        f"{written}.input_tokens": 1253,
    }
    call = read(
        chat()
        | {f"gen_ai.request.{key}": value for key, value in request.items()}
        | {f"gen_ai.usage.{key}": value for key, value in usage.items()}
    )
    assert call.request.params == {"top_p": 1, "max_tokens": 20, "stop": ["END"]}
    assert call.usage == Usage(130_213, 128_955, 1253, 10)


@pytest.mark.parametrize(
    ("marks", "reason"),
    [
        ({"gen_ai.request.stream": True}, Reason.ANSWER_CUT_SHORT),
        ({"gen_ai.is_streaming": True}, Reason.ANSWER_CUT_SHORT),
        ({"gen_ai.response.time_to_first_chunk": 0.1}, Reason.ANSWER_CUT_SHORT),
        ({"llm.invocation_parameters": '{"stream": true}'}, Reason.ANSWER_CUT_SHORT),
        ({"gen_ai.request.stream": True, "gen_ai.response.finish_reasons": ["stop"]}, None),
        ({"gen_ai.request.stream": True, "gen_ai.usage.output_tokens": 1}, None),
        ({"llm.is_streaming": "False"}, None),
    ],
)
def test_a_stream_that_never_ended_is_no_case(marks, reason):
    call = read(without({"gen_ai.usage.output_tokens"}, chat("Which queue?", "bil")) | marks)
    assert make_whole(call, Task()).reason is reason
