"""Open the store for a command that must not create one."""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from spangate_collector.forward.spool_file import FILE_NAME as SPOOL_FILE
from spangate_core.config import Config
from spangate_core.errors import NoStoreError
from spangate_core.store import Connection, Database, open_store
from spangate_core.store.engine.opening import FILE_NAME as STORE_FILE

P = ParamSpec("P")
T = TypeVar("T")


def is_sidecar_folder(config: Config) -> bool:
    try:
        spool, store = ((config.data_dir / name).exists() for name in (SPOOL_FILE, STORE_FILE))
    except OSError:  # Opening the store names the cause.
        return False
    return spool and not store and not config.store


def sidecar_notice(config: Config) -> str:
    return (
        f"{config.data_dir} is a sidecar's folder, and has no store. Its calls are at the hub that "
        "it forwards to: run this command there, or `spangate status --server URL` from here."
    )


@contextlib.asynccontextmanager
async def existing_store(config: Config) -> AsyncIterator[Database]:
    """Open the store. Where there is none, say so, and leave none behind in the wrong folder."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            store = await stack.enter_async_context(open_store(config, create=False))
        except NoStoreError as error:
            notice = sidecar_notice(config) if is_sidecar_folder(config) else error
            print(f"spangate: {notice}", file=sys.stderr)
            empty = Config(data_dir=Path(stack.enter_context(tempfile.TemporaryDirectory())))
            store = await stack.enter_async_context(open_store(empty))
        yield store


def read_store(
    config: Config,
    query: Callable[Concatenate[Connection, P], T],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """For a command that is one query."""

    async def read() -> T:
        async with existing_store(config) as store:
            return await store.read(query, *args, **kwargs)

    return asyncio.run(read())
