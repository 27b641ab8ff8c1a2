"""The log of who opened the sealed partition, and why; and of who erased."""

from collections.abc import Collection
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from spangate_core.store.engine.sql import chunks
from spangate_core.store.schema import audit

_ERASED = "(erased)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    at: float
    actor: str
    action: str
    #: The task, or ``*`` for all of them.
    subject: str
    reason: str
    detail: str = ""


def record(connection: Connection, opening: Opening) -> None:
    connection.execute(insert(audit), asdict(opening))


def record_once(connection: Connection, opening: Opening, *, since: float) -> None:
    """Record it, unless the same is on record after ``since``."""
    same = (audit.c[name] == value for name, value in asdict(opening).items() if name != "at")
    recent = select(audit.c.id).where(audit.c.at > since, audit.c.at <= opening.at, *same)
    if connection.scalar(recent.order_by(audit.c.id.desc()).limit(1)) is None:
        record(connection, opening)


def typed_reasons(connection: Connection) -> dict[int, str]:
    """Return those that a person gave, by entry."""
    typed = audit.c.action != "forget", audit.c.reason != _ERASED
    return {row.id: row.reason for row in connection.execute(select(audit).where(*typed))}


def erase_reasons(connection: Connection, entries: Collection[int]) -> int:
    """Who opened what, and when, stays."""
    for chunk in chunks(entries):
        connection.execute(update(audit).where(audit.c.id.in_(chunk)).values(reason=_ERASED))
    return len(entries)


def about(task: str) -> ColumnElement[bool]:
    """What was done to all tasks concerns each, and a task and its uses concern each other."""
    subject, start = audit.c.subject, f"{task}/"
    wider = subject.in_([task, task.rpartition("/")[0] or task, "*"])
    return wider | (func.substr(subject, 1, len(start)) == start)


def latest(connection: Connection, limit: int | None, task: str | None = None) -> list[Opening]:
    """Return the newest first."""
    query = select(*(column for column in audit.c if not column.primary_key))
    if task is not None:
        query = query.where(about(task))
    rows = connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [Opening(**row) for row in rows.mappings()]
