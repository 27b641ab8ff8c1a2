"""Connect to the store that the config names, and bring its schema up to date."""

import contextlib
from collections.abc import AsyncIterator

from sqlalchemy import Connection, column, inspect, select, table

from spangate_core.config import Config
from spangate_core.errors import NoStoreError, StoreError
from spangate_core.store.engine import identity
from spangate_core.store.engine.database import Database, Lane
from spangate_core.store.engine.driver import Driver
from spangate_core.store.engine.sqlite import Sqlite

FILE_NAME = "spangate.db"
#: The newest migration. Knowing it here spares every start the import of Alembic.
HEAD = "0002"
VERSION_TABLE = "spangate_version"


@contextlib.asynccontextmanager
async def open_store(config: Config, *, create: bool = True) -> AsyncIterator[Database]:
    """Open the store. A command that only reports passes ``create=False``."""
    database = Database(_driver(config, create))
    try:
        version = await database.read(_version, database.name)
        if version is None and not create:
            raise _absent(database.name)
        if version is None or version < HEAD:
            await database.commit(Lane.SCHEMA, _migrate, database.name)
        yield database
    finally:
        await database.close()


def _driver(config: Config, create: bool) -> Driver:
    if config.store:
        from spangate_core.store.engine.postgresql import Postgresql

        return Postgresql(config.store)
    path = config.data_dir / FILE_NAME
    with contextlib.suppress(OSError):  # Opening it names the cause.
        if not (create or path.exists()):
            raise _absent(path)
    return Sqlite(path)


def _absent(name: object) -> NoStoreError:
    return NoStoreError(
        f"no store at {name} yet. Start `spangate serve`, or name its config with --config."
    )


def _version(connection: Connection, name: str) -> str | None:
    """Refuse a newer format, unless its migrations only added what this release can ignore."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(
        select(column("version_num")).select_from(table(VERSION_TABLE))
    )
    if version and version > HEAD:
        known = inspect(connection).has_table("identity")
        needed = (known and identity.oldest_reader(connection)) or version
        if needed > HEAD:
            raise StoreError(
                f"store {name} has format {version}, and this release reads up to {HEAD}. "
                "Upgrade Spangate; the store was not changed."
            )
    return version


def _migrate(connection: Connection, name: str) -> None:
    from alembic import command
    from alembic.config import Config as AlembicConfig

    # Another process may have migrated it meanwhile, even beyond this release.
    if (_version(connection, name) or "") < HEAD:
        config = AlembicConfig(attributes={"connection": connection})
        config.set_main_option("script_location", "spangate_core.store:migrations")
        command.upgrade(config, HEAD)
        identity.create_salt(connection)
