"""What every request works with."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.redact import Redactor
from spangate_core.store import Database
from spangate_gate.explore.calibrate.labels import Book
from spangate_gate.present.doctor.diagnosis import Diagnosis
from spangate_gate.web.figure_cache import Memo
from spangate_gate.web.reader import StoreReader
from spangate_gate.web.recent_figures import RecentFigures

Diagnose = Callable[[Settings], Coroutine[Any, Any, Diagnosis]]


class Site:
    def __init__(
        self,
        settings: Callable[[], Settings],
        key: bytes,
        store: Database,
        clock: Clock,
        diagnose: Diagnose,
        memo: Memo | None = None,
        rejected: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.key = key
        #: For writing only.
        self.store = store
        self.clock = clock
        self.diagnose = diagnose
        #: Why the config file is not in force, if it is not.
        self.rejected = rejected
        self.memo = memo or Memo()
        self.recent = RecentFigures(settings, clock, Memo(rest=0))
        # Two, so that no page waits behind a comparison.
        self.quick = StoreReader(self.config, at_once=4)
        self.slow = StoreReader(self.config, at_once=2)
        self._redactor_of = functools.lru_cache(1)(lambda current: Redactor(key, current.config))

    @property
    def config(self) -> Config:
        return self.settings().config

    async def redacted(self, text: str) -> str:
        return await self.quick.call(lambda: self._redactor_of(self.settings()).text(text))

    async def book(self) -> Book:
        redactor = await self.quick.call(lambda: self._redactor_of(self.settings()))
        return Book(self.store, redactor, self.config, self.clock)

    async def close(self) -> None:
        await self.memo.close()
        await self.recent.close()
        await self.quick.close()
        await self.slow.close()
