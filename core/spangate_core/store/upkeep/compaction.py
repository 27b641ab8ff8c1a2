"""Rewrite a store's files, since deleted rows linger in them."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

from sqlalchemy import make_url

from spangate_core.errors import StoreError
from spangate_core.store import schema

_BUSY_SECONDS, _POLL_SECONDS = 60, 0.05
# Nobody can use a table while it is rewritten, or while the rewrite waits for its lock.
_LARGEST_TABLE, _LOCK_WAIT = 2**30, "5s"
# A rewrite keeps the rows that an older transaction could still see.
_OLDER = """
    SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND (
        age(backend_xid) > age($1::text::xid)
        OR (datname = current_database() AND age(backend_xmin) > age($1::text::xid))
    )
"""
_FILE = "SELECT pg_relation_filenode($1::text), pg_total_relation_size($1::text)"


def compact_sqlite(path: Path) -> None:
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as store:
            store.execute("VACUUM")
            # This does not wait for another process's checkpoint, as it does for readers.
            deadline = time.monotonic() + _BUSY_SECONDS
            while store.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("another process is still reading it")
                time.sleep(_POLL_SECONDS)
    except sqlite3.Error as error:
        raise StoreError(
            f"the rows are erased, but their bytes may remain in {path}: {error}. "
            "Run the same command again; it needs free space of twice the store's size."
        ) from None


async def compact_postgresql(address: str) -> list[str]:
    """Return the tables that are left as they were: too large, too busy, or another user's."""
    import asyncpg

    dsn = make_url(address).set(drivername="postgresql").render_as_string(hide_password=False)
    left, failures = sorted(schema.metadata.tables), (asyncpg.PostgresError, OSError)
    with contextlib.suppress(*failures, asyncpg.InterfaceError):
        connection = await asyncpg.connect(dsn)
        try:
            now = await connection.fetchval("SELECT pg_current_xact_id()::xid::text")
            async with asyncio.timeout(_BUSY_SECONDS):
                while await connection.fetchval(_OLDER, now):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
            await connection.execute(f"SET lock_timeout = '{_LOCK_WAIT}'")
            for table in list(left):
                file, size = await connection.fetchrow(_FILE, table)
                if size <= _LARGEST_TABLE:
                    with contextlib.suppress(*failures):
                        # The planner's statistics quote common values.
                        await connection.execute(f'VACUUM (FULL, ANALYZE) "{table}"')
                if await connection.fetchval(_FILE, table) != file:
                    left.remove(table)
        finally:
            await connection.close()
    return left
