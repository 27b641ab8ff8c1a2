"""Copying a store to PostgreSQL while its server runs."""

import contextlib
import sqlite3

import pytest
from sqlalchemy import event

from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.store import Lane, open_store
from spangate_core.store.intake import spool
from spangate_core.store.upkeep import transfer

HOUSEKEEPING = "DELETE FROM spool; INSERT INTO retention VALUES (1)"
NEWS = [
    "INSERT INTO spool VALUES (NULL, 'traces', 1, 1, x'00')",
    "INSERT INTO spend VALUES ('2026-01-05', 'g', 'm', 'replay', 1, 1, 0)",
]


@pytest.mark.real
@pytest.mark.parametrize("meanwhile", [HOUSEKEEPING, *NEWS])
async def test_only_what_would_be_lost_fails_a_copy(tmp_path, postgres_url, meanwhile):
    path, pending = tmp_path / "spangate.db", [meanwhile]

    def write(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT") and pending:
            with contextlib.closing(sqlite3.connect(path)) as server:
                server.executescript(pending.pop())

    def copy(target):
        event.listen(target, "before_cursor_execute", write)
        return transfer.copy_into(target, path)

    async with (
        open_store(Config(data_dir=tmp_path)) as source,
        open_store(Config(store=postgres_url)) as target,
    ):
        await source.commit(Lane.SPOOL, spool.push, [("traces", b"request")], 100, 0)
        if meanwhile == HOUSEKEEPING:
            counts = await target.commit(Lane.SCHEMA, copy)
            assert (counts["spool"], counts["retention"]) == (1, 0)
        else:
            with pytest.raises(StoreError, match="changed meanwhile"):
                await target.commit(Lane.SCHEMA, copy)
    assert not pending
