import asyncio
import socket
import stat
import traceback

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config as AlembicConfig
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from spangate_core.config import Config
from spangate_core.errors import NoStoreError, StoreError
from spangate_core.store import Lane, open_store, schema
from spangate_core.store.engine import identity, names
from spangate_core.store.engine.opening import FILE_NAME, HEAD, VERSION_TABLE

PASSWORD = "open-sesame"


async def refusal(config, **options):
    with pytest.raises(StoreError) as caught:
        async with open_store(config, **options):
            pass
    return caught.value


async def test_the_migrations_yield_the_schema(store):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, schema.metadata)

    def keys(connection):
        found = inspect(connection).get_multi_pk_constraint()
        return {table: key["constrained_columns"] for (_, table), key in found.items()}

    assert await store.read(differences) == []
    # Alembic does not compare primary keys.
    want = {
        name: table.primary_key.columns.keys() for name, table in schema.metadata.tables.items()
    }
    assert await store.read(keys) == want | {VERSION_TABLE: ["version_num"]}


def test_head_is_the_newest_revision():
    config = AlembicConfig()
    config.set_main_option("script_location", "spangate_core.store:migrations")
    assert ScriptDirectory.from_config(config).get_heads() == [HEAD]


async def test_a_newer_format_is_refused_untouched(store, configure):
    def run(connection, *statements):
        return [connection.exec_driver_sql(statement).rowcount for statement in statements]

    newer = f"UPDATE {VERSION_TABLE} SET version_num = '9999'"
    await store.commit(Lane.SCHEMA, run, newer, "DELETE FROM identity")
    error = await refusal(configure())
    assert f"has format 9999, and this release reads up to {HEAD}. Upgrade" in str(error)
    still = f"{newer} WHERE version_num = '9999'"
    assert await store.commit(Lane.SCHEMA, run, still, "DELETE FROM identity") == [1, 0]


@pytest.mark.parametrize("reader", [HEAD, "9998"])
async def test_a_newer_format_opens_if_it_says_that_this_release_can_use_it(
    store, configure, reader
):
    def upgrade(connection):
        connection.exec_driver_sql("ALTER TABLE names ADD COLUMN added TEXT")
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        connection.exec_driver_sql(
            f"UPDATE identity SET value = '{reader}' WHERE name = 'oldest_reader'"
        )

    def version(connection):
        return connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar()

    await store.commit(Lane.SCHEMA, upgrade)
    if reader == HEAD:
        async with open_store(configure()) as older:
            assert await older.commit(Lane.CURATION, names.admit, "task", "a", 1, ()) == {"a": "a"}
    else:
        assert "has format 9999" in str(await refusal(configure()))
    assert await store.read(version) == "9999"


async def test_openers_at_once_migrate_once_and_share_one_salt(configure, tmp_path):
    async def salt(config):
        async with open_store(config) as store:
            return await store.read(identity.salt)

    [shared] = set(await asyncio.gather(*(salt(configure()) for _ in range(5))))
    assert await salt(configure()) == shared
    assert await salt(Config(data_dir=tmp_path / "another")) != shared


async def test_another_redaction_key_is_refused(store):
    await store.commit(Lane.SCHEMA, identity.require_key, "first")
    with pytest.raises(StoreError, match=r"fingerprint first, .* has second\. .*REDACTION_KEY"):
        await store.commit(Lane.SCHEMA, identity.require_key, "second")
    await store.commit(Lane.SCHEMA, identity.require_key, "first")


async def test_a_report_creates_no_store(configure):
    for _ in range(2):
        assert isinstance(await refusal(configure(), create=False), NoStoreError)
    assert not configure().data_dir.exists()


async def test_sqlite_is_private_and_syncs_every_commit(tmp_path):
    def pragmas(connection):
        names = "journal_mode", "synchronous"
        return [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in names]

    folder = tmp_path / "odd ?#% name"
    async with open_store(Config(data_dir=folder)) as store:
        assert await store.commit(Lane.SPOOL, pragmas) == ["wal", 2]
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert modes == {FILE_NAME + suffix: 0o600 for suffix in ("", "-wal", "-shm")}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(("kept", "cause"), [(0, "not a database"), (100, "malformed")])
async def test_a_corrupt_file_is_named_and_left_alone(tmp_path, kept, cause):
    config, path = Config(data_dir=tmp_path), tmp_path / FILE_NAME
    async with open_store(config):
        pass
    spoilt = path.read_bytes()[:kept].ljust(path.stat().st_size, b"x")
    path.write_bytes(spoilt)
    error = str(await refusal(config))
    assert error.startswith(f"store {path}: ")
    assert cause in error
    assert path.read_bytes() == spoilt


async def test_a_data_dir_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert "Check data_dir" in str(await refusal(Config(data_dir=tmp_path / "file")))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ada:{password}@{address}/db", "cannot connect"),
        ("postgres://ada@{address}/db?password={password}", "cannot connect"),
        ("postgresql://ada:{password}@{address}/db?sslmode={password}", "Check the URL"),
        ("postgresql://ada:x@{address}/{password}@{address}/db", "%40"),
        ("postgresql://ada:{password}/db", "expected postgresql://"),
        ("mysql://ada:{password}@{address}/db", "expected postgresql://"),
        ("{password}", "expected postgresql://"),
    ],
)
async def test_errors_name_the_cause_and_never_the_password(url, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        error = await refusal(Config(store=url.format(password=PASSWORD, address=address)))
    assert cause in str(error)
    assert PASSWORD not in "".join(traceback.format_exception(error))


@pytest.mark.real
@pytest.mark.parametrize(
    ("user", "suffix", "cause"),
    [
        ("nobody", "", 'role "nobody" does not exist'),
        ("postgres", "_absent", '_absent" does not exist'),
        ("postgres", "?no_such_option=1", "Check the URL and its options"),
    ],
)
async def test_what_the_server_refuses_is_named(postgres_url, user, suffix, cause):
    url = postgres_url.replace("postgres@", f"{user}:{PASSWORD}@") + suffix
    error = str(await refusal(Config(store=url)))
    assert cause in error
    assert PASSWORD not in error
