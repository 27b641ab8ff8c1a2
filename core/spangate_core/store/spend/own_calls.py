"""The calls that Spangate has sent, by which the collector knows a gateway's traces of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from sqlalchemy import Connection, delete, or_, select, update

from spangate_core.records.own_calls import CallMarks
from spangate_core.store.engine.sql import Insert, among, chunks
from spangate_core.store.schema import own_calls

_MARKS = [each.name for each in fields(CallMarks)]
_SAVE = Insert(own_calls, lambda new: {name: new[name] for name in ("ended_at", *_MARKS)})


@dataclass(slots=True)
class OwnCall:
    #: That of its reservation.
    id: str
    sent_at: float
    #: While it is in flight, the latest that it can end.
    ended_at: float
    marks: CallMarks
    #: The first trace that was taken for it.
    trace_id: str | None = None


def save(connection: Connection, sent: Sequence[OwnCall]) -> None:
    rows = [
        {"id": each.id, "sent_at": each.sent_at, "ended_at": each.ended_at}
        | {name: getattr(each.marks, name) for name in _MARKS}
        for each in sent
    ]
    _SAVE(connection, rows)


def remove(connection: Connection, ids: Iterable[str]) -> None:
    for chunk in chunks(ids):
        connection.execute(delete(own_calls).where(own_calls.c.id.in_(chunk)))


def remove_before(connection: Connection, moment: float) -> None:
    connection.execute(delete(own_calls).where(own_calls.c.sent_at < moment))


def any_between(connection: Connection, start: float, end: float) -> bool:
    query = select(own_calls.c.id).where(own_calls.c.sent_at.between(start, end))
    return connection.scalar(query.limit(1)) is not None


def sharing(
    connection: Connection, start: float, end: float, wanted: Iterable[tuple[str, str]]
) -> list[OwnCall]:
    """Return those of this time that have any of the ``wanted`` marks, each a name and a value."""
    by_name: dict[str, set[str]] = {}
    for name, value in wanted:
        by_name.setdefault(name, set()).add(value)
    if not by_name:
        return []
    shared = (among(connection, own_calls.c[name], values) for name, values in by_name.items())
    query = select(own_calls).where(own_calls.c.sent_at.between(start, end), or_(*shared))
    return [
        OwnCall(
            row.id,
            row.sent_at,
            row.ended_at,
            CallMarks(**{name: getattr(row, name) for name in _MARKS}),
            row.trace_id,
        )
        for row in connection.execute(query.order_by(own_calls.c.sent_at))
    ]


def note_trace(connection: Connection, sent: OwnCall) -> None:
    connection.execute(
        update(own_calls).where(own_calls.c.id == sent.id).values(trace_id=sent.trace_id)
    )
