"""The cap, as the provider would bill it."""

import asyncio
import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from sqlalchemy import func, select

from spangate_core.clock import DAY
from spangate_core.errors import StoreError
from spangate_core.store import open_store, schema
from spangate_core.store.spend import ledger
from spangate_gate.holds import Held
from tests.gate.replay.asking import CHECK, FREE, USUAL, WORST, until
from tests.support.databases import ON_BOTH
from tests.support.provider import Raw, completion, error, question
from tests.support.spangate import PATIENCE

pytestmark = pytest.mark.usefixtures("no_runaway")
SHORT = {"small": {"params": {"max_tokens": 200}}}


def tally(billed):
    return sum(1000 * read + 4000 * written for *_, read, written in billed)


def reservations_by_process(connection):
    column = schema.reservations.c
    query = select(func.count()).where(column.model == "small").group_by(column.holder)
    return connection.scalars(query).all()


@ON_BOTH
@pytest.mark.parametrize(("concurrency", "ahead", "calls"), [(4, 0, 150), (16, 8, 350)])
async def test_eight_processes_cannot_cross_a_cap(
    settings, store, provider, booked, tmp_path, concurrency, ahead, calls
):
    cap, numbers, bills = calls * 2_000_000, itertools.count(1), []
    faults = {7: "no usage", 11: "429", 13: "503", 17: "dropped"}
    killed, lock, started, over = set(), threading.Lock(), threading.Event(), threading.Event()

    def kind_of(process):
        number = next(numbers)
        if number > calls / 6 * (len(killed) + 1) and len(killed) < 3 and process not in killed:
            killed.add(process)
            os.kill(process, signal.SIGKILL)
            return "killed"
        return next((kind for step, kind in faults.items() if number % step == 0), "answered")

    def answer(body):
        started.wait(PATIENCE)
        process, own = map(int, question(body).split())
        with lock:
            kind = "late" if body["model"] == "late" else kind_of(process)
        if kind == "429":
            return error(429, Retry_After=0)
        # Close to the worst case, so that one call too many shows. The fake bills what it has
        # begun, whether or not the answer arrives.
        usage = 1150, body["max_tokens"] - (own % 20 if kind == "answered" else 0)
        bills.append((kind, *usage))
        if kind == "late":
            over.wait(PATIENCE)
        failures = {"503": error(503, Retry_After=0), "dropped": Raw(None)}
        return failures.get(kind) or completion("a", usage=None if kind == "no usage" else usage)

    provider.answer = answer
    # Only late calls time out. If the others could, a process might spend the budget and end while
    # the fake lags, before the call that was to kill it is read.
    providers = {
        "fake": {"concurrency": concurrency, "timeout": f"{PATIENCE}s"},
        "slow": {"base_url": provider.url, "timeout": "1s", "concurrency": 8},
    }
    late = {"provider": "slow", "model": "late", "price": {"input": 1, "output": 4}}
    models = SHORT | {"late": late | SHORT["small"]}
    settings(budget={"total_usd": cap / 1e9}, providers=providers, models=models)
    command = sys.executable, "-m", "tests.gate.replay.racers", tmp_path / "spangate.yaml"
    race = await asyncio.create_subprocess_exec(
        *command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        async with asyncio.timeout(PATIENCE):
            # Nothing is answered until each process has reserved all that it may.
            while await store.read(reservations_by_process) != [concurrency + ahead] * 8:
                assert race.returncode is None
                await asyncio.sleep(0.02)
            started.set()
            exits, _ = await race.communicate()
    finally:
        started.set()
        over.set()
        if race.returncode is None:
            os.killpg(race.pid, signal.SIGKILL)
    assert Counter(map(int, exits.split())) == {0: 5, -signal.SIGKILL: 3}
    assert {kind for kind, *_ in bills} == {"answered", "killed", "late", *faults.values()} - {
        "429"
    }
    assert len(provider.limit_checks) == 2
    assert tally(bills) + 2 * CHECK <= await booked() <= cap
    assert await booked() > 0.9 * cap


@pytest.mark.parametrize(
    ("budget", "hold"),
    [(None, "no budget is set"), ({"daily_usd": 0}, "all of"), ({"daily_usd": 0.01}, "all of")],
)
async def test_without_a_budget_for_one_call_only_a_free_model_is_asked(
    replayer, provider, booked, budget, hold
):
    with pytest.raises(Held, match=hold):
        await replayer(budget=budget)()
    assert not provider.requests
    provider.answer = lambda _: completion("a", usage=None)
    assert ((await replayer(budget=budget, models=FREE)()).cost, await booked()) == (0, 0)


@pytest.mark.parametrize(
    ("window", "resumes"), [("daily", [1, 1]), ("monthly", [0, 1]), ("total", [0, 0])]
)
async def test_a_spent_window_resumes(replayer, provider, clock, window, resumes):
    ask = replayer(budget={f"{window}_usd": WORST / 1e9})
    await ask("a")
    with pytest.raises(Held, match=f"the {window} budget .* is spent"):
        await ask("b")
    for text, days, calls in zip("cd", (1, 26), resumes, strict=True):
        provider.requests.clear()
        clock.advance(days * DAY)
        with contextlib.suppress(Held):
            await ask(text)
        assert len(provider.requests) == calls


@ON_BOTH
@pytest.mark.parametrize("faults", [False, True])
async def test_the_cap_holds_under_concurrent_calls_from_two_processes(
    replayer, settings, provider, booked, faults
):
    def answer(body):
        number = int(question(body))
        if faults and number % 7 == 0:
            return error(500) if number % 2 else completion("a", usage=None)
        return completion("a", usage=(500, body["max_tokens"] - number % 50))

    provider.answer, cap = answer, 50_000_000
    changes = {
        "budget": {"daily_usd": cap / 1e9},
        "providers": {"fake": {"concurrency": 16}},
        "models": SHORT,
    }
    async with open_store(settings()) as second:
        asks = replayer(**changes), replayer(on=second, **changes)
        calls = (asks[number % 2](str(number)) for number in range(100))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(each) for each in outcomes if isinstance(each, Exception)} == {Held}
    billed = tally(provider.billed)
    assert billed <= await booked() <= cap
    assert await booked() > 0.9 * cap
    assert faults or billed == await booked()


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"run_cap": 10_000_000}, r"the --cap of \$0.0100 is spent"),
        ({"gates": {"g": {"budget": {"total_usd": 0.01}}}}, "gate's total .* gates.g.budget.total"),
        ({"budget": {"monthly_usd": 0.01}}, "monthly budget .* resumes next month"),
    ],
)
async def test_reservations_do_not_strand_a_cap(replayer, provider, booked, limit, reason):
    """The sixteen reservations of the calls that may be in flight come to twice the cap."""
    few = {"small": {"params": {"max_tokens": 10}, "price": {"input": 0.8, "output": 12}}}
    provider.answer = provider.answer_limit_check = lambda _: completion("a", usage=(350, 10))
    ask = replayer(providers={"fake": {"concurrency": 16}}, models=few, **limit)
    ends = await asyncio.gather(*(ask(str(n)) for n in range(40)), return_exceptions=True)
    assert 9_000_000 <= await booked() == 400_000 * (1 + len(provider.requests)) <= 10_000_000
    with pytest.raises(Held, match=reason):
        raise next(each for each in ends if isinstance(each, Exception))


async def test_a_runs_cap_counts_unknown_costs_and_no_other_run(replayer, provider):
    provider.answer = lambda _: completion("a", usage=None)
    for texts, check in ("abc", CHECK), ("def", 0):
        ask = replayer(run_cap=3 * WORST - 1, providers={"fake": {"concurrency": 3}})
        await asyncio.gather(*map(ask, texts), return_exceptions=True)
        assert ask.replayer.cap.spent == 2 * WORST + check
    assert len(provider.requests) == 4


async def test_a_gates_budget_binds_that_gate_and_lifts_no_other(replayer, booked):
    ask = replayer(gates={"g": {"budget": {"daily_usd": WORST / 1e9}}})
    await ask("a", gate="other")
    await ask("b")
    with pytest.raises(Held, match="the gate's daily budget"):
        await ask("c")
    await ask("c", gate="other")
    with pytest.raises(Held, match="no budget is set"):
        await replayer(budget=None, gates={"g": {"budget": {"daily_usd": 5}}})("d")
    assert await booked() == 3 * USUAL


@pytest.mark.parametrize("moment", ["reserving", "waiting", "in flight"])
async def test_cancelling_leaves_no_reservation_and_books_what_was_sent(
    replayer, provider, booked, refusals, monkeypatch, moment
):
    go, reserve = threading.Event(), ledger.reserve
    provider.answer = lambda _: go.wait(PATIENCE) and "OK"
    ask = replayer(budget={"daily_usd": 1.5 * WORST / 1e9}, providers={"fake": {"concurrency": 2}})
    provider.answer, blocking = lambda _: "OK", provider.answer
    await ask("after the check of the limit")
    provider.answer, provider.requests = blocking, []
    calls = [asyncio.create_task(ask(text)) for text in ("ab" if moment == "waiting" else "a")]
    if moment == "reserving":
        monkeypatch.setattr(
            ledger, "reserve", lambda *a, **k: (calls[0].cancel(), reserve(*a, **k))[1]
        )
    else:
        await until(lambda: provider.requests and len(refusals) >= len(calls) - 1)
        for call in calls:
            call.cancel()
    await asyncio.wait(calls)
    await ask.replayer.cap.close()
    go.set()
    sent = int(moment != "reserving")
    assert (await booked(), len(provider.requests)) == (CHECK + USUAL + sent * WORST, sent)


async def test_an_answer_that_came_while_the_store_was_down_is_not_lost(
    replayer, store, provider, booked, monkeypatch
):
    async def down(*_):
        raise StoreError("down")

    ask, provider.answer = replayer(), lambda _: monkeypatch.setattr(store, "commit", down) or "OK"
    with pytest.raises(StoreError):
        await ask()
    monkeypatch.delattr(store, "commit")
    assert (await ask()).message["content"] == "OK"
    assert (len(provider.requests), await booked()) == (1, USUAL)
