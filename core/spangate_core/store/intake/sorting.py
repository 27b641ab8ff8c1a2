"""Which rules the stored calls are sorted under. Write to it only in ``Lane.CURATION``."""

from sqlalchemy import Connection, delete, func, insert, select, update

from spangate_core.store import schema
from spangate_core.store.cases import calls
from spangate_core.store.engine import turns
from spangate_core.store.schema import sorting


def claim(connection: Connection, rules: str, *, now: float, until: float, insist: bool) -> None:
    """Make ``rules`` the store's. Unless ``insist``, wait until nobody runs with the others."""
    stored = connection.execute(select(sorting)).first()
    if stored is not None and stored.rules == rules:
        connection.execute(update(sorting).values(held_until=until))
    elif stored is None or insist or stored.held_until <= now:
        connection.execute(delete(sorting))
        after = 0 if calls.newest(connection) else None
        connection.execute(insert(sorting), {"rules": rules, "held_until": until, "after": after})


def holds(connection: Connection, rules: str) -> bool:
    return bool(connection.scalar(select(sorting.c.rules)) == rules)


def unsorted_after(connection: Connection, rules: str) -> int | None:
    """Return the position after which calls await ``rules``, if those are the store's."""
    after: int | None = connection.scalar(select(sorting.c.after).where(sorting.c.rules == rules))
    return after


def advance(connection: Connection, after: int | None) -> None:
    connection.execute(update(sorting).values(after=after))


def skip(connection: Connection, rules: str, after: int) -> None:
    """Pass over the one call after a position, unless another process has gone on from there."""
    if unsorted_after(connection, rules) == after:
        following = select(func.min(schema.calls.c.id)).where(schema.calls.c.id > after)
        advance(connection, connection.scalar(following))


def reopen(connection: Connection) -> None:
    """Have the calls that are stored from now on sorted again."""
    turns.require_alone(connection)
    after = calls.newest(connection)
    beyond = sorting.c.after.is_(None) | (sorting.c.after > after)
    connection.execute(update(sorting).where(beyond).values(after=after))
