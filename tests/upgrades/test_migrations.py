"""Each migration leaves a store that the release before it can use."""

import asyncio
import shutil
from importlib import resources

import pytest

from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.store import Lane, open_store
from spangate_core.store.engine.opening import FILE_NAME, HEAD
from spangate_core.store.upkeep import transfer
from tests.upgrades import formats
from tests.upgrades.comparing import losses_in_reports
from tests.upgrades.fixture import STORE, fixtures
from tests.upgrades.product import running

STATES = (
    f"INSERT INTO identity VALUES ('oldest_reader', '{HEAD}') "
    "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
ADDS = [
    "CREATE TABLE fakes (id INTEGER PRIMARY KEY, said TEXT NOT NULL UNIQUE)",
    "ALTER TABLE calls ADD COLUMN fake TEXT",
    "ALTER TABLE cases ADD COLUMN fake INTEGER NOT NULL DEFAULT 1",
    "CREATE UNIQUE INDEX calls_by_fake ON calls (fake)",
    "CREATE INDEX calls_fake ON calls (arm, model)",
    STATES,
]
UNSTATED = "does not state an earlier format as oldest_reader"


def fakes(columns):
    """SQLite alters little, so a table is changed by making it again."""
    return ["DROP TABLE fakes", f"CREATE TABLE fakes ({columns})", STATES]


#: Made-up migrations, which follow one another, each with what is wrong with it.
MADE_UP = [
    (ADDS, []),
    (["CREATE TABLE faked (id INTEGER)"], [UNSTATED]),
    ([STATES.replace(HEAD, "9002")], [UNSTATED]),
    (["DROP TABLE faked", STATES], ["drops or renames faked"]),
    (["ALTER TABLE halts RENAME TO fake_halts", STATES], ["drops or renames halts"]),
    (["ALTER TABLE cases DROP COLUMN fake", STATES], ["drops or renames cases.fake"]),
    (["ALTER TABLE audit RENAME detail TO faked", STATES], [
        "drops or renames audit.detail", "adds audit.faked, required and without a default"
    ]),
    (["CREATE UNIQUE INDEX fake ON audit (at)", STATES], ["changes a unique constraint of audit"]),
    (fakes("id INTEGER PRIMARY KEY, said TEXT NOT NULL"), ["changes a unique constraint of fakes"]),
    (fakes("id INTEGER PRIMARY KEY, said TEXT"), ["changes fakes.said"]),
    (fakes("id INTEGER PRIMARY KEY, said INTEGER DEFAULT 0"), ["changes fakes.said"]),
    (fakes("id INTEGER PRIMARY KEY, said INTEGER"), ["drops the default of fakes.said"]),
    (fakes("id INTEGER PRIMARY KEY, said INTEGER, CHECK (said > 0)"), [
        "changes a check constraint of fakes"
    ]),
    (["DROP TABLE names", "CREATE TABLE names (kind TEXT NOT NULL, name TEXT NOT NULL)", STATES], [
        "changes the key of names"
    ]),
]  # fmt: skip


def with_later_migrations(folder, *migrations):
    """Return a copy of the real migrations, followed by 9000, 9001 and so on."""
    copy = shutil.copytree(resources.files("spangate_core.store") / "migrations", folder / "later")
    previous = HEAD
    for number, statements in enumerate(migrations, 9000):
        (copy / "versions" / f"{number}_made_up.py").write_text(
            f"from alembic import op\nrevision, down_revision = '{number}', '{previous}'\n"
            f"def upgrade():\n    for each in {statements!r}:\n        op.execute(each)\n"
        )
        previous = number
    return copy


@pytest.fixture
def empty(database, tmp_path):
    return database.get("store") or tmp_path / FILE_NAME


def test_every_migration_only_adds_and_states_its_oldest_reader(empty):
    found = formats.change(empty, formats.breaches)
    assert {revision: each for revision, each in found.items() if each} == {}


def test_the_check_finds_what_a_rollback_cannot_bear(empty, tmp_path):
    later = with_later_migrations(tmp_path, *(statements for statements, _ in MADE_UP))
    found = formats.change(empty, formats.breaches, later)
    assert [each for revision, each in found.items() if revision > HEAD] == [
        wrong for _, wrong in MADE_UP
    ]


def test_a_rollback_from_a_migration_that_keeps_the_rule_loses_nothing(tmp_path):
    old = fixtures()[-1]
    path = old.unpack(STORE, tmp_path / "spangate-data")
    formats.change(path, formats.migrate, "9000", with_later_migrations(tmp_path, ADDS))
    with running(tmp_path, old.config, old.record["now"]) as rolled_back:
        assert losses_in_reports(old, rolled_back) == []
        assert rolled_back.json("curate", "--now")["new_calls"] == len(old.record["waiting"])


@pytest.mark.real
async def test_a_newer_store_is_not_copied_in_part(tmp_path, postgres_url):
    path = fixtures()[-1].unpack(STORE, tmp_path / "spangate-data")
    later = with_later_migrations(tmp_path, ADDS)
    await asyncio.to_thread(formats.change, path, formats.migrate, "9000", later)
    async with open_store(Config(store=postgres_url)) as target:
        with pytest.raises(StoreError, match="has format 9000"):
            await target.commit(Lane.SCHEMA, transfer.copy_into, path)
