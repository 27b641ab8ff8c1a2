"""Feedback, corrections and outcomes that wait for the call that they are about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Select, delete, or_, select, update

from spangate_core.clock import DAY
from spangate_core.records.cases import Provenance
from spangate_core.records.digest import digest
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.engine.sql import among, chunks, pack, unpack, upsert
from spangate_core.store.schema import feedback

#: The longest wait. A shorter retention ends it sooner.
PATIENCE = 30 * DAY
_SUBJECTS = feedback.c.trace_id, feedback.c.conversation, feedback.c.response


@dataclass(frozen=True, slots=True, kw_only=True)
class Feedback:
    #: When it was given, by its sender's clock.
    at: float
    trace_id: str | None = None
    span_id: str | None = None
    #: Whether that span has ended and is no call, so that there is no call of its id to wait for.
    beside_calls: bool = False
    response_id: str | None = None
    conversation: str | None = None
    provenance: Provenance = Provenance.DETERMINISTIC_OUTCOME
    author: str = "spangate.outcome"
    correct: bool | None = None
    correction: str | None = None
    outcome: str | None = None


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    expires_at: float
    #: ``None`` once it is attached.
    feedback: Feedback | None


def add(connection: Connection, given: Iterable[tuple[str, Feedback]], due_at: float) -> None:
    """Store feedback under ids by which a resend is known."""
    rows = [
        {
            "id": key,
            "due_at": due_at,
            "expires_at": due_at + PATIENCE,
            "trace_id": each.trace_id,
            "conversation": each.conversation,
            "response": each.response_id and digest(each.response_id),
            "body": pack(each),
        }
        for key, each in given
    ]
    upsert(connection, feedback, rows)


def due(
    connection: Connection, now: float, limit: int, *, force: bool, alongside: int = 0
) -> list[Waiting]:
    """Return up to ``limit``, and up to ``alongside`` more of the same traces.

    With ``force``, all is due that is not parked.
    """

    def ready(due_at: ColumnElement[float]) -> ColumnElement[bool]:
        return (due_at <= now) | (due_at < feedback.c.expires_at) if force else due_at <= now

    first = select(feedback).where(ready(feedback.c.due_at)).order_by(feedback.c.due_at)
    rows = {row.id: row for row in connection.execute(first.limit(limit))}
    if alongside and len(rows) == limit:
        theirs = among(
            connection, feedback.c.trace_id, filter(None, (r.trace_id for r in rows.values()))
        )
        # The expression keeps the database from walking all that is due.
        more = select(feedback).where(theirs, ready(feedback.c.due_at + 0))
        rows |= {row.id: row for row in connection.execute(more.limit(alongside))}
    return [Waiting(row.id, row.expires_at, row.body and read(row.body)) for row in rows.values()]


def still_waiting(connection: Connection, ids: Iterable[str]) -> set[str]:
    query = select(feedback.c.id).where(feedback.c.body.is_not(None))
    found: set[str] = set()
    for chunk in chunks(ids):
        found.update(connection.scalars(query.where(feedback.c.id.in_(chunk))))
    return found


def wake(connection: Connection, filed: Sequence[Filed]) -> None:
    """Make due whatever may have waited for these calls."""
    if connection.scalar(select(feedback.c.id).limit(1)):
        connection.execute(update(feedback).where(_about(connection, filed)).values(due_at=0))


def awaited(connection: Connection, filed: Sequence[Filed]) -> list[Filed]:
    """Return those of the calls that feedback may be waiting for."""
    if not connection.scalar(select(feedback.c.id).limit(1)):
        return []
    rows = connection.execute(select(*_SUBJECTS).where(_about(connection, filed)))
    named = {name for row in rows for name in row}
    return [each for each in filed if not named.isdisjoint(_names_of(each))]


def _about(connection: Connection, filed: Sequence[Filed]) -> ColumnElement[bool]:
    names = list(map(_names_of, filed))
    return or_(*(among(connection, c, {n[at] for n in names}) for at, c in enumerate(_SUBJECTS)))


def _names_of(filed: Filed) -> tuple[str, str, str]:
    return filed.call.trace_id, id_of(filed.conversation), digest(filed.call.response_id)


def look_again(connection: Connection, waiting: Waiting, at: float) -> None:
    connection.execute(update(feedback).where(feedback.c.id == waiting.id).values(due_at=at))


def finish(connection: Connection, ids: Iterable[str]) -> None:
    cleared = dict.fromkeys(("trace_id", "conversation", "response", "body"))
    statement = update(feedback).values(due_at=feedback.c.expires_at, **cleared)
    for chunk in chunks(ids):
        connection.execute(statement.where(feedback.c.id.in_(chunk)))


def remove(connection: Connection, ids: Iterable[str]) -> None:
    for chunk in chunks(ids):
        connection.execute(delete(feedback).where(feedback.c.id.in_(chunk)))


def parked_since(before: float) -> Select[str, bool]:
    """Select the ids of what came before then and is not due, and whether each still waits."""
    column = feedback.c
    parked = column.due_at == column.expires_at, column.due_at < before + PATIENCE
    return select(column.id, column.body.is_not(None)).where(*parked).order_by(column.due_at)


def read(body: bytes) -> Feedback:
    values = unpack(body)
    return Feedback(**values | {"provenance": Provenance(values["provenance"])})
