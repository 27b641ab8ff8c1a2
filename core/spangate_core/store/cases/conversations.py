"""Conversations, and the threads by which a call without an id finds its own."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from spangate_core.clock import DAY
from spangate_core.records.calls import Call
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.store.engine import identity
from spangate_core.store.engine.sql import Insert, among, chunks, upsert
from spangate_core.store.schema import conversations, threads

#: A task and a conversation's id. Each task has its own shares, so each has its own partitions.
Scoped = tuple[str, str]

_PART = re.compile(r"#part-[0-9a-f]{16}\Z")
_SAVE_THREADS = Insert(
    threads, lambda new: {name: new[name] for name in ("conversation", "followers", "check_at")}
)
# One that sampling has spared gets its lot back, or its further turns would push out all others.
_TOUCH = Insert(conversations, lambda new: {"idle_at": new.idle_at, "lot": new.lot})


class Thread(NamedTuple):
    #: ``None`` where several share it.
    conversation: str | None
    #: The calls that have gone on from it, where that is counted.
    followers: int = 0


def part_of(id: str, first: Call) -> str:
    """Name the conversation that a call starts under an id that has too many calls."""
    return f"{id}#part-{digest(first.trace_id, first.span_id)[:16]}"


def id_of(conversation: str) -> str:
    """Return the id by which the application knows a conversation."""
    return _PART.sub("", conversation)


def of_threads(connection: Connection, digests: Iterable[str]) -> dict[str, Thread]:
    query = select(*threads.c["digest", "conversation", "followers"])
    found = connection.execute(query.where(among(connection, threads.c.digest, digests)))
    return {row.digest: Thread(row.conversation, row.followers or 0) for row in found}


def save_threads(
    connection: Connection, found: Mapping[str, Thread], now: float, retention: float
) -> None:
    # Nothing shows when the last of several conversations has gone, so a shared one lasts in full.
    soon, late = next_check(now, retention), math.ceil(now + retention)
    rows = [
        {"digest": key, **thread._asdict(), "check_at": soon if thread.conversation else late}
        for key, thread in found.items()
    ]
    _SAVE_THREADS(connection, rows)


def own(known: dict[str, Thread], thread: str, id: str) -> Thread:
    """Note in ``known`` that a conversation has ended a thread, which others may have too."""
    shared = thread in known and known[thread].conversation != id
    known[thread] = Thread(None if shared else id)
    return known[thread]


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
            "lot": lot_of(salt, name),
        }
        for (task, name), partition in proposed.items()
    ]
    _TOUCH(connection, rows)
    query = select(column.task, column.id, column.partition).where(
        among(connection, column.task, {task for task, _ in proposed}),
        among(connection, column.id, {name for _, name in proposed}),
    )
    return {(task, name): Partition(part) for task, name, part in connection.execute(query)}


def existing(connection: Connection, task: str, names: Iterable[str]) -> set[str]:
    theirs = conversations.c.task == task, among(connection, conversations.c.id, names)
    return set(connection.scalars(select(conversations.c.id).where(*theirs)))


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
        changes = {"task": task, "lot": lot_of(salt, name), "opened_at": min(opened, default=None)}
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
    rows = [marked | {"task": task, "id": name, "lot": lot_of(salt, name)} for task, name in sealed]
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


def lot_of(salt: str, name: str) -> int:
    return int(digest(salt, "lot", name)[:12], 16)
