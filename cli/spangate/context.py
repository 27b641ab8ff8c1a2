"""Open the store for a command that must not create one."""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from spangate_core.config import Config
from spangate_core.errors import NoStoreError
from spangate_core.store import Connection, Database, open_store

P = ParamSpec("P")
T = TypeVar("T")


@contextlib.asynccontextmanager
async def existing_store(config: Config) -> AsyncIterator[Database]:
    """Open the store. Where there is none, say so, and leave none behind in the wrong folder."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            store = await stack.enter_async_context(open_store(config, create=False))
        except NoStoreError as error:
            print(f"spangate: {error}", file=sys.stderr)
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
