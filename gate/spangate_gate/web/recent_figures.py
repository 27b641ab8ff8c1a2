"""Answer at once with figures about all the gates, however busy those keep the process.

Its threads take turns on one core, so a read of a tenth of a second can last two seconds.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.store import Connection
from spangate_gate.web.figure_cache import Memo

T = TypeVar("T")
Figures = Callable[[Connection, Config, float], T]
Read = Callable[[Figures[T], Config, float], Awaitable[T]]

#: Fewer are read quickly enough to be waited for.
MANY_GATES = 20
_RENEW_SECONDS = 120


class RecentFigures:
    def __init__(self, settings: Callable[[], Settings], clock: Clock, memo: Memo) -> None:
        self._settings, self._clock, self._memo = settings, clock, memo

    async def get(self, read: Read[T], figures: Figures[T]) -> T:
        """Read them anew, and return the last reading if the new one is slow."""
        settings = self._settings()

        def reading() -> Awaitable[T]:
            return read(figures, settings.config, self._clock())

        if len(settings.config.gates) < MANY_GATES:
            return await reading()
        return await self._memo.get((figures, settings), reading, wait=True)

    async def renew(
        self, read: Read[Any], wanted: Iterable[Figures[Any]], ended: asyncio.Event
    ) -> None:
        """See that there is a last reading, for whoever comes after a long while."""
        while len(self._settings().config.gates) >= MANY_GATES:
            with contextlib.suppress(SpangateError):  # Whoever asks is told.
                await asyncio.gather(*(self.get(read, figures) for figures in wanted))
            if await wait(ended, _RENEW_SECONDS):
                return

    async def close(self) -> None:
        await self._memo.close()
