"""Each migration leaves a store that the release before it can use."""

import shutil
from importlib import resources

import pytest

from spangate_core.store.opening import FILE_NAME, HEAD
from tests.upgrades import formats
from tests.upgrades.comparing import losses_in_reports
from tests.upgrades.fixture import STORE, fixtures
from tests.upgrades.product import running

STATES = (
    f"INSERT INTO identity VALUES ('oldest_reader', '{HEAD}') "
    "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
ADDS = [
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, said TEXT NOT NULL UNIQUE)",
    "ALTER TABLE calls ADD COLUMN note TEXT",
    "ALTER TABLE cases ADD COLUMN weight INTEGER NOT NULL DEFAULT 1",
    "CREATE UNIQUE INDEX calls_by_note ON calls (note)",
    "CREATE INDEX calls_by_arm_and_model ON calls (arm, model)",
    STATES,
]
UNSTATED = "does not state an earlier format as oldest_reader"


def notes(columns):
    """SQLite alters little, so a table is changed by making it again."""
    return ["DROP TABLE notes", f"CREATE TABLE notes ({columns})", STATES]


#: Made-up migrations, which follow one another, each with what is wrong with it.
MADE_UP = [
    (ADDS, []),
    (["CREATE TABLE more (id INTEGER)"], [UNSTATED]),
    ([STATES.replace(HEAD, "9002")], [UNSTATED]),
    (["DROP TABLE more", STATES], ["drops or renames more"]),
    (["ALTER TABLE halts RENAME TO stops", STATES], ["drops or renames halts"]),
    (["ALTER TABLE cases DROP COLUMN weight", STATES], ["drops or renames cases.weight"]),
    (["ALTER TABLE audit RENAME detail TO more", STATES], [
        "drops or renames audit.detail", "adds audit.more, required and without a default"
    ]),
    (["CREATE UNIQUE INDEX one ON audit (at)", STATES], ["changes a unique constraint of audit"]),
    (notes("id INTEGER PRIMARY KEY, said TEXT NOT NULL"), ["changes a unique constraint of notes"]),
    (notes("id INTEGER PRIMARY KEY, said TEXT"), ["changes notes.said"]),
    (notes("id INTEGER PRIMARY KEY, said INTEGER DEFAULT 0"), ["changes notes.said"]),
    (notes("id INTEGER PRIMARY KEY, said INTEGER"), ["drops the default of notes.said"]),
    (notes("id INTEGER PRIMARY KEY, said INTEGER, CHECK (said > 0)"), [
        "changes a check constraint of notes"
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
