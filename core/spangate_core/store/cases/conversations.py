"""Conversations, and the threads by which a call without an id finds its own."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, func, select, update

from spangate_core.clock import DAY
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.store.engine import identity
from spangate_core.store.engine.sql import Insert, among, chunks, upsert
from spangate_core.store.schema import conversations, threads

#: A task and a conversation's id. Each task has its own shares, so each has its own partitions.
Scoped = tuple[str, str]

_SAVE_THREADS = Insert(
    threads, lambda new: {"conversation": new.conversation, "check_at": new.check_at}
)
# One that sampling has spared gets its lot back, or its further turns would push out all others.
_TOUCH = Insert(conversations, lambda new: {"idle_at": new.idle_at, "lot": new.lot})


def of_threads(connection: Connection, digests: Iterable[str]) -> dict[str, str | None]:
    """Return the conversation of each known thread, or ``None`` where several share it."""
    query = select(threads.c.digest, threads.c.conversation)
    found = connection.execute(query.where(among(connection, threads.c.digest, digests)))
    return {row.digest: row.conversation for row in found}


def save_threads(
    connection: Connection, found: Mapping[str, str | None], now: float, retention: float
) -> None:
    # Nothing shows when the last of several conversations has gone, so a shared one lasts in full.
    soon, late = next_check(now, retention), math.ceil(now + retention)
    rows = [
        {"digest": thread, "conversation": owner, "check_at": soon if owner else late}
        for thread, owner in found.items()
    ]
    _SAVE_THREADS(connection, rows)


def next_check(now: float, retention: float) -> int:
    """A thread outlasts a conversation that sampling removed, so that its next turns go too."""
    return math.ceil(now + min(retention, DAY))


def touch(
    connection: Connection, proposed: Mapping[Scoped, Partition], idle_at: float
) -> dict[Scoped, Partition]:
    """Note activity, and return each conversation's partition: the first that it was given."""
    salt, column = identity.salt(connection), conversations.c
    rows = [
        {
            "task": task,
            "id": name,
            "partition": partition,
            "idle_at": idle_at,
            "lot": _lot(salt, name),
        }
        for (task, name), partition in proposed.items()
    ]
    _TOUCH(connection, rows)
    query = select(column.task, column.id, column.partition).where(
        among(connection, column.task, {task for task, _ in proposed}),
        among(connection, column.id, {name for _, name in proposed}),
    )
    return {(task, name): Partition(part) for task, name, part in connection.execute(query)}


def follow(connection: Connection, moved: Mapping[Scoped, str]) -> dict[Scoped, Partition]:
    """Give conversations the place in a new task that they have in the named one, unless known."""
    names = {name for _, name in moved}
    query = select(conversations).where(
        conversations.c.task.in_({*moved.values(), *(task for task, _ in moved)})
    )
    stored = {
        (row.task, row.id): row._asdict()
        for chunk in chunks(names)
        for row in connection.execute(query.where(conversations.c.id.in_(chunk)))
    }
    rows, salt = dict[Scoped, dict[str, Any]](), identity.salt(connection)
    for (task, name), origin in moved.items():
        both = stored.get((task, name)) or stored[origin, name], stored[origin, name]
        opened = [row["opened_at"] for row in both if row["opened_at"] is not None]
        changes = {"task": task, "lot": _lot(salt, name), "opened_at": min(opened, default=None)}
        rows[task, name] = both[0] | changes
    upsert(
        connection,
        conversations,
        list(rows.values()),
        lambda new: {"lot": new.lot, "opened_at": new.opened_at},
    )
    return {scoped: Partition(row["partition"]) for scoped, row in rows.items()}


def mark_opened(connection: Connection, sealed: Iterable[Scoped], now: float) -> None:
    """Keep these out of later tests, even if they have no call now."""
    salt = identity.salt(connection)
    marked = {"partition": Partition.DECISION, "idle_at": now, "opened_at": now}
    rows = [marked | {"task": task, "id": name, "lot": _lot(salt, name)} for task, name in sealed]
    first = conversations.c.opened_at
    upsert(
        connection,
        conversations,
        rows,
        lambda new: {"opened_at": func.coalesce(first, new.opened_at)},
    )


def sealed_and_active(connection: Connection, task: str, now: float) -> tuple[int, float | None]:
    """Count a task's sealed conversations that are not yet idle, and say when the first will be."""
    query = select(func.count(), func.min(conversations.c.idle_at)).where(
        conversations.c.task == task,
        conversations.c.partition == Partition.DECISION,
        conversations.c.idle_at > now,
    )
    count, first = connection.execute(query).one()
    return count, first


def end_all(connection: Connection, now: float) -> None:
    """Treat every conversation as idle from ``now`` at the latest."""
    active = conversations.c.idle_at > now
    connection.execute(update(conversations).where(active).values(idle_at=now))


def _lot(salt: str, name: str) -> int:
    return int(digest(salt, "lot", name)[:12], 16)
