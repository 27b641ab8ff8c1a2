"""Copy a SQLite store whole: to a file while it is in use, or to PostgreSQL."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, delete, func, insert, select, text

from spangate_core.errors import StoreError
from spangate_core.store import schema
from spangate_core.store.engine.opening import HEAD, VERSION_TABLE

_ROWS_AT_ONCE = 200
# A new store has its own salt, which the copy replaces; and no daemon holds a lease on a copy.
_REPLACED, _LEFT_BEHIND = schema.identity, schema.leases


def back_up(source: Path, target: Path) -> None:
    """Write one consistent snapshot. The target appears only when it is whole."""
    try:
        if target.exists():
            raise FileExistsError
        with tempfile.NamedTemporaryFile(dir=target.parent, suffix=".partial") as draft:
            with contextlib.closing(sqlite3.connect(source, timeout=30)) as store:
                store.execute("VACUUM INTO ?", [draft.name])
            os.fsync(draft.fileno())
            os.link(draft.name, target)
    except FileExistsError:
        raise StoreError(f"{target} exists, and was left alone. Name a new file.") from None
    except OSError as error:
        raise StoreError(f"{target}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise StoreError(f"cannot back {source} up to {target}: {error}.") from None


def copy_into(target: Connection, source: Path) -> dict[str, int]:
    """Fill an empty store from one snapshot of ``source``, and return the rows by table."""
    tables = [table for table in schema.metadata.sorted_tables if table is not _LEFT_BEHIND]
    for table in schema.metadata.sorted_tables:
        if table is not _REPLACED and target.execute(select(table).limit(1)).first():
            raise StoreError(
                f"the target is in use: its table {table.name} has rows. Nothing was copied. "
                "Copy into a new database, before any replica starts on it."
            )
    target.execute(delete(_REPLACED))
    counts = dict.fromkeys((table.name for table in tables), 0)
    engine = create_engine(URL.create("sqlite", database=str(source)), poolclass=NullPool)
    with engine.connect() as origin:
        # After a rollback it has tables or columns that this release would leave behind.
        if (stated := origin.scalar(text(f"SELECT * FROM {VERSION_TABLE}"))) != HEAD:
            raise StoreError(
                f"{source} has format {stated}, and this release writes {HEAD}, so nothing was "
                "copied. Copy it with the release that last upgraded it."
            )
        origin.exec_driver_sql("BEGIN")
        news = _news(origin)
        for table in tables:
            for rows in origin.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                target.execute(insert(table), [dict(row) for row in rows])
                counts[table.name] += len(rows)
            if counts[table.name] and (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(select(func.setval(sequence, func.max(serial))))
        origin.rollback()  # Out of the snapshot.
        if _news(origin) != news:
            raise StoreError(f"{source} changed meanwhile, so nothing was copied. Stop it first.")
    return counts


def _news(origin: Connection) -> list[object]:
    """Return what moves when something new comes in or is paid for.

    An idle server writes too, but only what its successor does again: curation, retention, leases.
    """
    marks = (
        func.sum(schema.spend.c.calls),
        func.max(schema.reservations.c.expires_at),
        func.max(schema.audit.c.id),
        *(func.max(t.c.at) for t in (schema.labels, schema.item_labels, schema.outcomes)),
    )
    queued = text("SELECT sum(seq) FROM sqlite_sequence WHERE name IN ('spool', 'outbox')")
    return [origin.scalar(queued), *(origin.scalar(select(mark)) for mark in marks)]
