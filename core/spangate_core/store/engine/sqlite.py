"""The store in one file. A transaction runs whole in a thread, since each hop to one is costly."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, QueuePool, create_engine

from spangate_core.errors import StoreError
from spangate_core.store.engine.driver import ENGINE_OPTIONS, Unavailable

T = TypeVar("T")

_BUSY_SECONDS = 30
_READERS = 8
# A step's changed pages must fit, or they are written to the log more than once.
_CACHE_KIB = 32 * 1024
# A long read makes the log grow, and by default it never shrinks.
_LOG_BYTES = 64 * 2**20
# Each step rewrites much the same pages of the indexes. Several steps share one copy to the file.
_LOG_PAGES = 6000


class Sqlite:
    has_one_writer = True

    def __init__(self, path: Path) -> None:
        """Create the file if it is not there."""
        self.name = str(path)
        self._path = path.absolute()
        self._log = Path(f"{path.resolve()}-wal")
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            _use_write_ahead_log(path)
            # While one connection is open, SQLite keeps its log in the same file.
            self._keeper = self._connect()
            self._keeper.execute("PRAGMA schema_version")
            self._files = self._inodes()
        except OSError as error:
            raise StoreError(f"store {path}: {error.strerror}. Check data_dir.") from None
        except sqlite3.Error as error:
            raise StoreError(f"store {path}: {error}. Check data_dir.") from None
        self._readers, self._writer = ThreadPoolExecutor(_READERS), ThreadPoolExecutor(1)
        # The writer has a connection of its own, since another's commit empties its page cache.
        self._reading, self._writing = (
            create_engine(
                "sqlite://",
                creator=creator,
                poolclass=QueuePool,
                pool_size=size,
                pool_use_lifo=True,
                **ENGINE_OPTIONS,
            )
            for creator, size in ((self._connect, _READERS), (self._connect_writer, 1))
        )

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._readers, self._transact, self._reading.connect, "BEGIN", query
        )

    async def write(self, lane: int, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(
            self._writer, self._transact, self._writing.connect, "BEGIN IMMEDIATE", work
        )

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        for threads, engine in (self._readers, self._reading), (self._writer, self._writing):
            threads.shutdown()
            engine.dispose()
        self._keeper.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            # The driver must not begin transactions: it does so late, and never for reads or DDL.
            isolation_level=None,
            check_same_thread=False,
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        return connection

    def _connect_writer(self) -> sqlite3.Connection:
        connection = self._connect()
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
        return connection

    def _transact(
        self, connect: Callable[[], Connection], begin: str, work: Callable[[Connection], T]
    ) -> T:
        self._require_files()
        try:
            with connect() as connection, connection.begin():
                native: Any = connection.connection.dbapi_connection
                native.execute(begin)
                result = work(connection)
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            if type(cause) not in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise
            advice = ". Check the free space on its disk" if "disk I/O" in str(cause) else ""
            raise Unavailable(self.name, f"{cause}{advice}") from None
        self._require_files()
        return result

    def _require_files(self) -> None:
        """SQLite goes on writing to a file that was deleted, where nobody will find the data."""
        with contextlib.suppress(OSError):
            if self._inodes() == self._files:
                return
        raise Unavailable(
            self.name, "the file was deleted or replaced while in use. Restore it, and restart"
        )

    def _inodes(self) -> list[int]:
        return [self._path.stat().st_ino, self._log.stat().st_ino]


def _use_write_ahead_log(path: Path) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            with contextlib.closing(sqlite3.connect(path)) as connection:
                # Holds a typical call whole. A call also rewrites a page of each of five indexes.
                connection.execute("PRAGMA page_size = 8192")
                if not connection.execute("PRAGMA page_count").fetchone()[0]:
                    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
                connection.execute("PRAGMA journal_mode = WAL")
                return
        except sqlite3.OperationalError as error:
            # Two processes that create one store race here, and SQLite does not wait for this lock.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def spare_pages(connection: Connection) -> int:
    """Count the free pages of a SQLite store, if they are more than it will soon fill again."""
    if connection.dialect.name != "sqlite":
        return 0
    free, pages, shrinks = connection.exec_driver_sql(
        "SELECT * FROM pragma_freelist_count, pragma_page_count, pragma_auto_vacuum"
    ).one()
    return int(free) if shrinks and free > max(pages // 32, 64) else 0


def shrink(connection: Connection) -> None:
    """Give some free pages back to the file system, as after a backlog."""
    native: Any = connection.connection.dbapi_connection
    # One at a time, since the driver takes only one step of a statement that has no columns.
    for _ in range(min(spare_pages(connection), 1000)):
        native.execute("PRAGMA incremental_vacuum(1)").close()
