"""The way from the spool to the store: nothing is lost, counted twice or left behind."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select, update

from spangate_collector.metrics import curation_metrics
from spangate_collector.pipeline import Pipeline
from spangate_core.errors import StoreError
from spangate_core.store import Lane, open_store, schema
from spangate_core.store.cases import calls
from spangate_core.store.engine import tallies
from spangate_core.store.intake import spool
from tests.support.clock import START
from tests.support.feedback import result, score
from tests.support.telemetry import chat, details, logs, said, span, traces


def conversation():
    """Four calls in two traces, in every way that a call can be spread over items."""
    root = span({"spangate.task": "help", "spangate.expected": "Goodbye"}, seconds=9)
    first = span(chat(), parent=root)
    history = [said("user", "Hi"), said("assistant", "Hello"), said("user", "Bye")]
    outer = span(chat(history, "Bye"), parent=root, at=START + 2)
    inner = span(
        chat(history, "Bye") | {"gen_ai.usage.input_tokens": 7}, parent=outer, at=START + 2
    )
    other = span({"session.id": "s-1"})
    failed = span(chat("Hi"), parent=other, status={"code": 2})
    again = span(chat("Other", "Fine"), parent=other, at=START + 1)
    event = details(first, chat("Hi", "Hello", structured=True))
    return [root, first, event, outer, inner, other, failed, again]


def requests_of(items):
    spans = [item for item in items if hasattr(item, "parent_span_id")]
    return [traces(*spans), logs(*(item for item in items if item not in spans))]


async def test_resending_changes_nothing(timeline, store):
    requests = requests_of(conversation())
    await timeline.send(*requests, *requests)
    assert await timeline.after(10) == 4

    async def state():
        return await timeline.filed(), await timeline.cases(), await store.read(curation_metrics)

    before = await state()
    for request in requests * 2:
        await timeline.send(request)
        assert await timeline.after(300) + await timeline.after(200) == 0
    await timeline.after(600)
    assert await state() == before
    assert await timeline.waiting() == 0


async def test_order_and_batching_within_settle_do_not_change_the_result(timeline, store):
    def erase(connection):
        for table in (schema.calls, schema.cases, schema.conversations, schema.threads):
            connection.execute(table.delete())

    async def outcome(batches):
        await store.commit(Lane.CURATION, erase)
        for batch in batches:
            await timeline.send(*requests_of(batch))
            await timeline.after(9 / len(batches))
        await timeline.after(600)
        return {each.call.span_id: each for each in await timeline.filed()}

    items, loop = conversation(), asyncio.get_running_loop()
    want = await outcome([items])
    assert len(want) == 4

    @settings(derandomize=True, database=None, deadline=None, max_examples=20)
    @given(st.permutations(items), st.lists(st.sampled_from(items), max_size=2), st.integers(2, 5))
    def check(order, resent, size):
        sent = order + resent
        batches = [sent[start : start + size] for start in range(0, len(sent), size)]
        assert asyncio.run_coroutine_threadsafe(outcome(batches), loop).result() == want

    await asyncio.to_thread(check)


async def test_a_backlog_does_not_use_up_a_calls_time(timeline, clock, monkeypatch):
    monkeypatch.setattr("spangate_collector.pipeline._BYTES_A_STEP", 1)
    root = span({"spangate.task": "route"})
    await timeline.send(traces(span(chat("Hi", "Hello"), parent=root)))
    clock.advance(60)
    await timeline.send(traces(root))
    assert await timeline.after(3600) == 1
    assert await timeline.metric("calls_total") == {("route",): 1}


async def test_force_waits_for_nothing(timeline, store, clock):
    idle_at = select(schema.conversations.c.idle_at)
    await timeline.curate(span(chat("Hi", "Hello")))
    assert await store.read(lambda connection: connection.scalar(idle_at)) == clock() + 600
    await timeline.send(traces(span(chat("Bye", "Bye"), parent=span())))
    assert await timeline.pipeline.catch_up(force=True) == 1
    assert await store.read(lambda connection: connection.scalars(idle_at).all()) == [clock()] * 2
    assert await timeline.after(600) == await timeline.waiting() == 0


async def test_poison_is_set_aside_and_blocks_nothing(timeline, store, clock):
    def spoil(connection):
        connection.execute(update(schema.fragments).values(body=b"spoilt"))

    await timeline.send(traces(span(chat("Lost", "Call"))))
    await timeline.after(0)
    await store.commit(Lane.CURATION, spoil)
    await timeline.send(traces(span(chat("Before", "Fine"))))
    await store.commit(Lane.SPOOL, spool.push, [("traces", b"poison")], 2**30, clock())
    assert len(await timeline.curate(span(chat("After", "Fine")))) == 2

    query = select(*schema.set_aside.c["stage", "cause", "content"]).order_by("stage")
    assert await store.read(lambda connection: connection.execute(query).all()) == [
        ("assembly", "ZstdError", b"spoilt"),
        ("traces", "ZstdError", b"poison"),
    ]
    assert await timeline.metric("set_aside_total") == {("assembly",): 1, ("traces",): 1}
    assert await timeline.after(600) == await timeline.waiting() == 0
    assert await store.read(spool.size) == 0


@pytest.mark.parametrize(
    "broken",
    [
        "spangate_collector.dialects.is_call",
        "spangate_collector.dialects.read_call",
        "spangate_collector.feedback.attach._meant",
    ],
)
async def test_what_was_set_aside_comes_through_once_the_fault_is_mended(
    timeline, store, configure, clock, monkeypatch, broken
):
    async def restart():
        pipeline = Pipeline(configure(), store, clock)
        for _ in range(2):
            await pipeline.catch_up()
            clock.advance(600)
        found = await store.read(tallies.read_all)
        return tallies.still_aside(found), sum(found[tallies.Tally.SET_ASIDE].values())

    root = span({"session.id": "s-1"})
    call = span(chat(), parent=root)
    content = details(call, chat("Hi", "Hello", structured=True))
    with monkeypatch.context() as patch:
        patch.setattr(broken, lambda *_: 1 / 0)
        await timeline.send(traces(root, call))
        await timeline.send(logs(content, result(call, score("r", 0, expected="Hey"))))
        await timeline.after(600)
        count, _ = await restart()
        assert count > 0
        assert await restart() == (count, count)
    assert await restart() == (0, count)
    [filed] = await timeline.filed()
    assert (filed.conversation, filed.call.reason) == ("s-1", None)
    assert (await timeline.answers())["Hi"][0] == "Hey"


async def test_a_store_outage_is_waited_out_and_sets_nothing_aside(timeline, clock, monkeypatch):
    stop = asyncio.Event()

    def fail(*_):
        stop.set()
        raise StoreError("disk full")

    await timeline.send(traces(span(chat("Hi", "Hello"))))
    clock.advance(10)
    for module, name in (tallies, "add"), (calls, "add"):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, fail)
            await timeline.pipeline.run(stop)
        stop.clear()
    assert await timeline.after(0) == 1
    assert await timeline.metric("set_aside_total") == {}


async def test_two_pipelines_curate_each_call_once(store, timeline, configure, clock, monkeypatch):
    monkeypatch.setattr("spangate_collector.pipeline._BYTES_A_STEP", 1000)
    monkeypatch.setattr("spangate_collector.pipeline._TRACES_A_STEP", 4)
    await timeline.send(*(traces(span(chat(f"Ticket {n % 10}", "Fine"))) for n in range(30)))
    clock.advance(600)
    async with open_store(configure()) as second:
        other = Pipeline(configure(), second, clock)
        assert sum(await asyncio.gather(timeline.after(0), other.catch_up())) == 30
    assert await timeline.metric("calls_total") == {("support",): 30}
    assert [case.occurrences for case in await timeline.cases()] == [3] * 10
    assert (await timeline.waiting(), await store.read(spool.size)) == (0, 0)
