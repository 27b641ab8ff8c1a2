"""The log of who opened the sealed partition, and why; and of who erased."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, insert, select

from spangate_core.store.schema import audit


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


def latest(connection: Connection, limit: int | None, task: str | None = None) -> list[Opening]:
    """Return the newest first. What was done to all tasks was done to ``task`` too."""
    query = select(*(column for column in audit.c if not column.primary_key))
    if task is not None:
        query = query.where(audit.c.subject.in_([task, "*"]))
    rows = connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
    return [Opening(**row) for row in rows.mappings()]
