"""An import shares the store with live traffic."""

import json

from sqlalchemy import select

from spangate_collector.files.delivery import Delivery
from spangate_collector.files.telemetry import Telemetry
from spangate_core.store import schema
from spangate_core.store.intake import outbox


def call(text, **more):
    return {"messages": [{"role": "user", "content": text}], "output": "ok"} | more


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def live(trace, parent=None):
    out = Telemetry("live", b"")
    attributes = {"spangate.call": call(trace), "gen_ai.conversation.id": trace}
    out.span(trace, "span", attributes, parent=parent)
    return out.batches[0].request


async def test_imported_traces_are_drawable_and_live_ones_keep_waiting(
    load, timeline, store, clock
):
    await timeline.send(live("talking"), live("unfinished", parent="still running"))
    await timeline.after(10)
    filed = await load(lines(call("from a file", conversation="imported")))
    assert [each.conversation for each in filed] == ["talking", "imported"]
    idle = select(schema.conversations.c.id).where(schema.conversations.c.idle_at <= clock())
    assert await store.read(lambda connection: list(connection.scalars(idle))) == ["imported"]
    assert await timeline.after(600) == 1


async def test_importing_twice_adds_nothing_and_leaves_nothing_waiting(load, importer, timeline):
    content = lines(*(call(f"question {n}") for n in range(300)))
    first = await load(content)
    assert (importer.delivered.new, len(importer.parcels)) == (300, 2)
    assert await load(content) == first
    assert (importer.delivered.new, importer.delivered.known) == (0, 300)
    assert {case.occurrences for case in await timeline.cases()} == {1}
    assert await timeline.waiting() == 0


async def test_turns_exported_newest_first_are_one_conversation(load):
    earlier = call("hello", started_at="2026-01-05T10:00:00Z")
    history = [
        *earlier["messages"],
        {"role": "assistant", "content": "ok"},
        *call("more")["messages"],
    ]
    later = call("", messages=history, started_at="2026-01-05T11:00:00Z")
    between = (call(str(n), started_at="2026-01-05T10:30:00Z") for n in range(260))
    filed = await load(lines(later, *between, earlier))
    assert filed[0].conversation == filed[-1].conversation


async def test_rows_without_times_keep_their_order_and_so_their_conversation(load):
    rows, history = [], []
    for turn in range(20):
        history += call(f"turn {turn}")["messages"]
        rows.append(call("", messages=[*history]))
        history.append({"role": "assistant", "content": "ok"})
    filed = await load(lines(*rows))
    assert [each.call.request.messages for each in filed] == [row["messages"] for row in rows]
    assert len({each.conversation for each in filed}) == 1


async def test_a_full_spool_is_worked_off_and_nothing_is_forwarded(
    importer, configure, store, clock, timeline
):
    config = configure(limits={"spool_size": 1024}, forward=[{"endpoint": "http://127.0.0.1:4317"}])
    await timeline.send(live("first"))
    delivery = Delivery(config, store, clock)
    await delivery.deliver(*importer.read(lines(*(call(str(n)) for n in range(100)))).parcels)
    assert delivery.delivered.new == 100
    assert not any((await store.read(outbox.sizes)).values())
