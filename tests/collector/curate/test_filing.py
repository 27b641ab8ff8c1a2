"""Collectors on PostgreSQL file different steps at once, and get the result of one."""

import asyncio
import contextlib
from collections import Counter

import pytest
from sqlalchemy import text
from sqlalchemy.util import await_only

from spangate_collector.curate import filing
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.forward.stored import StoredOutbox
from spangate_collector.pipeline import Pipeline
from spangate_core.errors import StoreError
from spangate_core.store import open_store
from spangate_core.store.engine import turns
from spangate_core.store.intake import fragments, spool
from tests.support.clock import START
from tests.support.telemetry import chat, details, logs, said, span, traces

pytestmark = pytest.mark.real
WAITING = text("SELECT count(*) FROM pg_locks WHERE NOT granted")


@pytest.fixture
def database(postgres_url):
    return {"store": postgres_url}


@pytest.fixture
async def collector(configure, store, clock):
    async with contextlib.AsyncExitStack() as stack:

        async def start(**sections):
            own = await stack.enter_async_context(open_store(configure()))
            return Pipeline(configure(**sections), own, clock, sorts=False)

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
    """Hold a collector once it has prepared its step, or has ``written`` its calls too."""

    @contextlib.asynccontextmanager
    async def stall(*, dies=False, written=False):
        place = (fragments, "lock_unchanged") if written else (turns, "share")
        reached, go_on, real = asyncio.Event(), asyncio.Event(), getattr(*place)

        def late(*arguments):
            if not reached.is_set():
                reached.set()
                await_only(go_on.wait())
                if dies:
                    raise StoreError("lost")
            return real(*arguments)

        monkeypatch.setattr(*place, late)
        working = asyncio.create_task((await collector()).catch_up())
        await reached.wait()
        try:
            async with asyncio.timeout(8):  # Before the server ends the stalled transaction.
                yield
        finally:
            go_on.set()
            with pytest.raises(StoreError) if dies else contextlib.nullcontext():
                await working

    return stall


@pytest.fixture
def queue(timeline, clock, monkeypatch):
    """Have spans fall due in their order, in steps of four, once their names are known."""

    async def queue(*spans):
        await timeline.curate(span(chat("Earlier", "Yes")))
        monkeypatch.setattr("spangate_collector.pipeline._TRACES_A_STEP", 4)
        for each in spans:
            await timeline.send(traces(each))
            clock.advance(0.01)
        await timeline.after(0)
        clock.advance(10)

    return queue


def others(name, count):
    return [span(chat(f"{name} {number}", "Fine")) for number in range(count)]


async def questions(timeline):
    return {each.call.request.messages[-1]["content"] for each in await timeline.filed()}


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
    async with stalled(dies=dies):
        other = asyncio.create_task((await collector()).catch_up())
        while not await store.read(lambda connection: connection.scalar(WAITING)):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert assembled == {first.trace_id.hex(): 1, second.trace_id.hex(): 1}
        assert await timeline.filed() == []
    await other
    assert [each.conversation for each in await timeline.filed()] == [first.trace_id.hex()] * 2
    assert assembled.total() == (3 if dies else 2)


async def test_a_step_is_filed_while_an_earlier_one_is_being_written(timeline, queue, stalled):
    await queue(*others("Slow", 4), *others("Quick", 4))
    async with stalled(written=True):
        assert await timeline.pipeline._file_next() == 4
        assert await questions(timeline) == {"Earlier", *(f"Quick {n}" for n in range(4))}
    assert await timeline.metric("calls_total") == {("support",): 9}


def in_one_conversation():
    return [span(chat(q, "A") | {"gen_ai.conversation.id": "c"}) for q in ("First", "Second")]


@pytest.mark.parametrize(
    "related",
    [
        lambda: turns_of("Ada", 2),
        in_one_conversation,
        lambda: [span(chat("Same", answer)) for answer in ("One", "Two")],
    ],
    ids=["the next turn", "the same conversation", "the same case"],
)
async def test_only_what_another_step_has_a_say_in_is_put_off(timeline, queue, stalled, related):
    first, second = related()
    await queue(first, *others("Slow", 3), second, *others("Quick", 3))
    async with stalled(written=True):
        assert await timeline.pipeline._file_next() == 3
        assert await questions(timeline) == {"Earlier", *(f"Quick {n}" for n in range(3))}
    ours = {first.trace_id.hex(), second.trace_id.hex()}
    one, other = (each for each in await timeline.filed() if each.call.trace_id in ours)
    assert one.conversation == other.conversation or one.case == other.case
    assert sum(case.occurrences for case in await timeline.cases()) == 9


async def test_a_trace_that_grows_while_it_is_written_loses_nothing(timeline, queue, stalled):
    first = span(chat("First", "A"))
    late = span(chat("Late", "B"))
    late.trace_id = first.trace_id
    await queue(first)
    async with stalled(written=True):
        await timeline.send(traces(late))
        assert await timeline.pipeline._take_next(2**31)
    await timeline.after(10)
    assert await questions(timeline) == {"Earlier", "First", "Late"}
    assert await timeline.metric("calls_total") == {("support",): 3}


async def test_a_step_with_too_many_claims_is_filed_alone(timeline, queue, monkeypatch):
    await queue(*others("Many", 4))
    monkeypatch.setattr(turns, "_MOST_CLAIMS", 2)
    assert await timeline.after(0) == 4


async def test_collectors_keep_the_limit_on_names(timeline, clock, collector, monkeypatch):
    monkeypatch.setattr("spangate_collector.pipeline._TRACES_A_STEP", 1)
    tasks = [span(chat(f"Q{n}", "A") | {"spangate.task": f"t{n}"}) for n in range(8)]
    await timeline.send(traces(*tasks))
    await timeline.after(0)
    clock.advance(10)
    collectors = [await collector(limits={"tasks": 2}) for _ in range(4)]
    await asyncio.gather(*(each.catch_up() for each in collectors))
    assert sorted((await timeline.metric("calls_total")).values()) == [1, 1, 6]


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


@pytest.mark.parametrize("most_put_off", [0, 1])
async def test_four_collectors_keep_conversations_and_counts_exact(
    timeline, store, clock, collector, monkeypatch, most_put_off
):
    monkeypatch.setattr("spangate_collector.curate.claims._MOST_PUT_OFF", most_put_off)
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
    assert await timeline.waiting() == await store.read(spool.size) == 0


async def test_requests_that_collectors_take_at_once_are_all_spooled(configure, store, clock):
    async with open_store(configure()) as other:
        pushes = (
            StoredOutbox(each, clock).push(configure(), "traces", *[b"part"] * 5)
            for each in [store, other] * 10
        )
        assert all(await asyncio.gather(*pushes))
    assert len(await store.read(spool.oldest, 10**6, 10**6)) == 100
    assert await store.read(spool.size) == 400
