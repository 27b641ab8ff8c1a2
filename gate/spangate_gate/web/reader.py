"""Read the store on a thread of its own, since the main loop may also be taking OTLP."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from spangate_core.config import Config
from spangate_core.store import Connection, Database, open_store

P = ParamSpec("P")
T = TypeVar("T")


class StoreReader:
    """Starts at its first use, so a daemon that nobody looks at has no further connection."""

    def __init__(self, config: Config, at_once: int) -> None:
        self._config = config
        self._turns = asyncio.Semaphore(at_once)
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        # These three belong to the thread.
        self._opening = asyncio.Lock()
        self._stack = contextlib.AsyncExitStack()
        self._store: Database | None = None

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        async def reading() -> T:
            async with self._opening:
                if self._store is None:
                    opened = open_store(self._config, create=False)
                    self._store = await self._stack.enter_async_context(opened)
            return await self._store.read(query, *args, **kwargs)

        return await self.run(reading)

    async def call(self, work: Callable[[], T]) -> T:
        async def calling() -> T:
            return work()

        return await self.run(calling)

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._turns:
            if self._running is None:
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, daemon=True)
                self._running[1].start()
            running = asyncio.run_coroutine_threadsafe(work(), self._running[0])
            return await asyncio.wrap_future(running)

    async def close(self) -> None:
        async def closing() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*others, return_exceptions=True)
            await self._stack.aclose()
            await asyncio.get_running_loop().shutdown_default_executor()

        if self._running:
            loop, thread = self._running
            await self.run(closing)
            loop.call_soon_threadsafe(loop.stop)
            await asyncio.to_thread(thread.join)
            loop.close()
