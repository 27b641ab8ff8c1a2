"""What a prompt search needs, beside the cache, to take the same steps again. It holds no content.

Write only in ``Lane.GATES``.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, select

from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import optimizations
from spangate_core.store.spend import completions


@dataclass(slots=True, kw_only=True)
class Pinned:
    digest: str
    task: str
    at: float
    finished: bool = False
    train: list[str]
    validation: list[str]
    #: Whether the whole system prompt is evolved, and not an instruction added to it.
    whole: bool
    #: By fingerprint: why a call gave no answer, which the cache does not keep.
    failed: dict[str, str] = field(default_factory=dict)
    #: By fingerprint: the cases that a reflection may quote. The cache knows only one of them.
    quoted: dict[str, list[str]] = field(default_factory=dict)


def get(connection: Connection, digest: str) -> Pinned | None:
    query = select(optimizations).where(optimizations.c.digest == digest)
    if (row := connection.execute(query).first()) is None:
        return None
    return Pinned(digest=digest, task=row.task, at=row.at, finished=row.finished, **row.cases)


def save(connection: Connection, pinned: Pinned) -> None:
    rest = asdict(pinned)
    row = {key: rest.pop(key) for key in ("digest", "task", "at", "finished")} | {"cases": rest}
    upsert(connection, optimizations, [row], lambda new: {k: new[k] for k in row if k != "digest"})


def erase_reflections(connection: Connection, erased: Collection[str]) -> None:
    """Remove the cached reflections that may quote any of these cases."""
    gone = set(erased)
    for kept in connection.scalars(select(optimizations.c.cases)).all() if gone else ():
        quoting = [key for key, cases in kept["quoted"].items() if gone.intersection(cases)]
        completions.remove(connection, quoting)
