"""The durable, bounded queue of redacted OTLP requests."""

import contextlib
import functools
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import zstandard
from sqlalchemy import Connection, delete, func, insert, select

from spangate_core.store.engine import tallies, turns
from spangate_core.store.engine.sql import within
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import set_aside, spool

_MAX_BATCH = 500
_STRIPES = 256
# About what compression gives, so that little is fetched in vain.
_RATIO = 4


@dataclass(frozen=True)
class Spooled:
    id: int
    signal: str
    received_at: float
    #: Protobuf, compressed.
    request: bytes

    @functools.cached_property
    def unpacked(self) -> bytes:
        return zstandard.decompress(self.request)


def push(
    connection: Connection, requests: Sequence[tuple[str, bytes]], limit: int, now: float
) -> bool:
    """Add all of these signals' requests, or none if they do not fit. An empty spool takes any.

    What other collectors are adding at this moment is not seen, and can pass the limit.
    """
    more = sum(len(request) for _, request in requests)
    if (held := size(connection)) and held + more > limit:
        return False
    for signal, request in requests:
        row = {"signal": signal, "received_at": now, "size": len(request), "request": request}
        connection.execute(insert(spool), row)
    _count(connection, more)
    return True


def _count(connection: Connection, amount: int) -> None:
    """Each connection has its own row of the sum, so that no acknowledgement waits for another."""
    stripes = 1 if turns.has_one_writer(connection) else _STRIPES
    stripe = connection.info.setdefault("stripe", str(secrets.randbelow(stripes) or ""))
    tallies.add(connection, {(Tally.SPOOL_BYTES, stripe, ""): amount})


def size(connection: Connection) -> int:
    return tallies.total(connection, Tally.SPOOL_BYTES)


def newest(connection: Connection) -> int:
    return connection.scalar(select(func.max(spool.c.id))) or 0


def drained_until(connection: Connection, now: float) -> float:
    """Return the time before which everything that was received has left the spool."""
    waiting = connection.scalar(select(spool.c.received_at).order_by(spool.c.id).limit(1))
    return now if waiting is None else min(now, float(waiting))


def steps(connection: Connection, max_bytes: int, last_id: int) -> Iterator[list[int]]:
    """Yield the ids of the requests, the oldest first, about ``max_bytes`` unpacked at a time."""
    sizes = select(spool.c.id, spool.c.size).where(spool.c.id <= last_id).order_by(spool.c.id)
    after = 0
    while rows := connection.execute(sizes.where(spool.c.id > after).limit(_MAX_BATCH)).all():
        ids = [row.id for row in within(rows, lambda row: _RATIO * row.size, max_bytes)]
        yield ids
        after = ids[-1]


def load(connection: Connection, ids: Sequence[int], max_bytes: int) -> list[Spooled]:
    """Return the first of these requests that is still there, and more up to ``max_bytes``."""
    query = select(*spool.c["id", "signal", "received_at", "request"]).where(spool.c.id.in_(ids))
    found = [Spooled(*row) for row in connection.execute(query.order_by(spool.c.id))]
    return within(found, _unpacked_size, max_bytes)


def oldest(connection: Connection, max_bytes: int, last_id: int) -> list[Spooled]:
    """Return at least one request if there is one, and more up to ``max_bytes`` unpacked."""
    return load(connection, next(steps(connection, max_bytes, last_id), []), max_bytes)


def holds(connection: Connection, last_id: int) -> bool:
    """Return whether any request up to this one is left."""
    return bool(connection.scalar(select(func.min(spool.c.id) <= last_id)))


def _unpacked_size(spooled: Spooled) -> int:
    with contextlib.suppress(zstandard.ZstdError):  # It is set aside when it is read.
        return zstandard.frame_content_size(spooled.request)
    return 0


def claim(connection: Connection, ids: Sequence[int]) -> set[int]:
    """Remove requests, and return those that no other process had taken."""
    taken = connection.execute(
        delete(spool).where(spool.c.id.in_(ids)).returning(spool.c.id, spool.c.size)
    ).all()
    _count(connection, -sum(row.size for row in taken))
    return {row.id for row in taken}


def put_aside(connection: Connection, stage: str, cause: str, content: bytes, now: float) -> None:
    """Keep what could not be processed, so that it neither blocks the queue nor is lost."""
    row = {"at": now, "stage": stage, "cause": cause, "content": content}
    connection.execute(insert(set_aside), row)
    tallies.add(connection, {(Tally.SET_ASIDE, stage, ""): 1})


def aside_newest_first(connection: Connection) -> list[int]:
    return list(connection.scalars(select(set_aside.c.id).order_by(set_aside.c.id.desc())))


def take_back(connection: Connection, id: int) -> Spooled | None:
    """Remove what was set aside, and return it with its stage as the signal."""
    taken = delete(set_aside).where(set_aside.c.id == id)
    row = connection.execute(taken.returning(*set_aside.c["id", "stage", "at", "content"])).first()
    if row is None:
        return None
    tallies.add(connection, {(Tally.TAKEN_BACK, row.stage, ""): 1})
    return Spooled(*row)
