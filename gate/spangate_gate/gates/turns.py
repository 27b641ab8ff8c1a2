"""Which of the gates that are due may work now."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable

from spangate_core.pulse import resting
from spangate_gate.gates.declaration import Declaration
from spangate_gate.holds import Stopping

#: One run can keep a provider busy. The others make up for the time that it spends drawing.
RUNS_AT_ONCE = 4
TURN_SECONDS = 30


class Turn:
    """A run's place among those at work. Without ``places`` it never has to wait."""

    def __init__(
        self, places: asyncio.Semaphore | None = None, stop: asyncio.Event | None = None
    ) -> None:
        self._places, self._stop = places, stop
        self._taken_at: float | None = None

    @property
    def is_over(self) -> bool:
        long = self._taken_at is not None and time.monotonic() - self._taken_at >= TURN_SECONDS
        return long and self._places is not None and self._places.locked()

    async def queue(self) -> None:
        """Give up its place, if it has one, and wait behind the others for the next."""
        self.leave()
        if self._places:
            with resting():  # If the queue hangs, it is a run at its head that is stuck.
                await self._places.acquire()
            self._taken_at = time.monotonic()
        if self._stop and self._stop.is_set():
            raise Stopping

    def leave(self) -> None:
        if self._places and self._taken_at is not None:
            self._places.release()
        self._taken_at = None


class Turns:
    """Gates queue with those that call the same providers, so a slow one holds up no others."""

    def __init__(self, declarations: Iterable[Declaration], stop: asyncio.Event) -> None:
        self._stop = stop
        self._places = {_providers(each): asyncio.Semaphore(RUNS_AT_ONCE) for each in declarations}
        self.most_at_once = RUNS_AT_ONCE * len(self._places)

    @contextlib.asynccontextmanager
    async def of(self, declaration: Declaration) -> AsyncIterator[Turn]:
        turn = Turn(self._places[_providers(declaration)], self._stop)
        try:
            await turn.queue()
            yield turn
        finally:
            turn.leave()


def _providers(declaration: Declaration) -> frozenset[str]:
    return frozenset(declaration.config.models[name].provider for name in declaration.called)
