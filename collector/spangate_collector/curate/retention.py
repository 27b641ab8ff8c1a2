"""Keep the store's size flat: remove calls by age, and sample conversations beyond the limit."""

import asyncio
import logging
import time
from collections import Counter

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import conversations, media
from spangate_core.store.engine import sqlite, tallies
from spangate_core.store.intake import sampled, spool
from spangate_core.store.upkeep import hashes, retiring
from spangate_core.timekeeping import PacedTime

log = logging.getLogger(__name__)

AGE, SAMPLING = "age", "sampling"
# More than curation files in a step, so that it keeps up when they take turns.
_CALLS_A_STEP = 1000
_PAUSE_SECONDS, _LONGEST_PAUSE = 2, 15
# Filing waits while calls are removed. So that it seldom does, a pause lasts this many steps.
_PAUSE_IN_STEPS = 50
_NOTE_EVERY = 60


class Retention:
    def __init__(
        self, config: Config, store: Database, clock: Clock, steady: Clock = time.monotonic
    ) -> None:
        self._settings = config.curation
        self._store = store
        self._clock = clock
        self._steady = steady
        self._time: PacedTime | None = None
        self._noted = self._last_step = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            try:
                await self.catch_up(stop=stop)
            except StoreError:
                log.exception("retention is waiting for the store")
            pause, self._last_step = _PAUSE_IN_STEPS * self._last_step, 0
            await wait(stop, min(max(pause, _PAUSE_SECONDS), _LONGEST_PAUSE))

    async def catch_up(
        self, *, trust_clock: bool = False, stop: asyncio.Event | None = None
    ) -> Counter[str]:
        """Remove all that is due, and return the number of calls by cause."""
        removed = Counter[str]()
        while not (stop and stop.is_set()):
            now = await self._now(trust_clock)
            if due := await self._store.read(self._is_due, now):
                started = time.monotonic()
                removed += await self._store.commit(Lane.CURATION, self._step, now)
                self._last_step = time.monotonic() - started
            if not (await self._expire(now) or due):
                break
        return removed

    async def _expire(self, now: float) -> bool:
        again = conversations.next_check(now + 1, self._settings.retention)
        return await self._store.read(hashes.any_due, now) and await self._store.commit(
            Lane.PREPARING, hashes.expire, now, again, _CALLS_A_STEP
        )

    async def _now(self, trust_clock: bool) -> float:
        now = self._clock()
        if self._time is None:
            stored = await self._store.read(retiring.time_reached)
            self._time = PacedTime(now if stored is None else stored, self._steady)
        now = self._time.follow(now, at_once=trust_clock)
        if abs(now - self._noted) >= _NOTE_EVERY:
            await self._store.commit(Lane.CURATION, retiring.note_time, now)
            self._noted = now
        return now

    def _is_due(self, connection: Connection, now: float) -> bool:
        before = now - self._settings.retention
        return bool(
            retiring.oldest(connection, before, 1)
            or self._excess(connection)
            or retiring.has_loose_ends(connection, before)
            or media.any_due(connection, spool.drained_until(connection, now))
            or sqlite.spare_pages(connection)
        )

    def _step(self, connection: Connection, now: float) -> Counter[str]:
        retention = self._settings.retention
        old = retiring.oldest(connection, now - retention, _CALLS_A_STEP)
        retiring.retire(connection, old, AGE)
        again = conversations.next_check(now + 1, retention)
        # What is about to go by age must not push out anything else.
        unlucky = self._sample(connection, again) if len(old) < _CALLS_A_STEP else 0
        retiring.tie_up(connection, now - retention, again, _CALLS_A_STEP)
        media.sweep(
            connection, spool.drained_until(connection, now), now - retention, _CALLS_A_STEP
        )
        sqlite.shrink(connection)
        return Counter({AGE: len(old), SAMPLING: unlucky})

    def _excess(self, connection: Connection) -> dict[str, int]:
        """Return the cases too many of each task that has a conversation to give up."""
        over = tallies.cases_over(connection, self._settings.max_cases_per_task)
        # Counted, what labels keep would push the sample out.
        over = {task: n - retiring.spared_cases(connection, task) for task, n in over.items()}
        return {t: n for t, n in over.items() if n > 0 and retiring.unluckiest(connection, t, 1)}

    def _sample(self, connection: Connection, known_until: int) -> int:
        """A lot depends on nothing but the conversation's id, so no kind of case is favoured."""
        excess, removed = self._excess(connection), 0
        for task in sorted(excess, key=excess.__getitem__, reverse=True):
            if (room := _CALLS_A_STEP - removed) <= 0:
                break
            enough = min(excess[task], room)
            names = retiring.unluckiest(connection, task, enough)
            chosen = retiring.of_conversations(connection, task, names, enough)
            retiring.retire(connection, chosen, SAMPLING)
            sampled.note(connection, chosen, known_until)
            removed += len(chosen)
        return removed
