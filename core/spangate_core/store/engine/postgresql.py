"""The store that replicas share. A lane is an advisory lock."""

import contextlib
import importlib.util
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from sqlalchemy import Connection, exc, func, make_url, select
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from spangate_core.errors import StoreError
from spangate_core.store.engine.driver import ENGINE_OPTIONS, LOCK_SPACE, Unavailable

T = TypeVar("T")

# A replica that freezes or loses its network inside a transaction would hold its lane for good.
_STALL = "10s"
# Of PostgreSQL's error classes, those about the server and not about a row: connection, sign-in,
# no such database, rolled back, out of resources, shutting down, system. They quote no data.
_SERVER_FAULTS = ("08", "25006", "25P03", "28", "3D", "40", "42501", "53", "57", "58")


class Postgresql:
    has_one_writer = False

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address)
        except (exc.ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise StoreError(
                "store: expected postgresql://user:password@host/database. "
                "For SQLite leave it out and set data_dir."
            )
        if address.count("@") > 1:
            # The rest of the password would be taken for the host, and be looked up and printed.
            raise StoreError(
                "store: write each @ in the URL as %40, except the one before the host."
            )
        if importlib.util.find_spec("asyncpg") is None:
            raise StoreError("store: PostgreSQL needs the extra: pip install '.[postgres]'.")
        self.name = url.set(query={}).render_as_string(hide_password=True)
        # asyncpg reads the URL itself, so that libpq's options, such as sslmode, keep their names.
        dsn = url.set(drivername="postgresql").render_as_string(hide_password=False)
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            connect_args={"dsn": dsn, "timeout": 10, "command_timeout": 60},
            pool_pre_ping=True,
            **ENGINE_OPTIONS,
        )

    async def read(self, query: Callable[[Connection], T]) -> T:
        async with self._connected() as connection:
            await connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return await connection.run_sync(query)

    async def write(self, lane: int, work: Callable[[Connection], T]) -> T:
        async with self._connected() as connection, connection.begin():
            limit = func.set_config("idle_in_transaction_session_timeout", _STALL, True)
            locks = [func.pg_advisory_xact_lock(LOCK_SPACE, lane)] if lane > 0 else []
            await connection.execute(select(limit, *locks))
            return await connection.run_sync(work)

    async def close(self) -> None:
        await self._engine.dispose()

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[AsyncConnection]:
        connection = None
        try:
            async with self._engine.connect() as connection:
                yield connection
        except Exception as error:
            cause = _fault_of_the_server(error)
            if cause is None and connection is None:
                # Only its kind: the driver's own words may quote the URL.
                cause = f"cannot connect ({type(error).__name__}). Check the URL and its options"
            if cause is None:
                raise
            raise Unavailable(self.name, cause) from None


def _fault_of_the_server(error: Exception) -> str | None:
    cause = getattr(error, "orig", None) or error
    if isinstance(error, exc.TimeoutError | TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError):
        return f"cannot connect ({error.strerror or error})"
    if (getattr(cause, "sqlstate", None) or "").startswith(_SERVER_FAULTS) or getattr(
        error, "connection_invalidated", False
    ):
        return str(cause)
    return None
