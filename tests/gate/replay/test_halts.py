"""An endpoint that bills more than was reserved is not called again."""

import asyncio
import itertools
import threading

import pytest
from sqlalchemy import func, select

from spangate.commands import spend
from spangate_core.clock import DAY
from spangate_core.errors import SpangateError
from spangate_core.store import schema
from spangate_gate.holds import Held
from tests.gate.replay.asking import CHECK, FREE, USUAL, WORST
from tests.support.databases import ON_BOTH
from tests.support.provider import Stream, completion, question
from tests.support.spangate import PATIENCE

DEAR = 100 * 1000 + 5000 * 4000
TEN_TOKENS = {"small": {"params": {"max_tokens": 10}}}


def with_usage(**usage):
    reply = completion("a")
    reply.body["usage"] = usage
    return reply


def endless(field):
    return Stream(itertools.repeat({"choices": [{"delta": {field: "and so on " * 20}}]}))


@pytest.mark.parametrize(
    ("usage", "cost", "cause"),
    [((100, 5000), 20_100_000, "5000 output tokens"), ((10**5, 0), 10**8, "100000 input tokens")],
)
async def test_billing_beyond_the_request_halts_the_model_across_restarts(
    replayer, provider, clock, booked, usage, cost, cause
):
    provider.answer = lambda _: completion("a", usage=usage)
    await replayer()()
    clock.advance(DAY)
    with pytest.raises(Held, match=f"halted.*{cause}") as held:
        await replayer()("another")
    assert held.value.cause == "halt"
    assert (await booked(), len(provider.requests)) == (cost, 1)

    await replayer(providers={"fake": {"max_tokens_field": "max_completion_tokens"}})("another")
    assert provider.requests[-1]["max_completion_tokens"] == 4096


@pytest.mark.parametrize(
    ("reply", "tokens_seen"),
    [
        (completion("word " * 500, usage=None), 500),
        (with_usage(completion_tokens=9000), 9000),
        (endless("content"), 138),
        (endless("reasoning_content"), 138),
    ],
)
async def test_an_overrun_without_whole_usage_halts_and_is_booked_as_seen(
    replayer, provider, booked, reply, tokens_seen
):
    ask, provider.answer = replayer(models=TEN_TOKENS), lambda _: reply
    await ask()
    with pytest.raises(Held, match=r"halted.*max_tokens=10.*max_tokens_field"):
        await ask("another")
    assert await booked() >= 1024 * 1000 + tokens_seen * 4000


async def test_those_in_line_are_halted_too(replayer, provider):
    ask, provider.answer = replayer(), lambda _: completion("a", usage=(100, 5000))
    await asyncio.gather(*map(ask, "abcd"), return_exceptions=True)
    assert len(provider.requests) == 1


async def reserve_ahead(replayer, provider, store):
    """Return 40 calls under way, once 16 are in flight and 8 more hold a reservation."""
    ask = replayer(providers={"fake": {"concurrency": 16}})
    asking = asyncio.gather(*(ask(f"q{n}") for n in range(40)), return_exceptions=True)
    reserved = select(func.count()).select_from(schema.reservations)
    while (await store.read(lambda db: db.scalar(reserved)), len(provider.requests)) != (24, 16):
        assert not asking.done()
    return asking


async def test_those_that_reserved_ahead_are_halted_too(replayer, provider, store, booked):
    def answer(_):
        assert released.wait(PATIENCE)
        return completion("a", usage=(100, 5000))

    released, provider.answer = threading.Event(), answer
    asking = await reserve_ahead(replayer, provider, store)
    released.set()
    await asking
    assert (len(provider.requests), await booked()) == (16, CHECK + 16 * DEAR)


@ON_BOTH
async def test_those_that_reserved_ahead_in_another_process_are_halted_too(
    replayer, provider, store, booked
):
    def answer(body):
        if question(body) == "dear":
            return completion("a", usage=(100, 5000))
        assert released.wait(PATIENCE)
        return "a"

    released, provider.answer = threading.Event(), answer
    asking = await reserve_ahead(replayer, provider, store)
    await replayer()("dear")
    released.set()
    assert sum("is halted" in str(each) for each in await asking) == 24
    assert (len(provider.requests), await booked()) == (17, CHECK + 16 * USUAL + DEAR)


@pytest.mark.parametrize(("usd", "models"), [(0.5, {}), (0.001, FREE)])
async def test_a_reported_cost_is_booked_and_halts_above_the_reservation(
    replayer, provider, booked, usd, models
):
    ask = replayer(providers={"fake": {"api": "openrouter"}}, models=models)
    provider.answer = lambda _: with_usage(prompt_tokens=1, completion_tokens=1, cost=usd)
    await ask()
    with pytest.raises(Held, match=r"halted.*it charged .*Correct its price"):
        await ask("another")
    assert await booked() == usd * 1e9


async def test_a_free_model_and_an_answer_at_its_limit_are_not_halted(replayer, provider, booked):
    for models, usage in (FREE, (100, 5000)), ({}, (134 + 1024, 4096)):
        ask, provider.answer = replayer(models=models), lambda _, u=usage: completion("a", usage=u)
        for text in "ab" if models else "cd":
            await ask(text)
    assert await booked() == 2 * WORST


@ON_BOTH
async def test_resume_lifts_a_halt_in_a_running_daemon(world, provider, tmp_path, capsys):
    def command(run, *arguments, **options):
        return asyncio.to_thread(run, tmp_path / "spangate.yaml", *arguments, **options)

    await world.start()
    await world.traffic(10)
    provider.answer = lambda body: completion("yes", usage=(9, 5000 * ("small" in body["model"])))
    assert "`spangate resume small`" in (await world.tick()).hold
    assert (await world.next_run()).hold_cause == "halt"
    await command(spend.run, by=None, since=None, as_json=False)
    assert 'model "small" is halted' in capsys.readouterr().out
    assert len(world.asked()) == 1

    provider.answer = world.answer
    with pytest.raises(SpangateError, match=r'"smal" is not halted.*small'):
        await command(spend.resume, "smal")
    await command(spend.resume, "small")
    assert (await world.tick()).verdict == "meets_gate"
    assert not (await world.spending()).halts


async def test_spend_names_a_gates_own_budget_that_is_crossed(world, provider, tmp_path, capsys):
    await world.start(gate={"budget": {"total_usd": 1}}, budget={"total_usd": 100})
    await world.traffic(10)
    provider.answer = lambda body: completion("yes", usage=(0, 10**6 * ("small" in body["model"])))
    await world.tick()
    await asyncio.to_thread(
        spend.run, tmp_path / "spangate.yaml", by=None, since=None, as_json=False
    )
    said = " ".join(capsys.readouterr().out.split())
    assert 'total budget of $1.00 for gate "g" is crossed by $3.00: $4.00 is spent.' in said
    assert said.count("is crossed") == 1
