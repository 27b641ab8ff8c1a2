"""Requests that wait to be forwarded: a row for each destination."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from spangate_core.store.engine import tallies
from spangate_core.store.engine.sql import within
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import outbox


def push(connection: Connection, destinations: Sequence[str], signal: str, request: bytes) -> None:
    if destinations:
        row = {"signal": signal, "size": len(request), "taken_until": 0, "request": request}
        connection.execute(insert(outbox), [row | {"destination": name} for name in destinations])
        added = {(Tally.OUTBOX_BYTES, name, ""): len(request) for name in destinations}
        tallies.add(connection, added)


def sizes(connection: Connection) -> dict[str, int]:
    return tallies.by_first_label(connection, Tally.OUTBOX_BYTES)


def available(connection: Connection, destination: str, now: float, rows: int) -> dict[int, int]:
    """Return the sizes of the oldest requests that no process is sending, by id."""
    free = outbox.c.destination == destination, outbox.c.taken_until <= now
    query = select(outbox.c.id, outbox.c.size).where(*free).order_by(outbox.c.id).limit(rows)
    return {row.id: row.size for row in connection.execute(query)}


def take(
    connection: Connection, destination: str, *, now: float, until: float, rows: int, size: int
) -> list[tuple[int, str, bytes]]:
    """Hold at least one request if there is one, and more up to ``rows`` and ``size``."""
    oldest = available(connection, destination, now, rows)
    ids = within(list(oldest), oldest.__getitem__, size)
    statement = update(outbox).where(outbox.c.id.in_(ids)).values(taken_until=until)
    taken = connection.execute(statement.returning(*outbox.c["id", "signal", "request"]))
    return sorted((row.id, row.signal, row.request) for row in taken)


def finish(
    connection: Connection, destination: str, done: Sequence[int], undone: Sequence[int]
) -> None:
    freed = connection.scalars(delete(outbox).where(outbox.c.id.in_(done)).returning(outbox.c.size))
    tallies.add(connection, {(Tally.OUTBOX_BYTES, destination, ""): -sum(freed)})
    connection.execute(update(outbox).where(outbox.c.id.in_(undone)).values(taken_until=0))


def put_last(connection: Connection, id: int) -> None:
    """Unless another process has taken it meanwhile."""
    kept = [column for column in outbox.c if column is not outbox.c.id]
    free = delete(outbox).where(outbox.c.id == id, outbox.c.taken_until == 0)
    if row := connection.execute(free.returning(*kept)).mappings().first():
        connection.execute(insert(outbox), dict(row))
