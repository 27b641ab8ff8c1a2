"""The file of a sidecar's spool: one SQLite table. Every call blocks, and belongs on one thread."""

import contextlib
import fcntl
import itertools
import logging
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from spangate_collector.forward.outbox import BATCH_BYTES, BATCH_ROWS, Queued
from spangate_core.errors import StoreError

log = logging.getLogger(__name__)

FILE_NAME = "spool.db"
#: Kept in ``user_version``. CONTRIBUTING.md says how to change it so that a rollback works.
_FORMAT = 1
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = 8388608;
CREATE TABLE IF NOT EXISTS outbox (
    id INTEGER PRIMARY KEY, destination TEXT NOT NULL, signal TEXT NOT NULL, request BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS outbox_by_destination ON outbox (destination);
"""
# By name, since a later release may have added columns.
_ADD = "INSERT INTO outbox (destination, signal, request) VALUES (?, ?, ?)"

#: A destination, a signal, and a request as protobuf compressed with zstd.
Row = tuple[str, str, bytes]
_Inode = tuple[int, int] | None


class SpoolFile:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._journal, self._index = (folder / f"{FILE_NAME}-{end}" for end in ("wal", "shm"))
        self._inodes: dict[Path, _Inode] = {}
        self._replaced = False
        with self._reported(), contextlib.ExitStack() as locks:
            self._locks = locks
            self._lock()
            self._check_format()
            self._connect()
            self._locks = locks.pop_all()

    def close(self) -> None:
        with self._locks:
            self._connection.close()

    def sizes(self) -> Counter[str]:
        held = "SELECT destination, sum(length(request)) FROM outbox GROUP BY destination"
        with self._reported():
            return Counter(dict(self._connection.execute(held)))

    def add(self, rows: Sequence[Row]) -> None:
        """Return once the rows are where the next start will find them."""
        with self._reported():
            self._keep_in_place()
            with self._connection:
                self._connection.executemany(_ADD, rows)

    def oldest(self, destination: str, after: int = 0) -> list[Queued]:
        # A backlog is saved even if nothing more arrives, and sent even if it cannot be saved.
        with contextlib.suppress(StoreError), self._reported():
            self._keep_in_place()
        first = "FROM outbox WHERE destination = ? AND id > ? ORDER BY id LIMIT ?"
        execute = self._connection.execute
        with self._reported():
            lengths = execute(f"SELECT length(request) {first}", (destination, after, BATCH_ROWS))
            totals = itertools.accumulate(size for (size,) in lengths)
            count = sum(total <= BATCH_BYTES for total in totals) or 1
            return execute(
                f"SELECT id, signal, request {first}", (destination, after, count)
            ).fetchall()

    def remove(self, ids: Sequence[int]) -> None:
        with self._reported(), self._connection:
            self._connection.executemany("DELETE FROM outbox WHERE id = ?", zip(ids))

    def put_last(self, id: int) -> None:
        move = "UPDATE outbox SET id = (SELECT max(id) + 1 FROM outbox) WHERE id = ?"
        with self._reported(), self._connection:
            self._connection.execute(move, (id,))

    def _lock(self) -> None:
        """The sizes are kept in memory, so the spool cannot be shared."""
        path = self._path.with_suffix(".lock")
        if self._is_ours(path):
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            try:
                fcntl.flock(stack.enter_context(path.open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(
                    f"another sidecar uses {path.parent}. Give each its own data_dir."
                ) from None
            self._locks.enter_context(stack.pop_all())
        self._note(path)

    def _check_format(self) -> None:
        """Refuse a newer format, unless it only added what this release can ignore."""
        if not self._path.exists():
            self._path.touch(mode=0o600)
        # A connection that may write folds the journal into the file as it closes.
        mode = "ro" if self._journal.exists() else "rw"
        uri = f"{self._path.absolute().as_uri()}?mode={mode}"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            version = _format(connection)
            too_new = version > _FORMAT and (_oldest_reader(connection) or version) > _FORMAT
        if too_new:
            raise StoreError(
                f"spool {self._path} was written by a later release: its format is {version}, and "
                f"this one reads up to {_FORMAT}. Upgrade Spangate, or use another data_dir."
            )

    def _connect(self) -> None:
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(contextlib.closing(sqlite3.connect(self._path)))
            connection.executescript(_SCHEMA)
            # A later release's format stays, or that release would migrate the file again.
            if _format(connection) < _FORMAT:
                connection.execute(f"PRAGMA user_version = {_FORMAT}")
            stack.pop_all()
        self._connection = connection
        self._note(self._path, self._journal, self._index)

    def _keep_in_place(self) -> None:
        """SQLite goes on writing to a file that has lost its name, which no restart would read."""
        if self._is_ours(self._path) and self._is_ours(self._journal):
            return
        if self._path.exists() and not self._is_ours(self._path):
            raise self._give_way()
        self._lock()
        # What waits can still be read through the open file, and keeps its ids.
        old, copy = self._connection, self._path.with_suffix(".new")
        try:
            copy.unlink(missing_ok=True)
            copy.touch(mode=0o600)
            with contextlib.closing(sqlite3.connect(copy)) as target:
                old.backup(target)
            self._journal.unlink(missing_ok=True)
            self._index.unlink(missing_ok=True)
            copy.replace(self._path)
        finally:
            copy.unlink(missing_ok=True)
        self._note(self._path)
        # SQLite syncs the folder as it creates the journal, which makes the new name durable.
        self._connect()
        old.close()
        self._replaced = False
        log.warning(
            "the spool's file is gone; it was written anew, with all that waited in it",
            extra={"path": str(self._path)},
        )

    def _give_way(self) -> StoreError:
        """Leave another's file as it is. At the next start our journal would be played into it."""
        for path in filter(self._is_ours, (self._journal, self._index)):
            path.unlink()
        message = (
            f"spool {self._path} was replaced by another file, so nothing more is accepted. "
            "Remove that file, or restart the sidecar to use it."
        )
        if not self._replaced:
            self._replaced = True
            log.error(message)
        return StoreError(message)

    def _note(self, *paths: Path) -> None:
        self._inodes |= {path: _inode(path) for path in paths}

    def _is_ours(self, path: Path) -> bool:
        """An inode is not given to another file while we hold ours open."""
        return (found := _inode(path)) is not None and found == self._inodes.get(path)

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"spool {self._path}: {error.strerror}. Check data_dir.") from None
        except sqlite3.Error as error:
            raise StoreError(f"spool {self._path}: {error}.") from None


def _format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _oldest_reader(connection: sqlite3.Connection) -> int | None:
    """Return the oldest format whose release can use this spool, if a later one has stated it."""
    if not connection.execute("PRAGMA table_info(identity)").fetchall():
        return None
    stated = "SELECT CAST(value AS INTEGER) FROM identity WHERE name = 'oldest_reader'"
    return next((int(value) for (value,) in connection.execute(stated)), None)


def _inode(path: Path) -> _Inode:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_dev, found.st_ino
