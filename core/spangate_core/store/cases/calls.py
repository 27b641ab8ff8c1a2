"""Recorded calls, replayable or not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    delete,
    func,
    select,
    true,
    update,
)

from spangate_core.config.values import spelling
from spangate_core.records.calls import Call, JsonObject, model_family
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.store.cases import bodies
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.sql import Insert, among, chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import calls, cases


@dataclass(frozen=True, slots=True)
class Filed:
    """A call with its place in the store."""

    call: Call
    task: str
    conversation: str
    partition: Partition
    case: str | None
    cost: int | None
    #: The spans above it, as far as they were known, for feedback that names one of them.
    ancestors: tuple[str, ...] = ()
    curated_at: float = field(default=0, compare=False)
    #: The key of its use; empty while a call of an earlier release waits for one.
    use: str = ""


@dataclass(frozen=True, slots=True)
class Listed:
    position: int
    filed: Filed
    #: Whether its conversation, or the case that it repeats, is in the decision partition.
    sealed: bool


#: Whole rows, for ``from_row``.
ROWS = select(calls, bodies.PREAMBLE)

_ADD = Insert(calls)
_ARM = "spangate.arm"
_THESE = (calls.c.trace_id == bindparam("_trace")) & (calls.c.span_id == bindparam("_span"))


def add(connection: Connection, new: Sequence[Filed]) -> None:
    packed = bodies.columns_of(connection, [filed.call for filed in new])
    rows = [
        {
            "trace_id": filed.call.trace_id,
            "span_id": filed.call.span_id,
            "conversation": filed.conversation,
            "partition": filed.partition,
            "revision": tidy(filed.call.revision),
            "arm": tidy(spelling(filed.call.attributes.get(_ARM, ""))),
            "model": tidy(model_family(filed.call.model)),
            "started_at": filed.call.started_at,
            "curated_at": filed.curated_at,
            "cost": filed.cost,
            "billed": True,
            "response": filed.call.response_id and digest(filed.call.response_id),
            "ancestors": " ".join(filed.ancestors),
            "stated": bool(filed.call.expected),
            "task": filed.task,
            "case_id": filed.case,
            "reason": filed.call.reason,
            **stored,
        }
        for filed, stored in zip(new, packed, strict=True)
    ]
    _ADD(connection, rows)


def held(filed: Sequence[Filed]) -> Counter[tuple[Tally, str, str]]:
    """Return what these calls add to the tallies of what the store holds."""
    amounts = Counter((Tally.CALLS, each.task, "") for each in filed)
    amounts.update((Tally.NOT_REPLAYABLE, f.task, f.call.reason) for f in filed if f.call.reason)
    return amounts


def move(connection: Connection, moved: Sequence[Filed]) -> None:
    """Store another task, case or request. Conversation and partition never change."""
    places = [{"task": f.task, "case_id": f.case, "reason": f.call.reason} for f in moved]
    _replace(connection, [filed.call for filed in moved], places)


def mark_opened(connection: Connection, shown: Sequence[Call], now: float) -> None:
    """Note that a person has seen these calls, whatever cases they may yet become."""
    if shown:
        unopened = update(calls).where(_THESE, calls.c.opened_at.is_(None))
        connection.execute(unopened.values(opened_at=now), [_key(call) for call in shown])


def first_opened(connection: Connection, conversations: Iterable[str]) -> dict[str, float]:
    query = select(calls.c.conversation, func.min(calls.c.opened_at).label("at"))
    opened = query.where(calls.c.opened_at.is_not(None)).group_by(calls.c.conversation)
    return {
        row.conversation: row.at
        for chunk in chunks(conversations)
        for row in connection.execute(opened.where(calls.c.conversation.in_(chunk)))
    }


def rewrite(connection: Connection, call: Call) -> None:
    """Replace a call's body, and leave its place as it is."""
    _replace(connection, [call], [{}])


def remove(connection: Connection, call: Call) -> None:
    removing = delete(calls).where(_THESE).returning(calls.c.preamble)
    bodies.drop_unused(connection, connection.scalars(removing, _key(call)).all())


def of_traces(connection: Connection, traces: Iterable[str]) -> list[Filed]:
    query = ROWS.where(among(connection, calls.c.trace_id, traces))
    return [from_row(row) for row in connection.execute(query)]


def of_conversation(connection: Connection, conversation: str) -> list[Filed]:
    query = ROWS.where(calls.c.conversation == conversation)
    return [from_row(row) for row in connection.execute(query)]


def of_response(connection: Connection, response_id: str, limit: int) -> list[Filed]:
    query = ROWS.where(calls.c.response == digest(response_id)).limit(limit)
    return [from_row(row) for row in connection.execute(query)]


def newest(connection: Connection) -> int:
    return connection.scalar(select(func.max(calls.c.id))) or 0


def before_last(connection: Connection, task: str | None, count: int) -> int:
    """Return the position after which the newest ``count`` calls lie."""
    query = select(calls.c.id).where(_of_task(task)).order_by(calls.c.id.desc())
    return connection.scalar(query.offset(count).limit(1)) or 0


def page(connection: Connection, task: str | None, after: int, limit: int) -> list[Listed]:
    """Return calls in the order in which they were curated. Callers must honour ``sealed``."""
    query = (
        ROWS.add_columns(cases.c.partition.label("case_partition"))
        .outerjoin_from(calls, cases, calls.c.case_id == cases.c.id)
        .where(calls.c.id > after, _of_task(task))
        .order_by(calls.c.id)
        .limit(limit)
    )
    return [
        Listed(row.id, from_row(row), Partition.DECISION in (row.partition, row.case_partition))
        for row in connection.execute(query)
    ]


def from_row(row: Row[*tuple[Any, ...]]) -> Filed:
    return Filed(
        bodies.call_of(row),
        row.task,
        row.conversation,
        Partition(row.partition),
        row.case_id,
        row.cost,
        tuple(row.ancestors.split()),
        row.curated_at,
    )


def _replace(connection: Connection, new: Sequence[Call], more: Sequence[JsonObject]) -> None:
    if not new:
        return
    near = among(connection, calls.c.trace_id, {call.trace_id for call in new})
    before = connection.scalars(select(calls.c.preamble).where(near)).all()
    rows = zip(map(_key, new), bodies.columns_of(connection, new), more, strict=True)
    connection.execute(update(calls).where(_THESE), [a | b | c for a, b, c in rows])
    bodies.drop_unused(connection, before)


def _of_task(task: str | None) -> ColumnElement[bool]:
    return true() if task is None else calls.c.task == task


def _key(call: Call) -> JsonObject:
    return {"_trace": call.trace_id, "_span": call.span_id}
