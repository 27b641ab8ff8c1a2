"""Spans and log records that wait for the rest of their trace.

A trace is *settled* while no call of it is still to be made. Most are from their first look to
their end, so their fragments are written once, read once, and deleted unread.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    Connection,
    Select,
    and_,
    bindparam,
    case,
    delete,
    func,
    select,
    tuple_,
    update,
)

from spangate_core.store.engine import turns
from spangate_core.store.engine.sql import Insert, among, compress, unpack, within
from spangate_core.store.schema import fragments, waiting_traces

_waiting = waiting_traces.c


class Fragment(NamedTuple):
    trace_id: str
    span_id: str
    kind: str
    arrived_at: float
    #: Whether a call has been made from it.
    used: bool
    content: dict[str, Any]


class OpenTrace(NamedTuple):
    """A trace that waits. This changes whenever its fragments do, and sorts in its turn."""

    due_at: float
    started_at: float
    id: str
    size: int
    settled: bool


class PackedFragments(NamedTuple):
    """Rows for ``add``, which can be made before a lock is taken."""

    fragments: list[dict[str, Any]]
    traces: list[dict[str, Any]]


_OPEN = select(*_waiting["due_at", "started_at", "trace_id", "size", "settled"])
_ORDER = tuple(_waiting["due_at", "started_at", "trace_id"])
# How far a collector looks past the traces that others have claimed.
_MOST_PASSED = 20_000
_THIS_FRAGMENT = and_(*(key == bindparam(f"_{key.name}") for key in fragments.primary_key))
_ADD = Insert(fragments, keep=True)
_WAIT = Insert(
    waiting_traces,
    lambda new: {
        "due_at": case((new.due_at < _waiting.due_at, new.due_at), else_=_waiting.due_at),
        "size": _waiting.size + new.size,
    },
)


def pack_all(arrived: Sequence[Fragment], wait: float) -> PackedFragments:
    """Each one's trace is to be looked at within ``wait`` of its arrival."""
    rows, traces = [], dict[str, dict[str, Any]]()
    for trace, span, kind, arrived_at, used, content in arrived:
        plain = orjson.dumps(content)
        rows.append(
            {
                "trace_id": trace,
                "span_id": span,
                "kind": kind,
                "arrived_at": arrived_at,
                "used": used,
                "body": compress(plain, briefly=True),
            }
        )
        if trace not in traces:
            traces[trace] = {
                "trace_id": trace,
                "due_at": arrived_at + wait,
                "started_at": content["started_at"],
                "size": 0,
                "settled": False,
            }
        traces[trace]["size"] += len(plain)
    # In one order, or two collectors could each wait for a row that the other has.
    return PackedFragments(rows, [traces[trace] for trace in sorted(traces)])


def add(connection: Connection, arrived: PackedFragments) -> None:
    if not arrived.fragments:
        return
    _WAIT(connection, arrived.traces)
    ours = among(connection, _waiting.trace_id, (row["trace_id"] for row in arrived.traces))
    waking = update(waiting_traces).where(ours, _waiting.settled).values(settled=False)
    if woken := connection.scalars(waking.returning(_waiting.trace_id)).all():
        theirs = among(connection, fragments.c.trace_id, woken)
        connection.execute(update(fragments).where(theirs, ~fragments.c.used).values(used=True))
    _ADD(connection, arrived.fragments)


def due(connection: Connection, now: float, *, count: int, size: int) -> list[OpenTrace]:
    """Return at least one trace if there is one, and more up to ``count`` and ``size`` bytes."""
    return _step(connection, _due(now).limit(count), size)


def claim_due(connection: Connection, now: float, *, count: int, size: int) -> list[OpenTrace]:
    """As ``due``, but claim them, and pass over those that other collectors have."""
    if turns.has_one_writer(connection):
        return due(connection, now, count=count, size=size)
    # The inner limit keeps the server from claiming rows before it has put them in order.
    queue = _due(now).limit(_MOST_PASSED).subquery()
    return _step(
        connection, select(queue).where(turns.claimed(queue.c.trace_id)).limit(count), size
    )


def first_other(connection: Connection, ours: Sequence[OpenTrace]) -> OpenTrace | None:
    """Return the first trace that may hold a call and stands before one of ours."""
    others = ~among(connection, _waiting.trace_id, (trace.id for trace in ours))
    return _first(connection, _before(max(ours)).where(others).order_by(*_ORDER))


def last_before(connection: Connection, trace: OpenTrace) -> OpenTrace | None:
    return _first(connection, _before(trace).order_by(*(each.desc() for each in _ORDER)))


def lock_unchanged(connection: Connection, traces: Collection[OpenTrace]) -> set[OpenTrace]:
    """Keep others from adding to these, and return those to which none has added meanwhile."""
    query = _OPEN.where(among(connection, _waiting.trace_id, (trace.id for trace in traces)))
    rows = connection.execute(query.with_for_update(skip_locked=True)).all()
    return set(map(OpenTrace._make, rows)).intersection(traces)


def _due(now: float) -> Select[*tuple[Any, ...]]:
    return _OPEN.where(_waiting.due_at <= now).order_by(*_ORDER)


def _before(trace: OpenTrace) -> Select[*tuple[Any, ...]]:
    return _OPEN.where(
        _waiting.due_at <= trace.due_at, tuple_(*_ORDER) < trace[:3], ~_waiting.settled
    )


def _first(connection: Connection, query: Select[*tuple[Any, ...]]) -> OpenTrace | None:
    row = connection.execute(query.limit(1)).first()
    return OpenTrace._make(row) if row else None


def _step(connection: Connection, query: Select[*tuple[Any, ...]], size: int) -> list[OpenTrace]:
    earliest = list(map(OpenTrace._make, connection.execute(query).all()))
    return within(earliest, lambda trace: 0 if trace.settled else trace.size, size)


def any_due(connection: Connection, now: float) -> bool:
    return bool(connection.scalar(select(func.min(_waiting.due_at) <= now)))


def open_traces(connection: Connection, traces: Collection[str]) -> list[OpenTrace]:
    query = _OPEN.where(among(connection, _waiting.trace_id, traces))
    return sorted(map(OpenTrace._make, connection.execute(query).all()))


def count_traces(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(waiting_traces)).scalar_one()


def unsettled(connection: Connection) -> dict[str, int]:
    """Return the size of each trace that may hold a waiting call, in the order of arrival."""
    query = (
        select(_waiting.trace_id, _waiting.size)
        .join(fragments, fragments.c.trace_id == _waiting.trace_id)
        .where(~_waiting.settled)
        .order_by(fragments.c.arrived_at, _waiting.started_at)
    )
    return {row.trace_id: row.size for row in connection.execute(query)}


def of_traces(connection: Connection, traces: Collection[str]) -> dict[str, list[Fragment]]:
    query = (
        select(*fragments.c["trace_id", "span_id", "kind", "arrived_at"])
        .add_columns(fragments.c.used | _waiting.settled, fragments.c.body)
        .join(waiting_traces, fragments.c.trace_id == _waiting.trace_id)
        .where(among(connection, fragments.c.trace_id, traces))
    )
    found: defaultdict[str, list[Fragment]] = defaultdict(list)
    for trace, span, kind, arrived_at, used, body in connection.execute(query).all():
        found[trace].append(Fragment(trace, span, kind, arrived_at, used, unpack(body)))
    return found


def packed(connection: Connection, trace: str) -> bytes:
    """Return a trace's bodies end to end, without reading them: one may be unreadable."""
    query = select(fragments.c.body).where(fragments.c.trace_id == trace)
    return b"".join(connection.scalars(query))


def mark_used(connection: Connection, used: Sequence[Fragment]) -> None:
    if used:
        connection.execute(update(fragments).where(_THIS_FRAGMENT).values(used=True), _keys(used))


def remove(connection: Connection, finished: Sequence[Fragment]) -> None:
    if finished:
        connection.execute(delete(fragments).where(_THIS_FRAGMENT), _keys(finished))


def look_again(connection: Connection, next_looks: Mapping[str, tuple[float, bool]]) -> None:
    """Set when each trace is next due, and whether it is settled."""
    alike: defaultdict[tuple[float, bool], list[str]] = defaultdict(list)
    for trace, look in next_looks.items():
        alike[look].append(trace)
    for (moment, settled), traces in alike.items():
        ours = among(connection, _waiting.trace_id, traces)
        connection.execute(
            update(waiting_traces).where(ours).values(due_at=moment, settled=settled)
        )


def forget(connection: Connection, traces: Collection[str]) -> None:
    for table in (waiting_traces, fragments) if traces else ():
        connection.execute(delete(table).where(among(connection, table.c.trace_id, traces)))


def _keys(which: Sequence[Fragment]) -> list[dict[str, str]]:
    return [{"_trace_id": f.trace_id, "_span_id": f.span_id, "_kind": f.kind} for f in which]
