"""What must hold when a config has many gates, and a task has more calls than a run reads."""

import asyncio
import contextlib
import threading

import pytest
from sqlalchemy import Engine, event

from spangate_core.clock import HOUR
from spangate_core.store import Lane
from spangate_core.store.gates import drawable, gates
from spangate_gate.gates import run_traffic, turns
from spangate_gate.gates.budget_shares import share_of
from spangate_gate.gates.declaration import declarations_of
from spangate_gate.gates.status import gate_statuses
from spangate_gate.metrics.series import gate_metrics
from tests.gate.replay.asking import until
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.spangate import eventually

UNDECIDED = {"margin": 0.01}


def many(count, provider="fake", **terms):
    """Sections for more gates like g, each with a candidate of its own."""
    names = [f"{provider}-{n}" for n in range(count)]
    model = {"provider": provider, "price": {"input": 1, "output": 4}}
    gate = {"task": "support", "reference": "big", "margin": 0.5} | terms
    return {
        "models": {name: model | {"model": name} for name in names},
        "gates": {name: gate | {"candidate": name} for name in names},
    }


@contextlib.contextmanager
def statements():
    seen = []

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        event.remove(Engine, "before_cursor_execute", note)


@contextlib.asynccontextmanager
async def running(world):
    task = asyncio.create_task(world.daemon.run())
    try:
        yield
    finally:
        world.stop.set()
        await task


@pytest.fixture
def reads(monkeypatch):
    """How many calls each reading of the traffic returned."""
    sizes, read = [], drawable.recent_calls

    def counted(*arguments):
        sizes.append(len(found := read(*arguments)))
        return found

    monkeypatch.setattr(drawable, "recent_calls", counted)
    return sizes


@ON_BOTH
async def test_more_gates_take_no_more_queries_and_show_the_same(world, store, clock):
    await world.traffic(8)
    world.wrong, counts = {"fake-1"}, []
    for count in 2, 5:
        await world.start(**many(count))
        await world.tick()
        with statements() as seen:
            await store.read(gate_metrics, world.config, clock())
            await store.read(share_of, world.config, "g", clock())
            await world.daemon.renew()
        counts.append(len(seen))
    assert counts[0] == counts[1]

    together = await store.read(gate_statuses, declarations_of(world.config).values(), clock())
    assert together == {name: await world.status(name) for name in world.config.gates}
    assert {each.verdict for each in together.values()} == {"meets_gate", "insufficient_data"}


async def test_a_scrape_keeps_nothing_for_the_next(world, scrape):
    await world.start()
    await world.traffic(8)
    assert (await scrape())["gate_pairs g"] == 0
    await world.tick()
    assert (await scrape())["gate_pairs g"] == 8


async def test_gates_that_are_due_together_read_the_traffic_once(world, reads, monkeypatch):
    await world.start(**many(5, **UNDECIDED))
    await world.traffic(2)
    await world.tick()
    await world.traffic(1)
    get = gates.get

    def one_is_late(connection, name):
        eventually(lambda: name != "fake-4" or len(reads) > 1)
        return get(connection, name)

    monkeypatch.setattr(gates, "get", one_is_late)
    await world.next_run()
    assert reads == [2, 3]
    assert (await world.status("fake-4")).pairs == 3


async def test_an_idle_daemon_asks_only_for_requests_and_answers_them(world, store, monkeypatch):
    monkeypatch.setattr("spangate_gate.gates.daemon._POLL_SECONDS", 0.01)
    await world.start(**many(5))
    await world.tick()
    await world.tick()
    async with running(world):
        with statements() as seen:
            await until(lambda: sum("FROM gates" in each for each in seen) > 10)
        assert len({each for each in seen if "leases" not in each}) == 1

        await world.traffic(1)
        await store.commit(Lane.GATES, gates.request_run, "g")
        await until(lambda: world.asked())


async def test_a_slow_provider_holds_up_only_its_own_gates(world, provider, store):
    freed = threading.Event()
    provider.answer = lambda body: ("slow" not in body["model"] or freed.wait(60)) and "yes"
    slow = {"slow": {"base_url": provider.url, "concurrency": 64}}
    sections = many(turns.RUNS_AT_ONCE + 2, "slow", reference="recorded")
    sections["gates"]["z"] = {"task": "support", "candidate": "big", "reference": "small"}
    await world.start(providers=slow, **sections)
    await world.traffic(1)

    def waiting():
        return {body["model"] for body in provider.requests if "slow" in body["model"]}

    async with running(world):
        try:
            await until(lambda: len(waiting()) == turns.RUNS_AT_ONCE)
            while not (await store.read(gates.get, "z")).last_run_at:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        finally:
            world.stop.set()
            freed.set()
    # Those in the queue never began, not even on the way out.
    assert (len(waiting()), (await world.status("z")).pairs) == (turns.RUNS_AT_ONCE, 1)


async def test_a_long_run_gives_way_and_then_finishes(world, provider, monkeypatch):
    monkeypatch.setattr(turns, "RUNS_AT_ONCE", 1)
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    await world.start(gate=UNDECIDED, **many(1, **UNDECIDED))
    await world.traffic(3)
    await world.tick()
    asked = [body["model"] for body in provider.requests if body["model"] != "big-1"]
    assert (asked, set(asked)) == (asked[:2] * 3, {"small-1", "fake-0"})


@ON_BOTH
async def test_a_test_that_uses_up_its_sample_goes_on_to_a_larger_one(world, reads, monkeypatch):
    monkeypatch.setattr(run_traffic, "USUAL_CALLS", 5)
    await world.start(gate=UNDECIDED | {"pairs_per_run": 4})
    asked = await world.traffic(12)
    assert [(await world.next_run()).pairs for _ in range(3)] == [4, 8, 12]
    assert (reads[:3], sorted(world.asked())) == ([6, 6, 12], sorted(asked))


@ON_BOTH
async def test_a_watch_finds_the_new_calls_that_a_sample_would_miss(world, clock, monkeypatch):
    monkeypatch.setattr(run_traffic, "USUAL_CALLS", 10)
    await world.start(gate={"pairs_per_run": 8})
    await world.traffic(100)
    assert (await world.tick(after=1)).verdict == "meets_gate"
    for _ in range(4):
        clock.advance(HOUR)
        before, new = len(world.asked()), await world.traffic(5)
        await world.tick()
        assert set(world.asked()[before:]) == new
