"""What a sidecar has acknowledged is in the file that the next start reads."""

import asyncio
import contextlib
import shutil
import sqlite3

import pytest

from spangate_collector.forward.local import open_local
from spangate_core.config import Config
from spangate_core.errors import StoreError
from tests.collector.forward.test_outbox import empty

CONFIG = Config(forward=[{"endpoint": "127.0.0.1:1", "name": "hub"}])
#: What an imagined later release does to a spool.
ADDITIONS = """
    ALTER TABLE outbox ADD COLUMN tries INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE notes AS SELECT 'kept';
    CREATE TABLE identity (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    PRAGMA user_version = 2
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data ?#"


async def after_a_crash(folder):
    """Return what a new sidecar would find, without a clean close of the running one."""
    copy = shutil.copytree(folder, folder.with_name("copy"))
    async with open_local(copy) as outbox:
        found = [request for _, request in await empty(outbox, "hub")]
    shutil.rmtree(copy)
    return found


@pytest.mark.parametrize("deleted", ["spool.db", "spool.db-wal", "spool.db*", "*", "the folder"])
async def test_a_deleted_spool_is_written_anew(folder, deleted, caplog):
    async with open_local(folder) as outbox:
        await outbox.push(CONFIG, "traces", b"in flight")
        ((in_flight, _, _),) = await outbox.take("hub", 10)
        await outbox.push(CONFIG, "traces", b"before")
        for path in folder.glob(deleted):
            path.unlink()
        if deleted == "the folder":
            shutil.rmtree(folder)
        await outbox.push(CONFIG, "traces", b"after")
        assert await after_a_crash(folder) == [b"in flight", b"before", b"after"]
        await outbox.finish("hub", [in_flight], [])
        await outbox.push(CONFIG, "traces", b"later")
        assert await after_a_crash(folder) == [b"before", b"after", b"later"]
        assert (folder / "spool.db").stat().st_mode & 0o777 == 0o600
        with pytest.raises(StoreError, match="another sidecar uses"):
            await open_local(folder).__aenter__()
    assert ["written anew" in message for message in caplog.messages] == [True]


async def test_a_backlog_is_saved_though_nothing_more_arrives(folder):
    async with open_local(folder) as outbox:
        await outbox.push(CONFIG, "traces", b"waiting")
        shutil.rmtree(folder)
        await outbox.take("hub", 10)
        assert await after_a_crash(folder) == [b"waiting"]


async def test_a_replaced_spool_is_left_alone_and_nothing_is_acknowledged(folder, tmp_path, caplog):
    async with open_local(tmp_path / "other") as other:
        await other.push(CONFIG, "traces", b"theirs")
    async with open_local(folder) as outbox:
        await outbox.push(CONFIG, "traces", b"ours")
        (tmp_path / "other" / "spool.db").replace(folder / "spool.db")
        with pytest.raises(StoreError, match="replaced by another file"):
            await outbox.push(CONFIG, "traces", b"refused")
        assert await empty(outbox, "hub") == [("traces", b"ours")]
        assert (await outbox.sizes(), await after_a_crash(folder)) == ({"hub": 0}, [b"theirs"])
        assert ["was replaced" in message for message in caplog.messages] == [True]
        (folder / "spool.db").unlink()
        await outbox.push(CONFIG, "traces", b"again")
        assert await after_a_crash(folder) == [b"again"]


async def test_a_sender_that_goes_away_holds_up_no_other(folder):
    async with open_local(folder) as outbox:
        gone, stays = (asyncio.create_task(outbox.push(CONFIG, "logs", b"x")) for _ in range(2))
        await asyncio.sleep(0)
        gone.cancel()
        assert await asyncio.wait_for(stays, 30)
        assert (len(await empty(outbox, "hub")), await outbox.sizes()) == (2, {"hub": 0})


@pytest.mark.parametrize("crashed", [False, True])
@pytest.mark.parametrize(
    "mark",
    ["INSERT INTO identity VALUES ('oldest_reader', 2)", "", "DROP TABLE identity"],
    ids=["too new", "no row", "no table"],
)
async def test_a_spool_too_new_is_refused_and_left_unchanged(folder, tmp_path, crashed, mark):
    def files():
        kept = (path for path in folder.iterdir() if path.name in ("spool.db", "spool.db-wal"))
        return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in kept}

    async with open_local(written := tmp_path / "later") as outbox:
        await outbox.push(CONFIG, "traces", b"waiting")
    with contextlib.closing(sqlite3.connect(written / "spool.db")) as later:
        assert later.execute("PRAGMA user_version").fetchall() == [(1,)]
        later.executescript(f"{ADDITIONS}; {mark}")
        if not crashed:
            later.close()
        shutil.copytree(written, folder)
    before = files()
    with pytest.raises(StoreError, match="later release: its format is 2"):
        await open_local(folder).__aenter__()
    assert (files(), len(before)) == (before, 1 + crashed)


async def test_a_spool_of_the_next_release_is_used_and_keeps_its_format(folder):
    async with open_local(folder) as outbox:
        await outbox.push(CONFIG, "traces", b"theirs")
    with contextlib.closing(sqlite3.connect(folder / "spool.db")) as later:
        later.executescript(f"{ADDITIONS}; INSERT INTO identity VALUES ('oldest_reader', 1)")
    async with open_local(folder) as outbox:
        await outbox.push(CONFIG, "traces", b"ours")
        (folder / "spool.db").unlink()  # Its copy must be as new.
        await outbox.push(CONFIG, "logs", b"more")
        assert [each for _, each in await empty(outbox, "hub")] == [b"theirs", b"ours", b"more"]
    with contextlib.closing(sqlite3.connect(folder / "spool.db")) as later:
        # Or the next release would add its columns a second time.
        assert later.execute("PRAGMA user_version").fetchall() == [(2,)]
        assert later.execute("SELECT * FROM notes").fetchall() == [("kept",)]
