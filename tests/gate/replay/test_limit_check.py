"""Whatever an endpoint does with the output limit, at most one call crosses a cap."""

import asyncio
import contextlib
import threading
import time

import pytest

from spangate_core.store import Lane, open_store
from spangate_core.store.spend import halts
from spangate_gate.holds import Held
from tests.gate.replay.asking import CHECK, FREE, USUAL, until
from tests.support.databases import ON_BOTH
from tests.support.provider import completion, error, obeying
from tests.support.spangate import PATIENCE

EIGHT = {"fake": {"concurrency": 8}}
#: An answer of 90,000 tokens costs $0.90.
DEAR = {"small": {"price": {"input": 0, "output": 10}}}


def runaway(_):
    time.sleep(0.05)  # Time for others to start, if they may.
    return completion("a", usage=(100, 90_000))


def wave(*asks, size=16):
    calls = (asks[number % len(asks)](f"q{number}") for number in range(size))
    return asyncio.gather(*calls, return_exceptions=True)


async def test_an_endpoint_that_ignores_the_limit_gets_only_the_small_call(
    replayer, provider, store, booked
):
    provider.answer = provider.answer_limit_check = runaway
    ask = replayer(providers=EIGHT, models=DEAR, budget={"daily_usd": 2})
    assert all("is halted" in str(each) for each in await wave(ask))
    assert [each["max_tokens"] for each in provider.limit_checks] == [256]
    assert (provider.requests, await booked()) == ([], 900_000_000)

    provider.answer, provider.answer_limit_check = lambda _: "OK", obeying
    await store.commit(Lane.GATES, halts.lift, "small")
    await ask()
    assert (len(provider.limit_checks), len(provider.requests)) == (2, 1)


@ON_BOTH
@pytest.mark.parametrize(
    "cap",
    [
        {"budget": {"daily_usd": 2}},
        {"gates": {"g": {"budget": {"total_usd": 2}}}},
        {"run_cap": 2 * 10**9},
    ],
)
async def test_one_that_obeys_at_first_crosses_the_cap_by_one_call_at_most(
    replayer, settings, provider, booked, cap
):
    changes = {"providers": EIGHT, "models": DEAR} | cap
    async with open_store(settings()) as second:
        asks = [
            replayer(**changes),
            *([] if "run_cap" in cap else [replayer(on=second, **changes)]),
        ]
        await asks[0]("obeyed")
        provider.answer = runaway
        ends = await wave(*asks)
    spent = sum(10_000 * written for *_, written in provider.billed)
    assert 900_000_000 < await booked() == spent < 2_900_000_000
    assert "is halted" in str(ends[-1])


@ON_BOTH
async def test_the_check_is_paid_for_once_and_then_calls_run_side_by_side(
    replayer, settings, provider, booked
):
    go = threading.Event()
    provider.answer = lambda _: go.wait(PATIENCE) and "OK"
    async with open_store(settings()) as second:
        asking = wave(replayer(providers=EIGHT), replayer(on=second, providers=EIGHT))
        await until(lambda: len(provider.requests) == 16)
        go.set()
        await asking
    await replayer(providers=EIGHT)("in a later run")
    assert (len(provider.limit_checks), await booked()) == (1, CHECK + 17 * USUAL)


async def test_without_the_check_processes_take_turns(replayer, settings, provider):
    provider.answer = runaway
    async with open_store(settings()) as second:
        await wave(replayer(), replayer(on=second), size=2)
    assert (provider.limit_checks, len(provider.requests)) == ([], 1)


@pytest.mark.parametrize(
    "changes", [{"models": FREE}, {"budget": {"daily_usd": 0.01}}, {"run_cap": 10**7}]
)
async def test_no_check_is_made_where_nothing_else_would_be_paid_for(replayer, provider, changes):
    with contextlib.suppress(Held):
        await replayer(providers=EIGHT, **changes)()
    assert not provider.limit_checks


async def test_the_check_keeps_the_models_params_but_not_its_limit(replayer, provider):
    params = {
        "max_tokens": 9000,
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "top_k": 3,
    }
    own = {"small": {"params": params, "system_prompt": "Be brief."}}
    await replayer(providers={"fake": {"api": "anthropic", "concurrency": 2}}, models=own)()
    [sent] = provider.limit_checks
    assert (sent["max_tokens"], sent["top_k"], sent.keys() & {"thinking", "system"}) == (
        256,
        3,
        set(),
    )


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_server_that_refuses_the_check_still_comes_to_run_side_by_side(
    replayer, provider, status
):
    ask, provider.answer_limit_check = replayer(providers=EIGHT), lambda _: error(status)
    for text in "abc":
        await ask(text)
    go = threading.Event()
    provider.answer = lambda _: go.wait(PATIENCE) and "OK"
    asking = wave(replayer(providers=EIGHT), size=8)
    await until(lambda: len(provider.requests) == 3 + 8)
    go.set()
    await asking
    assert len(provider.limit_checks) == 3
