"""What people were shown to review or label, and who has it now. Write only in ``Lane.GATES``."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select, update

from spangate_core.store.engine.sql import among, upsert
from spangate_core.store.schema import showings

#: Whoever walks away keeps an item from the others for this long.
HOLD_SECONDS = 300

_FREE = {"holder": "", "until": 0, "skipped_at": None}


def next_for(connection: Connection, waiting: Sequence[str], holder: str, now: float) -> str | None:
    """Return the item that they hold, else the first that nobody does, with their skipped last."""
    query = select(showings).where(among(connection, showings.c.item, waiting))
    rows = connection.execute(query).all()
    taken = {row.item for row in rows if row.holder != holder and row.until > now}
    own = {row.item: row.skipped_at or -row.until for row in rows if row.holder == holder}
    free = (item for item in waiting if item not in taken)
    return min(free, key=lambda item: own.get(item, 0), default=None)


def hold(connection: Connection, item: str, holder: str, now: float) -> bool:
    """Return false if someone else has it."""
    row = connection.execute(select(showings).where(showings.c.item == item)).first()
    if row and row.holder != holder and row.until > now:
        return False
    held = {"holder": holder, "until": now + HOLD_SECONDS, "skipped_at": None}
    upsert(connection, showings, [{"item": item, "first_at": now} | held], lambda _new: held)
    return True


def note(connection: Connection, items: Iterable[str], now: float) -> None:
    """A sheet holds nothing, since it may never come back."""
    upsert(connection, showings, [{"item": item, "first_at": now} | _FREE for item in items])


def skip(connection: Connection, item: str, holder: str, now: float) -> None:
    theirs = showings.c.item == item, showings.c.holder == holder
    connection.execute(update(showings).where(*theirs).values(until=0, skipped_at=now))


def release(connection: Connection, item: str) -> None:
    connection.execute(update(showings).where(showings.c.item == item).values(_FREE))


def release_all(connection: Connection, holder: str) -> None:
    connection.execute(update(showings).where(showings.c.holder == holder).values(_FREE))


def remove(connection: Connection, item: str) -> None:
    connection.execute(delete(showings).where(showings.c.item == item))
