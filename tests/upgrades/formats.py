"""Bring a database to any format, and say what a migration does that a rollback cannot bear."""

import asyncio
import json

from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.script import ScriptDirectory
from sqlalchemy import JSON, Boolean, MetaData, func, inspect, select, text

from spangate_core.store import Lane
from spangate_core.store.engine import identity
from spangate_core.store.engine.database import Database
from spangate_core.store.engine.postgresql import Postgresql
from spangate_core.store.engine.sqlite import Sqlite
from tests.upgrades.fixture import rows_of

_MIGRATIONS = "spangate_core.store:migrations"


def change(place, work, *arguments):
    """Do one transaction on a SQLite path or a PostgreSQL URL, whatever its format."""

    async def opened():
        database = Database(Postgresql(place) if isinstance(place, str) else Sqlite(place))
        try:
            return await database.commit(Lane.SCHEMA, work, *arguments)
        finally:
            await database.close()

    return asyncio.run(opened())


def _alembic(connection, migrations):
    config = AlembicConfig(attributes={"connection": connection})
    config.set_main_option("script_location", str(migrations))
    return config


def migrate(connection, revision, migrations=_MIGRATIONS):
    command.upgrade(_alembic(connection, migrations), revision)


def load(connection, path, revision):
    """Fill PostgreSQL from a SQLite store, and leave it in that store's own format.

    `store copy` migrates the file first, so with it no migration would meet rows on PostgreSQL.
    """
    migrate(connection, revision)
    (tables := MetaData()).reflect(connection)
    for name, rows in rows_of(path).items():
        table = tables.tables[name]
        for column in table.c:
            if isinstance(column.type, JSON):
                column.type = JSON(none_as_null=True)
        connection.execute(table.delete())
        typed = [{key: _typed(table.c[key].type, row[key]) for key in row} for row in rows]
        if typed:
            connection.execute(table.insert(), typed)
        if (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(name, serial.name)
            connection.execute(select(func.setval(sequence, func.max(serial))))


def _typed(kind, value):
    if value is not None and isinstance(kind, JSON):
        return JSON.NULL if value == "null" else json.loads(value)
    return bool(value) if value is not None and isinstance(kind, Boolean) else value


def breaches(connection, migrations=_MIGRATIONS):
    """Migrate an empty database step by step, and return the breaches of each later format."""
    scripts = ScriptDirectory.from_config(_alembic(connection, migrations))
    first, *later = reversed([each.revision for each in scripts.walk_revisions()])
    migrate(connection, first, migrations)
    found, earlier, shape = {}, [first], _shape(connection)
    for revision in later:
        # What an earlier migration stated says nothing of this one.
        connection.execute(text("UPDATE identity SET value = '' WHERE name = 'oldest_reader'"))
        migrate(connection, revision, migrations)
        before, shape = shape, _shape(connection)
        found[revision] = list(_differences(before, shape))
        if identity.oldest_reader(connection) not in earlier:
            found[revision].append("does not state an earlier format as oldest_reader")
        earlier.append(revision)
    return found


def _shape(connection):
    """Return each table's columns, its key, and the other rules that can refuse a row."""
    seen = inspect(connection)
    keys, indexes = seen.get_multi_pk_constraint(), seen.get_multi_indexes()
    unique, checks = seen.get_multi_unique_constraints(), seen.get_multi_check_constraints()
    references = seen.get_multi_foreign_keys()
    return {
        table[1]: (
            {column["name"]: column for column in columns},
            keys[table]["constrained_columns"],
            {("unique", *each["column_names"]) for each in unique[table]}
            | {("unique", *each["column_names"]) for each in indexes[table] if each["unique"]}
            | {("reference", *each["constrained_columns"]) for each in references[table]}
            | {("check", each["sqltext"]) for each in checks[table]},
        )
        for table, columns in seen.get_multi_columns().items()
    }


def _differences(before, after):
    for table, (columns, key, rules) in before.items():
        if table not in after:
            yield f"drops or renames {table}"
            continue
        now, new_key, new_rules = after[table]
        for name, column in columns.items():
            if name not in now:
                yield f"drops or renames {table}.{name}"
            elif any(str(column[part]) != str(now[name][part]) for part in ("type", "nullable")):
                yield f"changes {table}.{name}"
            elif column["default"] is not None and now[name]["default"] is None:
                yield f"drops the default of {table}.{name}"
        added = now.keys() - columns.keys()
        for name in sorted(added):
            if not now[name]["nullable"] and now[name]["default"] is None:
                yield f"adds {table}.{name}, required and without a default"
        if new_key != key:
            yield f"changes the key of {table}"
        # The earlier release leaves a new column NULL, which no rule of uniqueness refuses.
        unset = {name for name in added if now[name]["default"] is None}
        for kind, *parts in sorted(rules ^ new_rules):
            if not unset.intersection(parts):
                yield f"changes a {kind} constraint of {table}"
