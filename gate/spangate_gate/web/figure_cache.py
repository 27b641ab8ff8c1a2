"""Keep figures that were slow to work out. It must hold no trace text, which may be erased."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from spangate_core.errors import SpangateError

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST = 128
_OLDEST_SECONDS = 300


class NotReady(Exception):
    """It is still being worked out, and there is no earlier result."""


@dataclass(slots=True)
class _Entry:
    working: asyncio.Task[None] | None = None
    #: The last result or its error, when it came, and how long it took.
    outcome: Any = None
    at: float | None = None
    took: float = 0


class Memo:
    def __init__(self, patience: float = 0.15, rest: float = 10) -> None:
        """A result is used for ``rest`` times as long as it took, which bounds the load."""
        self._patience = patience
        self._rest = rest
        self._entries: dict[Hashable, _Entry] = {}
        self._working: set[asyncio.Task[None]] = set()

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]], *, wait: bool) -> T:
        """Past its patience, return a recent result; failing that, ``wait`` or raise."""
        self._entries[key] = entry = self._entries.pop(key, None) or _Entry()
        if len(self._entries) > _MOST:
            del self._entries[next(iter(self._entries))]
        age = float("inf") if entry.at is None else time.monotonic() - entry.at
        if age >= self._rest * entry.took:
            if entry.working is None:
                entry.working = asyncio.create_task(self._work(entry, work))
                self._working.add(entry.working)
                entry.working.add_done_callback(self._working.discard)
            working = entry.working
            done, _ = await asyncio.wait([working], timeout=self._patience)
            if not done and age > _OLDEST_SECONDS:
                if not wait:
                    raise NotReady
                await asyncio.wait([working])
        if isinstance(entry.outcome, Exception):
            raise entry.outcome.with_traceback(None)
        return cast(T, entry.outcome)

    async def close(self) -> None:
        for task in self._working:
            task.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)

    @staticmethod
    async def _work(entry: _Entry, work: Callable[[], Awaitable[object]]) -> None:
        start = time.monotonic()
        try:
            entry.outcome = await work()
        except Exception as error:
            if not isinstance(error, SpangateError):
                log.exception("a figure for the pages was not worked out")
            entry.outcome = error
        entry.at, entry.working = time.monotonic(), None
        entry.took = entry.at - start
