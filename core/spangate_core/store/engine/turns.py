"""Let collectors work side by side on PostgreSQL, in ``Lane.PREPARING``.

Each claims the names of what it works on, and passes over those that another has. Claims end with
the transaction. Collectors write ``side_by_side``, and only what is rare needs ``Lane.CURATION`` to
itself. SQLite has one writer, so there every claim succeeds.
"""

import contextlib
from collections.abc import Collection, Iterator

from sqlalchemy import ARRAY, ColumnElement, Connection, Text, func, literal, select
from sqlalchemy.exc import DBAPIError

from spangate_core.store.engine.database import Lane, hold
from spangate_core.store.engine.driver import LOCK_SPACE

# The server's table of locks is shared by all sessions, and by default holds about 8,000.
_MOST_CLAIMS = 1536
_BESIDE = "beside others"


class NeedsTurn(Exception):
    """This work cannot be done while others write."""


def has_one_writer(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def claimed(name: ColumnElement[str]) -> ColumnElement[bool]:
    """Claim the name in each row that this is asked of. It is false where another has it."""
    return func.pg_try_advisory_xact_lock(_key(name))


def taken(connection: Connection, names: Collection[str]) -> set[str]:
    """Claim these names, and return those that other transactions have."""
    if has_one_writer(connection):
        return set()
    if len(names) > _MOST_CLAIMS:
        raise NeedsTurn
    name = func.unnest(literal(list(names), ARRAY(Text))).column_valued()
    return set(connection.scalars(select(name).where(~claimed(name))))


def share(connection: Connection) -> None:
    """Enter ``Lane.CURATION`` together with other collectors, for the rest of the transaction."""
    if not has_one_writer(connection):
        connection.execute(select(func.pg_advisory_xact_lock_shared(LOCK_SPACE, Lane.CURATION)))


@contextlib.contextmanager
def side_by_side(connection: Connection) -> Iterator[None]:
    """As ``share``, but an exception undoes all, and leaves the lane so that a turn can follow."""
    with connection.begin_nested():
        share(connection)
        marks = connection.info
        marks[_BESIDE] = True
        try:
            yield
        except DBAPIError as refusal:  # As when the server has no room for more claims.
            raise NeedsTurn from refusal
        finally:
            del marks[_BESIDE]


def is_beside_others(connection: Connection) -> bool:
    return _BESIDE in connection.info


def require_alone(connection: Connection) -> None:
    """Call this before a write that no claim protects."""
    if is_beside_others(connection):
        raise NeedsTurn


def take_turn(connection: Connection, after: str | None) -> None:
    """Have ``Lane.CURATION`` alone, once the transaction that claimed this name has ended."""
    if after is not None:
        connection.execute(select(func.pg_advisory_xact_lock_shared(_key(literal(after)))))
    hold(connection, Lane.CURATION)


def _key(name: ColumnElement[str]) -> ColumnElement[int]:
    return func.hashtextextended(name, 0)
