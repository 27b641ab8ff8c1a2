"""Let synchronous code wait for coroutines, which run in the task that started it."""

import asyncio
import contextlib
import queue
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class _Over(BaseException):
    """Not an ``Exception``: gepa takes one from a reflection for a bad round, and goes on."""


class Bridge:
    """An error or a cancellation is raised by ``run``, and never passes through the thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs = asyncio.Queue[Callable[[], Awaitable[Any]] | None]()
        self._results = queue.SimpleQueue[Any]()

    async def run(self, blocking: Callable[[], object]) -> None:
        def in_thread() -> None:
            with contextlib.suppress(_Over):
                blocking()

        thread = self._loop.run_in_executor(None, in_thread)
        thread.add_done_callback(lambda _: self._jobs.put_nowait(None))
        try:
            while job := await self._jobs.get():
                self._results.put(await job())
        finally:
            self._results.put(_Over)
            await thread

    def wait_for(self, job: Callable[[], Awaitable[T]]) -> T:
        """Call this from ``blocking``."""
        self._loop.call_soon_threadsafe(self._jobs.put_nowait, job)
        if (result := self._results.get()) is _Over:
            raise _Over
        return cast(T, result)
