"""A call that retention would remove at once is never stored, and nothing else shows that."""

import itertools
import random

import pytest
from sqlalchemy import Connection, select, update

from spangate_collector.curate.retention import Retention
from spangate_collector.metrics import curation_metrics
from spangate_core.store import Lane, open_store, schema
from spangate_core.store.cases import billing, conversations
from tests.collector.conftest import Timeline
from tests.support.clock import ManualClock
from tests.support.feedback import result, score
from tests.support.telemetry import chat, logs, span, traces

LIMIT = {"max_cases_per_task": 10}
SALT = update(schema.identity).where(schema.identity.c.name == "salt").values(value="salt")


def turn(asked, conversation, **more):
    return span(chat(asked, "yes") | {"session.id": conversation} | more)


def traffic(seed):
    """Some requests recur, some have no content, and one in three batches is sent again."""
    rng, numbers = random.Random(seed), itertools.count()
    for batch in range(6):
        asked = (rng.choices([f"q{next(numbers)}", "common", None], [8, 1, 1]) for _ in range(15))
        request = traces(*(turn(q, f"c-{batch}-{rng.randrange(9)}") for [q] in asked))
        yield from [request] * (2 if batch % 3 == 2 else 1)


def kept(connection):
    tables = schema.calls.c["span_id",], schema.cases.c["id",], schema.conversations.c["id",]
    names = [sorted(connection.scalars(select(*columns))) for columns in tables]
    series = {
        (sample.name, *sample.labels.values()): sample.value
        for family in curation_metrics(connection)
        for sample in family.samples
        if sample.value
    }
    return names, series, billing.Sums.total(billing.lines(connection).values())


@pytest.mark.parametrize("seed", range(2))
async def test_the_store_ends_as_if_every_call_had_been_stored(configure, store, tmp_path, seed):
    requests, ends, removed = list(traffic(seed)), [], []
    elsewhere = configure().model_copy(update={"store": None, "data_dir": tmp_path / "other"})
    async with open_store(elsewhere) as other:
        for opened, samples in (other, False), (store, True):
            await opened.commit(Lane.SCHEMA, Connection.execute, SALT)
            timeline = Timeline(configure, opened, clock := ManualClock())
            timeline.restart(curation=LIMIT, samples=samples)
            retention = Retention(configure(curation=LIMIT), opened, clock)
            removed.append(0)
            for request in requests:
                await timeline.send(request)
                await timeline.after(600)
                removed[-1] += (await retention.catch_up(trust_clock=True)).total()
            ends.append(await opened.read(kept))
    assert ends[0] == ends[1]
    assert removed[1] < 0.7 * removed[0]


async def test_a_call_that_changes_more_than_itself_is_stored(timeline, store):
    await store.commit(Lane.SCHEMA, Connection.execute, SALT)
    lucky, *names = sorted(map(str, range(5)), key=lambda name: conversations.lot_of("salt", name))
    timeline.restart(curation={"max_cases_per_task": 1}, samples=True)
    await timeline.curate(turn("common", lucky))
    repeat = turn("common", names[-1], **{"spangate.permissions.judging": False})
    labelled, plain = turn("labelled", names[-2]), turn("plain", names[-3])
    await timeline.send(logs(result(labelled, score("right", 1))))
    stored = await timeline.curate(repeat, labelled, plain, turn("next", names[0]))
    assert {names[-1], names[-2]} <= {each.conversation for each in stored}
    assert names[-3] not in {each.conversation for each in stored}
    assert not (await timeline.cases())[0].permissions.judging
    assert await timeline.metric("calls_total") == {("support",): 5}
