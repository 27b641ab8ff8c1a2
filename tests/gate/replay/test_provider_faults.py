"""What a provider refuses or fumbles holds a gate, and only the model's own mistakes score."""

import json

import pytest

from spangate_core.records.calls import Request
from spangate_gate.holds import Held
from spangate_gate.replay.replayer import Failed
from tests.gate.replay.asking import USUAL, WORST
from tests.support.provider import completion, error, question
from tests.support.targets import call, calls, result, says, tool

OSS = {"small": {"model": "gpt-oss-20b"}}


def showing(name):
    image = {"type": "image_url", "image_url": {"url": f"https://shop.example/{name}.png"}}
    return says("user", [{"type": "text", "text": "hidden"}, image])


RICH = Request(
    [says("system", "hidden"), showing("a"), calls(call("a1")), result("a1", "hidden")],
    [tool()],
    {"type": "json_object"},
    {"tool_choice": "required", "reasoning_effort": "high"},
)


@pytest.mark.parametrize(
    ("sign", "feature"),
    [
        ("reasoning_effort", "the reasoning effort"),
        ("tools", "the tools"),
        ("tool_choice", "the tool_choice"),
        ("response_format", "the response format"),
        ("image_url", "images given by link"),
        ("system", "a system prompt"),
        ("tool_calls", "earlier tool calls"),
    ],
)
async def test_a_refused_feature_holds_and_is_named(replayer, provider, sign, feature):
    provider.answer = lambda body: error(400) if f'"{sign}"' in json.dumps(body) else "OK"
    with pytest.raises(Held, match=f"HTTP 400 for {feature}, though a trivial prompt works"):
        await replayer(models=OSS)(RICH, failed_before=True)
    assert sum("hidden" in json.dumps(body) for body in provider.requests) == 1


async def test_a_fault_of_the_text_alone_is_the_cases(replayer, provider):
    provider.answer = lambda body: error(400) if "hidden" in json.dumps(body) else "OK"
    assert await replayer(models=OSS)(RICH, failed_before=True) == Failed("HTTP 400", certain=True)
    failed, probe = provider.requests
    assert failed | {"messages": None} == probe | {"messages": None}


async def test_one_dead_link_is_the_cases_once_another_has_worked(replayer, provider):
    ask = replayer()
    provider.answer = lambda body: error(400) if "dead" in json.dumps(body) else "OK"
    await ask(Request([showing("alive")]))
    assert await ask(Request([showing("dead")]), failed_before=True) == Failed("HTTP 400", True)


async def test_a_gate_names_the_refused_feature_in_its_first_run(world, provider):
    await world.traffic(
        12, tags={"gen_ai.tool.definitions": json.dumps([tool(parameters={"type": "object"})])}
    )
    provider.answer = lambda body: error(400) if "tools" in body else "yes"
    await world.start()
    for _ in range(3):
        status = await world.next_run()
        assert (status.pairs, status.final) == (0, False)
        assert "for the tools" in status.hold


async def test_an_overload_is_waited_out_at_no_cost(replayer, provider, booked):
    replies = iter([error(529, Retry_After=0)] * 2)
    provider.answer = lambda _: next(replies, "OK")
    assert (await replayer()()).message["content"] == "OK"
    assert await booked() == USUAL


async def test_a_503_is_never_the_cases(replayer, provider):
    provider.answer = lambda body: error(503) if question(body) == "q" else "OK"
    with pytest.raises(Held, match="HTTP 503"):
        await replayer()(failed_before=True)


async def test_a_bad_tool_call_is_paid_for_and_gets_no_second_try(replayer, provider, booked):
    replies = iter([error(400, "tool_use_failed")])
    provider.answer = lambda _: next(replies, "OK")
    assert [(await replayer()()).failure for _ in range(2)] == ["bad tool call"] * 2
    assert (len(provider.requests), await booked()) == (1, WORST)


async def test_the_answer_to_a_cut_prompt_is_not_kept(replayer, provider):
    with pytest.raises(Held, match="OLLAMA_CONTEXT_LENGTH"):
        await replayer()("word " * 10_000)
    provider.answer = lambda _: completion("whole", usage=(10_000, 1))
    assert (await replayer()("word " * 10_000)).message["content"] == "whole"


@pytest.mark.parametrize("stream", [True, False])
async def test_reasoning_in_the_text_is_no_part_of_the_answer(replayer, provider, stream):
    provider.answer = lambda _: "<reasoning>It is about money.</reasoning>billing"
    ask = replayer(providers={"fake": {"stream": stream}})
    for answer in await ask(), await ask():
        assert answer.message["content"] == "billing"
        assert answer.changes == ["reasoning removed from the answer"]
