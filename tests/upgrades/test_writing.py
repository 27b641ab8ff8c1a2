"""The fixtures are current, full, small and anonymous, and their comparison can fail."""

import asyncio
import contextlib
import json
import shutil
import socket
import sqlite3

import pytest
import zstandard

from spangate_collector.forward.local import open_local
from spangate_core.store import schema
from spangate_core.store.engine.opening import HEAD, VERSION_TABLE
from tests.upgrades import fixture, write
from tests.upgrades.comparing import losses
from tests.upgrades.fixture import RECORD, SPOOL, STORE, Fixture, rows_of
from tests.upgrades.product import HOLDER

HOW = "Run: .venv/bin/python -m tests.upgrades.write"


@pytest.fixture
def current(tmp_path):
    async def create():
        async with open_local(tmp_path / "empty"):
            pass

    asyncio.run(create())
    folder = fixture.FOLDER / fixture.name_of(HEAD, tmp_path / "empty" / SPOOL)
    assert folder.exists(), f"this format has no fixture. {HOW}"
    return Fixture(folder)


def test_the_current_format_has_a_fixture_with_rows_in_every_table(current, tmp_path):
    rows = rows_of(current.unpack(STORE, tmp_path))
    # Only format 0001 writes `traffic`, and its fixture has the rows.
    assert [name for name in rows if not rows[name]] == ["traffic"], "history.py must fill these"
    found = {name: set(each[0]) for name, each in rows.items() if each and name != VERSION_TABLE}
    tables = schema.metadata.tables.items()
    columns = {name: set(table.columns.keys()) for name, table in tables if name != "traffic"}
    assert found == columns, f"the fixture is older than the schema. {HOW} --force"
    assert [row for row in rows["pairs"] if row["graded_at"] is None]
    assert [row for row in rows["feedback"] if row["body"]]
    assert len([row for row in rows["calls"] if row["preamble"]]) > len(rows["preambles"])


def test_a_fixture_is_not_overwritten(current, tmp_path):
    (kept := tmp_path / current.name).mkdir()
    with pytest.raises(SystemExit, match="was left alone"):
        write.write(tmp_path)
    assert list(kept.iterdir()) == []


def test_a_fixture_is_small_and_names_no_process(old, tmp_path):
    assert sum(path.stat().st_size for path in old.folder.iterdir()) < 200_000
    rows = rows_of(old.unpack(STORE, tmp_path))
    assert {row["holder"] for row in rows["leases"] + rows["reservations"]} == {HOLDER}


def test_a_name_is_found_inside_a_compressed_value(current, tmp_path):
    shutil.copy(current.unpack(SPOOL, tmp_path), tmp_path / STORE)
    (tmp_path / RECORD).write_text(json.dumps({"requests": {}}))
    said = zstandard.compress(f"ran on {socket.gethostname()}; ".encode() * 9)
    with contextlib.closing(sqlite3.connect(tmp_path / STORE)) as database, database:
        database.execute("UPDATE outbox SET request = ?", [said])
    assert socket.gethostname() in write.marks_of_this_machine(tmp_path)


@pytest.mark.parametrize(
    ("printed", "found"),
    [
        ({"a": [{"b": 0.1 + 0.2, "new": 1}], "new": 2}, []),
        ({"a": [{"b": 0.31}]}, ["/a/0/b was 0.3, and is 0.31"]),
        ({"a": [{}]}, ["/a/0/b is gone"]),
        ({"a": [{"b": 0.3}] * 2}, ["/a had 1 items, and has 2"]),
        ({"a": None}, ["/a was [{'b': 0.3}], and is None"]),
    ],
)
def test_only_additions_pass_the_comparison(printed, found):
    assert list(losses({"a": [{"b": 0.3}]}, printed)) == found
