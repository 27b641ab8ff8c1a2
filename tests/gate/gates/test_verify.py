import orjson
import pytest
from sqlalchemy import select, update

from spangate_core.errors import SpangateError
from spangate_core.store import Lane
from spangate_core.store.schema import declarations, epochs, pairs
from spangate_gate.gates.verify import verify
from tests.support.databases import database  # noqa: F401

#: A column, the path in its JSON, and the value that someone puts there.
ALTERATIONS = [
    (pairs.c.scores, ("candidate", "score"), 0.5),
    (pairs.c.scores, ("candidate", "score"), 7),
    (pairs.c.scores_more, ("reference", "invoiced"), 1),
    (epochs.c.finding, ("verdict",), "fails"),
    (epochs.c.finding, ("verdict",), "great"),
    (epochs.c.finding, ("lower",), -0.01),
    (epochs.c.attempt, (), 9),
    (declarations.c.terms, ("rule", "margin"), 0.6),
    (declarations.c.terms, ("candidate", "model"), "another"),
    (declarations.c.terms, ("rule",), {}),
]


def with_value(stored, path, value):
    return stored | {path[0]: with_value(stored[path[0]], path[1:], value)} if path else value


def verifies_after(connection, name, column, path, value):
    """Alter the first row, verify, and undo it."""
    row = connection.execute(select(column.table).order_by(*column.table.primary_key)).first()
    this = update(column.table).where(
        *(key == row._mapping[key] for key in column.table.primary_key)
    )
    connection.execute(this.values({column: with_value(row._mapping[column], path, value)}))
    try:
        return verify(connection, name).verified
    except SpangateError as error:
        return "does not verify" not in str(error)
    finally:
        connection.execute(this.values({column: row._mapping[column]}))


@pytest.mark.parametrize("name", ["g", "support:small:big"])
async def test_whatever_is_altered_is_caught(world, store, name):
    await world.traffic(12)
    if name == "g":
        await world.start()
        status = await world.tick()
    else:
        status = (await world.look()).status
    missed = [a for a in ALTERATIONS if await store.commit(Lane.GATES, verifies_after, name, *a)]
    assert missed == []

    found = await store.read(verify, name)
    assert found == await store.read(verify, status.declaration[:8])
    [test] = found.tests
    assert (found.verified, test.recomputed.verdict) == (True, "meets_gate")
    assert (len(test.pairs), test.spend_usd) == (status.pairs, status.spend_usd)


async def test_the_watch_is_recomputed_too(world, store, clock):
    await world.traffic(8)
    await world.start()
    await world.tick(after=1)
    await world.traffic(2, ago=-1)
    assert (await world.next_run()).watch_pairs == 2
    assert (await store.read(verify, "g")).verified
    altered = "g", epochs.c.watch, ("detector",), [0.0] * 10
    assert not await store.commit(Lane.GATES, verifies_after, *altered)


async def test_evidence_holds_nothing_of_a_sealed_case(world, store, provider):
    provider.answer = lambda body: '{"total": 2}' if body["model"] == "small-1" else right
    right = '{"total": 1, "alice": "secret"}'
    await world.traffic(1, right, expected=right)
    await world.traffic(11, '{"total": 1}', expected='{"total": 1}')
    status = (await world.look(min_reference_score=0.01)).status
    found = await store.read(verify, status.declaration)
    assert (status.field_losses, len(found.tests[0].pairs)) == ({"/total": 12}, 12)
    assert b"total" not in orjson.dumps(found.tests[0].pairs)
    for word in b"alice", b"secret", b"question":
        assert word not in orjson.dumps([status, found])
