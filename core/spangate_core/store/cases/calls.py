"""Recorded calls, replayable or not."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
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
from spangate_core.records.calls import Call, JsonObject, Reason, model_family
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.store.cases import bodies
from spangate_core.store.cases.conversations import Scoped, id_of
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.sql import Insert, among, chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import calls, cases


# Not frozen, for the same reason as a call.
@dataclass(slots=True)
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
#: The id by which the application knows a call's conversation.
CONVERSATION_ID = func.coalesce(calls.c.split_from, calls.c.conversation)

_ADD = Insert(calls)
_RECENT = 20_000
_ARM = "spangate.arm"
_THESE = (calls.c.trace_id == bindparam("_trace")) & (calls.c.span_id == bindparam("_span"))


def add(connection: Connection, new: Sequence[Filed]) -> None:
    packed = bodies.columns_of(connection, (filed.call for filed in new))
    rows = [
        {
            "trace_id": filed.call.trace_id,
            "span_id": filed.call.span_id,
            "conversation": filed.conversation,
            "split_from": _split_from(filed.conversation),
            "partition": filed.partition,
            "revision": tidy(filed.call.revision),
            "arm": tidy(spelling(filed.call.attributes.get(_ARM, ""))),
            "model": tidy(model_family(filed.call.model)),
            "answered_by": tidy(model_family(filed.call.response_model)),
            "started_at": filed.call.started_at,
            "curated_at": filed.curated_at,
            "cost": filed.cost,
            "billed": True,
            "response": filed.call.response_id and digest(filed.call.response_id),
            "ancestors": " ".join(filed.ancestors),
            "stated": bool(filed.call.expected),
            "task": filed.task,
            "use": filed.use or None,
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
    """Store another task, use, case or request. Conversation and partition never change."""
    places = [
        {"task": f.task, "use": f.use or None, "case_id": f.case, "reason": f.call.reason}
        for f in moved
    ]
    _replace(connection, [filed.call for filed in moved], places)


def set_uses(connection: Connection, changed: Sequence[Filed]) -> None:
    """This also fills ``answered_by``, which calls of earlier releases lack too."""
    rows = [
        _key(f.call) | {"use": f.use, "answered_by": tidy(model_family(f.call.response_model))}
        for f in changed
    ]
    if rows:
        connection.execute(update(calls).where(_THESE), rows)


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


def has_id(id: str | ColumnElement[str]) -> ColumnElement[bool]:
    return (calls.c.conversation == id) | (calls.c.split_from == id)


def last_with_id(connection: Connection, id: str, until: float) -> tuple[list[Filed], float | None]:
    """Return an id's last chat call by ``until``, if any, and when its newest call was curated."""
    chat = calls.c.reason.is_distinct_from(Reason.NOT_CHAT)
    last = select(calls.c.id).where(has_id(id), chat, calls.c.started_at <= until)
    last = last.order_by(calls.c.started_at.desc(), calls.c.span_id.desc()).limit(1)
    rows = connection.execute(ROWS.where(calls.c.id == connection.scalar(last)))
    newest = select(func.max(calls.c.curated_at + 0)).where(has_id(id))
    return [from_row(row) for row in rows], connection.scalar(newest)


def newest_with_id(connection: Connection, task: str, id: str, limit: int) -> list[Filed]:
    # The expression keeps the database from walking the task's index.
    query = select(calls.c.id).where(has_id(id), calls.c.task + "" == task)
    return at(connection, sorted(connection.scalars(query))[-limit:])


def count_by_id(connection: Connection, ids: Collection[str]) -> Counter[Scoped]:
    counted = Counter[Scoped]()
    for column in calls.c.conversation, calls.c.split_from:
        query = select(calls.c.task, column, func.count()).where(among(connection, column, ids))
        rows = connection.execute(query.group_by(column, calls.c.task))
        counted.update({(task, id): count for task, id, count in rows})
    return counted


def count_by_conversation(connection: Connection, names: Collection[str]) -> Counter[str]:
    query = select(calls.c.conversation, func.count()).group_by(calls.c.conversation)
    rows = connection.execute(query.where(among(connection, calls.c.conversation, names)))
    return Counter({row[0]: row[1] for row in rows})


def at(connection: Connection, positions: Iterable[int]) -> list[Filed]:
    return [
        from_row(row)
        for chunk in chunks(sorted(positions))
        for row in connection.execute(ROWS.where(calls.c.id.in_(chunk)).order_by(calls.c.id))
    ]


def of_response(connection: Connection, response_id: str, limit: int) -> list[Filed]:
    query = ROWS.where(calls.c.response == digest(response_id)).limit(limit)
    return [from_row(row) for row in connection.execute(query)]


def last_of_responses(connection: Connection, ids: Iterable[str | None]) -> dict[str | None, Filed]:
    """Return the last call with each response id, if it is among the store's newest."""
    # Some servers give every answer the same id, so the search must not go far back.
    recent = calls.c.id > select(func.max(calls.c.id) - _RECENT).correlate(None).scalar_subquery()
    theirs = among(connection, calls.c.response, (digest(id) for id in ids if id))
    last = select(func.max(calls.c.id)).where(theirs, recent).group_by(calls.c.response)
    return {each.call.response_id: each for each in at(connection, connection.scalars(last))}


def newest(connection: Connection) -> int:
    return connection.scalar(select(func.max(calls.c.id))) or 0


def before_last(connection: Connection, task: Scope | str | None, count: int) -> int:
    """Return the position after which the newest ``count`` calls lie."""
    query = select(calls.c.id).where(_of_task(task)).order_by(calls.c.id.desc())
    return connection.scalar(query.offset(count).limit(1)) or 0


def page(connection: Connection, task: Scope | str | None, after: int, limit: int) -> list[Listed]:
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
        row.use or "",
    )


def _replace(connection: Connection, new: Sequence[Call], more: Sequence[JsonObject]) -> None:
    if not new:
        return
    near = among(connection, calls.c.trace_id, {call.trace_id for call in new})
    before = connection.scalars(select(calls.c.preamble).where(near)).all()
    packed = bodies.columns_of(connection, new)
    rows = zip(map(_key, new), packed, more, strict=True)
    connection.execute(update(calls).where(_THESE), [a | b | c for a, b, c in rows])
    bodies.drop_unused(connection, before)


def _of_task(task: Scope | str | None) -> ColumnElement[bool]:
    return true() if task is None else Scope.of(task).of_calls


def _split_from(conversation: str) -> str | None:
    id = id_of(conversation)
    return None if id == conversation else id


def _key(call: Call) -> JsonObject:
    return {"_trace": call.trace_id, "_span": call.span_id}
