"""What `store backup` and `store copy` leave in the audit log."""

import asyncio
import contextlib
import sqlite3

import pytest

from spangate.commands.store import back_up, copy
from spangate_core.errors import StoreError
from spangate_core.store import Lane
from spangate_core.store.engine import audit, sqlite
from spangate_core.store.intake import spool
from tests.support.databases import database  # noqa: F401


@pytest.fixture
def run(store, tmp_path, monkeypatch):
    monkeypatch.setenv("SPANGATE_ACTOR", "ann")
    return lambda command, to: asyncio.to_thread(command, tmp_path / "spangate.yaml", to)


async def assert_logged_once(run, store, command, target, action):
    await run(command, target)
    with pytest.raises(StoreError):  # The target is taken now.
        await run(command, target)
    logged = await store.read(audit.latest, None, "any task")
    assert [(each.actor, each.action) for each in logged] == [("ann", action)]


async def test_a_backup_is_logged(run, store, tmp_path):
    await assert_logged_once(run, store, back_up, tmp_path / "backup.db", "backup")


@pytest.mark.real
async def test_a_copy_is_logged_in_its_source(run, store, postgres_url):
    await store.commit(Lane.SPOOL, spool.push, [("traces", b"request")], 100, 0)
    await assert_logged_once(run, store, copy, postgres_url, "copy")


async def test_a_store_that_cannot_be_written_is_still_backed_up(
    run, configure, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
    with contextlib.closing(sqlite3.connect(configure().data_dir / "spangate.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        await run(back_up, tmp_path / "backup.db")
    assert (tmp_path / "backup.db").stat().st_size
    assert "not in the audit log" in capsys.readouterr().err
