"""Remove the hashes that outlast a call: of its ids, and of the thread that it ended.

Every call leaves some, even one that is never stored. So this runs beside collectors that file.
"""

from sqlalchemy import Connection, Select, delete, exists, select, update

from spangate_core.store.cases.calls import has_id
from spangate_core.store.engine import turns
from spangate_core.store.engine.sql import among
from spangate_core.store.intake import sampled
from spangate_core.store.schema import threads


def any_due(connection: Connection, now: float) -> bool:
    due = sampled.expired(now), _due_threads(now)
    return any(connection.execute(each.limit(1)).first() for each in due)


def expire(connection: Connection, now: float, again: int, limit: int) -> bool:
    """In ``Lane.PREPARING``. Remove some, or return false if another collector is at it."""
    turns.share(connection)
    if turns.taken(connection, ["expired hashes"]):
        return False
    sampled.remove(connection, connection.scalars(sampled.expired(now).limit(limit)).all())
    found = connection.scalars(_due_threads(now).limit(limit)).all()
    # A collector may have saved one again meanwhile.
    these = among(connection, threads.c.digest, found), threads.c.check_at + 0 <= int(now)
    unused = ~exists().where(has_id(threads.c.conversation))
    connection.execute(delete(threads).where(*these, unused))
    connection.execute(update(threads).where(*these).values(check_at=again))
    return True


def _due_threads(now: float) -> Select[str]:
    check_at = threads.c.check_at
    return select(threads.c.digest).where(check_at <= int(now)).order_by(check_at)
