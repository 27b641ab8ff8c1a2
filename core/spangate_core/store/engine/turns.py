"""Let collectors prepare different steps of one queue at once, in ``Lane.PREPARING``.

A claim only keeps two from doing the same work. It ends with its transaction, and nothing rests on
it: what was prepared is checked, and written, in ``Lane.CURATION``.
"""

from collections.abc import Iterable

from sqlalchemy import BigInteger, BindParameter, Connection, func, literal, select

from spangate_core.records.digest import digest
from spangate_core.store.engine.database import Lane, hold


def claim(connection: Connection, step: object) -> bool:
    """Return whether no other transaction had claimed the step of this name."""
    if connection.dialect.name == "sqlite":
        return True
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_key(step)))))


def take_turn(connection: Connection, after: Iterable[object] = ()) -> None:
    """Enter ``Lane.CURATION`` once those who claimed these steps are done.

    They must be earlier in an order that all agree on, or two could wait for each other.
    """
    for step in after:
        connection.execute(select(func.pg_advisory_xact_lock_shared(_key(step))))
    hold(connection, Lane.CURATION)


def _key(step: object) -> BindParameter[int]:
    return literal(int(digest(step)[:15], 16), BigInteger)
