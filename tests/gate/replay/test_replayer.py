"""The cache, and what each outcome of a call costs and holds up."""

import asyncio
import socket
import threading
import time

import pytest

from spangate_core.records.calls import Request
from spangate_core.store import open_store
from spangate_gate.holds import Held
from spangate_gate.replay.replayer import Failed
from tests.gate.replay.asking import CHECK, USUAL, WORST, until
from tests.support.databases import ON_BOTH
from tests.support.provider import Raw, completion, error, question


async def test_the_key_is_sent_only_where_one_is_named(replayer, provider):
    keyed = {"fake": {"api_key_env": "KEY"}}
    await replayer({"KEY": " made-up\n"}, providers=keyed)("a")
    await replayer({"KEY": "made-up", "OPENAI_API_KEY": "made-up"})("b")
    assert [each.get("Authorization") for each in provider.headers] == ["Bearer made-up", None]


@ON_BOTH
async def test_a_cache_hit_is_free_and_keeps_the_original_figures(replayer, provider, booked):
    first = await replayer()()
    dearer = {"small": {"price": {"input": 9, "output": 9}}}
    assert await replayer(models=dearer)(gate="other") == first
    assert 0 < first.first_token <= first.seconds
    assert first.tokens_a_second is None  # The fake sends its whole stream in one write.
    assert (first.cost, await booked(), len(provider.requests)) == (USUAL, USUAL, 1)


async def test_the_cache_covers_all_that_is_sent(replayer, provider):
    await replayer()()
    await replayer()("other")
    await replayer()(sample="second")
    await replayer(models={"small": {"model": "small-2"}})()
    await replayer(models={"small": {"params": {"temperature": 0}}})()
    await replayer(models={"small": {"system_prompt": "Be brief."}})()
    await replayer(providers={"fake": {"base_url": f"{provider.root}/openai/v1"}})()
    assert len(provider.requests) == 7
    await replayer(providers={"fake": {"stream": False}})()
    assert len(provider.requests) == 7


async def test_the_order_of_a_schemas_keys_is_part_of_what_is_asked(replayer, provider):
    for names in ("why", "answer"), ("answer", "why"):
        schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        wanted = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
        await replayer()(Request([{"role": "user", "content": "q"}], response_format=wanted))
    assert len(provider.requests) == 2


async def test_two_that_want_one_completion_pay_once(replayer, provider, booked):
    ask = replayer(providers={"fake": {"concurrency": 8}})
    first, second = await asyncio.gather(ask(), ask(gate="other"))
    assert (first, await booked(), len(provider.requests)) == (second, CHECK + USUAL, 1)


@ON_BOTH
async def test_two_processes_that_want_one_completion_pay_once(
    replayer, settings, provider, booked, refusals
):
    go = threading.Event()
    provider.answer = lambda _: go.wait(60) and "OK"
    async with open_store(settings()) as second:
        asking = asyncio.gather(replayer()(), replayer(on=second)(gate="other"))
        await until(lambda: refusals or len(provider.requests) > 1)
        go.set()
        first, other = await asking
    assert (first, await booked(), len(provider.requests)) == (other, USUAL, 1)


async def test_a_references_answers_serve_all_its_gates(world, settings):
    rule = {"task": "support", "reference": "big", "margin": 0.01}
    tiny = {"provider": "fake", "model": "tiny-1", "price": {"input": 1, "output": 1}}
    await world.start(gate=rule, gates={"h": rule | {"candidate": "tiny"}}, models={"tiny": tiny})
    asked = sorted(await world.traffic(6))
    await world.tick()
    assert [sorted(world.asked(each)) for each in ("small-1", "tiny-1", "big-1")] == [asked] * 3


async def test_an_answer_is_redacted_before_it_is_stored(replayer, provider, stored_text):
    tool_calls = [{"id": "1", "function": {"name": "f", "arguments": '{"to": "ann@example.com"}'}}]
    provider.answer = lambda _: completion("Ask ann@example.com", tool_calls=tool_calls)
    answer = await replayer()()
    assert answer.message["content"].startswith("Ask <EMAIL_")
    assert answer.message["content"] in await stored_text()
    assert "ann@" not in await stored_text()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(401), "no key was sent"),
        (error(402), "no credit"),
        (error(404), "no such model"),
        (error(429, "insufficient_quota"), "no credit"),
        (error(429, Retry_After=61), "rate limited"),
        (Raw(307, "", {"Location": "/elsewhere"}), "redirects are not followed"),
    ],
)
async def test_the_endpoints_fault_pauses_and_is_released(
    replayer, provider, clock, booked, reply, cause
):
    ask, provider.answer = replayer(), lambda _: reply
    for text in "q", "another":
        with pytest.raises(Held, match=cause):
            await ask(text, failed_before=True)
    assert (await booked(), len(provider.requests)) == (0, 1)

    provider.answer = lambda _: "OK"
    clock.advance(61)
    assert (await ask()).message["content"] == "OK"


@pytest.mark.parametrize(("status", "paused"), [(402, 'provider "fake"'), (404, 'model "small"')])
async def test_a_pause_holds_those_in_line_and_names_its_cause(replayer, provider, status, paused):
    ask = replayer()
    provider.answer = lambda body: error(status) if body["model"] == "small-1" else "OK"
    ends = await asyncio.gather(ask("a"), ask("b"), ask(model="big"), return_exceptions=True)
    held = [str(each).startswith(f"{paused} is paused (HTTP {status}: ") for each in ends]
    assert held == [True, True, status == 402]
    assert len(provider.asked("small-1")) == 1


async def test_a_403_pauses_only_if_a_trivial_prompt_gets_one_too(replayer, provider, booked):
    ask, provider.answer = replayer(), lambda _: error(403)
    for text in "q", "another":
        with pytest.raises(Held, match="may not use this model, even for a trivial prompt"):
            await ask(text)
    assert (await booked(), len(provider.requests)) == (0, 2)

    ask, provider.answer = replayer(), lambda body: error(403) if question(body) == "q" else "OK"
    assert [(await ask(failed_before=again)).certain for again in (False, True)] == [False, True]


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"run_cap": CHECK + WORST + 3 * USUAL}])
async def test_retry_after_holds_for_those_who_wait_for_a_slot_or_for_money(
    replayer, provider, limit
):
    arrivals = []

    def answer(_):
        arrivals.append(time.monotonic())
        return "OK" if arrivals[1:] else error(429, Retry_After_Ms=300)

    provider.answer, fake = answer, {"concurrency": limit.get("concurrency", 3)}
    ask = replayer(providers={"fake": fake}, run_cap=limit.get("run_cap"))
    await asyncio.gather(*map(ask, "abc"))
    # A least wait, which no slow machine can fail.
    assert [later - arrivals[0] >= 0.3 for later in arrivals[1:]] == [True] * 3


async def test_a_model_that_must_wait_does_not_hold_up_another(replayer, provider):
    ask = replayer()
    provider.answer = lambda body: error(429, Retry_After=60) if question(body) == "q" else "OK"
    waiting = asyncio.create_task(ask())
    await until(lambda: provider.requests)
    for text in "abc":
        await ask(text, model="big")
    assert len(provider.asked("small-1")) == 1
    waiting.cancel()
    await asyncio.wait([waiting])


async def test_an_endpoint_that_is_down_pauses_and_is_released(replayer, booked):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        with pytest.raises(Held, match="cannot connect"):
            await replayer(providers={"fake": {"base_url": url}})()
    assert await booked() == 0


async def test_a_rate_limit_is_retried_three_times(replayer, provider, booked):
    replies = iter([error(429, Retry_After=0)] * 3 + ["OK"] + [error(429, Retry_After=0)] * 4)
    ask, provider.answer = replayer(), lambda _: next(replies)
    await ask()
    with pytest.raises(Held, match="rate limited"):
        await ask("another")
    assert (await booked(), len(provider.requests)) == (USUAL, 8)


@pytest.mark.parametrize(
    ("reply", "outcome", "cost"),
    [
        (error(500), Failed("HTTP 500", certain=False), WORST),
        (Raw(None), Failed("disconnected", certain=False), WORST),
        (Raw(200, "{}"), Failed("the reply was not a chat completion", certain=False), WORST),
        (error(400), Failed("HTTP 400", certain=False), 0),
        (error(400, "context_length_exceeded"), Failed("context too long", certain=True), 0),
        (error(400, "content_filter"), Failed("filtered", certain=True), 0),
    ],
)
async def test_what_an_error_costs_and_that_it_is_not_cached(
    replayer, provider, booked, reply, outcome, cost
):
    ask, provider.answer = replayer(), lambda _: reply
    assert (await ask(), await booked()) == (outcome, cost)
    provider.answer = lambda _: "OK"
    assert (await ask()).message["content"] == "OK"


async def test_a_time_out_is_booked_at_its_reservation(replayer, provider, booked):
    done = threading.Event()
    provider.answer = lambda _: done.wait() and "late"
    outcome = await replayer(providers={"fake": {"timeout": "1s"}})()
    done.set()
    assert (outcome, await booked()) == (Failed("timed out", certain=False), WORST)


@pytest.mark.parametrize(
    ("reply", "failure", "cost"),
    [
        (completion("a", finish_reason="length"), "truncated", USUAL),
        (completion(None, finish_reason="content_filter"), "filtered", USUAL),
        (completion(None, refusal="No."), "refused", USUAL),
        (completion("a", usage=None), None, WORST),
        (completion("a", usage=(0, 0)), None, WORST),
    ],
)
async def test_what_an_answer_costs(replayer, provider, booked, reply, failure, cost):
    provider.answer = lambda _: reply
    assert ((await replayer()()).failure, await booked()) == (failure, cost)


async def test_a_second_fault_is_the_cases_only_if_a_trivial_prompt_works(replayer, provider):
    ask, provider.answer = replayer(), lambda body: error(500) if question(body) == "q" else "OK"
    assert await ask(failed_before=True) == Failed("HTTP 500", certain=True)
    provider.answer = lambda _: error(500)
    with pytest.raises(Held, match="even for a trivial prompt"):
        await ask(failed_before=True)


async def test_an_outage_does_not_run_through_the_budget(replayer, provider, booked):
    ask, provider.answer = replayer(), lambda _: error(503)
    for _ in range(5):
        await ask()
    with pytest.raises(Held, match="5 times in a row"):
        await ask()
    assert await booked() == 5 * WORST


@pytest.mark.parametrize(
    ("api", "model"),
    [
        ("gemini", "gemini-3-flash-preview"),
        ("vertex", "gemini-3-flash-preview"),
        ("bedrock", "us.amazon.nova-lite-v1:0"),
    ],
)
async def test_a_cloud_is_paid_once_at_its_listed_price(replayer, provider, booked, api, model):
    url = provider.root if api == "bedrock" else provider.url
    cloud = {"api": api, "base_url": url, "api_key_env": "KEY", "concurrency": 2}
    listed = {"small": {"model": model, "price": None}}
    first, again = [
        await replayer({"KEY": "k"}, models=listed, providers={"fake": cloud | {"stream": each}})()
        for each in (True, False)
    ]
    assert (again, len(provider.requests), len(provider.limit_checks)) == (first, 1, 1)
    assert await booked() == 2 * first.cost > 0
