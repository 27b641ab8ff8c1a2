"""Collectors on PostgreSQL prepare different steps at once, and get the result of one."""

import asyncio
import contextlib
from collections import Counter

import pytest
from sqlalchemy import text
from sqlalchemy.util import await_only

from spangate_collector.curate import filing
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.pipeline import Pipeline
from spangate_core.errors import StoreError
from spangate_core.store import open_store
from spangate_core.store.engine import turns
from tests.support.clock import START
from tests.support.telemetry import chat, details, logs, said, span, traces

pytestmark = pytest.mark.real
WAITING = text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")


@pytest.fixture
def database(postgres_url):
    return {"store": postgres_url}


@pytest.fixture
async def collector(configure, store, clock):
    async with contextlib.AsyncExitStack() as stack:

        async def start():
            own = await stack.enter_async_context(open_store(configure()))
            return Pipeline(configure(), own, clock, sorts=False)

        yield start


@pytest.fixture
def assembled(monkeypatch):
    """How often each trace was assembled."""
    seen, assemble = Counter(), filing.assemble

    def counting(pieces, *rest, **options):
        seen[pieces[0].trace_id] += 1
        return assemble(pieces, *rest, **options)

    monkeypatch.setattr(filing, "assemble", counting)
    return seen


@pytest.fixture
def stalled(collector, monkeypatch):
    """Hold a collector between preparing its step and asking for the lock."""

    @contextlib.asynccontextmanager
    async def stall(*, dies=False):
        reached, go_on, take_turn = asyncio.Event(), asyncio.Event(), turns.take_turn

        def late(*arguments):
            if not reached.is_set():
                reached.set()
                await_only(go_on.wait())
                if dies:
                    raise StoreError("lost")
            take_turn(*arguments)

        monkeypatch.setattr(turns, "take_turn", late)
        working = asyncio.create_task((await collector()).catch_up())
        await reached.wait()
        try:
            yield
        finally:
            go_on.set()
            with pytest.raises(StoreError) if dies else contextlib.nullcontext():
                await working

    return stall


def turns_of(name, count):
    """A chat without an id: each turn finds its conversation only by the one before."""
    history, found = [], []
    for number in range(count):
        history = [*history, said("user", f"{name} asks {number}")]
        found.append(span(chat(history, f"{name} hears {number}"), at=START + number))
        history = [*history, said("assistant", f"{name} hears {number}")]
    return found


@pytest.mark.parametrize("dies", [False, True])
async def test_a_later_turn_is_prepared_meanwhile_and_filed_after(
    timeline, store, clock, collector, stalled, assembled, monkeypatch, dies
):
    monkeypatch.setattr("spangate_collector.pipeline._TRACES_A_STEP", 1)
    first, second = turns_of("Ada", 2)
    await timeline.send(traces(second, first))
    await timeline.after(0)
    clock.advance(10)
    async with stalled(dies=dies), asyncio.timeout(60):
        other = asyncio.create_task((await collector()).catch_up())
        while not await store.read(lambda connection: connection.scalar(WAITING)):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert assembled == {first.trace_id.hex(): 1, second.trace_id.hex(): 1}
        assert await timeline.filed() == []
    await other
    assert [each.conversation for each in await timeline.filed()] == [first.trace_id.hex()] * 2
    assert assembled.total() == (4 if dies else 2)


async def test_content_that_arrives_meanwhile_is_joined(timeline, clock, stalled):
    bare = span(chat())
    await timeline.send(traces(bare))
    await timeline.after(0)
    clock.advance(10)
    async with stalled():
        await timeline.send(logs(details(bare, chat("Hi", "Hello", structured=True))))
        assert await timeline.pipeline._take_next(2**31)
    await timeline.after(10)
    assert await timeline.answers() == {"Hi": ("Hello", "observed_output")}
    assert await timeline.metric("calls_total") == {("support",): 1}


@pytest.mark.parametrize("taken", [False, True])
async def test_what_is_forgotten_meanwhile_stays_so(timeline, store, clock, stalled, taken):
    await timeline.send(traces(span(chat("kept", "a")), span(chat("I am Zoë Adler", "a"))))
    if taken:
        await timeline.after(0)
    clock.advance(10)
    async with stalled():
        await Erasure(Forgettable(["Zoë Adler"], is_conversation=False), store, clock).run()
    await timeline.after(0)
    assert list(await timeline.answers()) == ["kept"]


async def test_four_collectors_keep_conversations_and_counts_exact(
    timeline, clock, collector, monkeypatch
):
    monkeypatch.setattr("spangate_collector.pipeline._TRACES_A_STEP", 3)
    monkeypatch.setattr("spangate_collector.pipeline._BYTES_A_STEP", 4000)
    chats = [turns_of(name, 8) for name in ("Ada", "Bo", "Cy", "Di")]
    for turn in zip(*chats, strict=True):
        request = traces(*turn, span(chat("Common", "Fine")))
        await timeline.send(request, request)
        clock.advance(1)
    clock.advance(600)
    collectors = [await collector() for _ in range(4)]
    new = await asyncio.gather(*(each.catch_up() for each in collectors))
    assert sum(new) == 40
    found = {each.call.trace_id: each.conversation for each in await timeline.filed()}
    for own in chats:
        assert {found[each.trace_id.hex()] for each in own} == {own[0].trace_id.hex()}
    assert sorted(case.occurrences for case in await timeline.cases()) == [1] * 32 + [8]
    assert await timeline.metric("calls_total") == {("support",): 40}
    assert await timeline.waiting() == 0
