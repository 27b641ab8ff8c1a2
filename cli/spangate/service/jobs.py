"""Restart a job that dies, so that a fault in one part does not stop the others."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from spangate_core import pulse
from spangate_core.clock import wait

log = logging.getLogger(__name__)

Job = Callable[[], Coroutine[Any, Any, None]]

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30
_DEATHS_IN_A_ROW = 3
#: A job that has run for this long is well again.
_RECOVERY_SECONDS = 60


class Supervisor:
    def __init__(self, stop: asyncio.Event, clock: Callable[[], float] = time.monotonic) -> None:
        self._stop = stop
        self._clock = clock
        #: For each job that has died: how often in a row, and when it starts or started again.
        self._deaths: dict[Job, tuple[int, float]] = {}

    def failing(self) -> list[str]:
        """Name the jobs that restarting has not helped, and the loops that are stuck."""
        dying = [_name(job) for job in self._deaths if self._in_a_row(job) >= _DEATHS_IN_A_ROW]
        return dying + [f"{name} is stuck" for name in pulse.stuck()]

    async def keep_alive(self, job: Job) -> None:
        """Return once ``job`` does, or has died while the process stops."""
        this = asyncio.current_task()
        while True:
            try:
                # A task of its own, so that only the process can have cancelled this one.
                return await asyncio.create_task(job())
            except (Exception, asyncio.CancelledError) as error:
                if this and this.cancelling():
                    raise asyncio.CancelledError from None
                log.error("a job died", exc_info=_first(error), extra={"job": _name(job)})
            before = self._in_a_row(job)
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(before, 16), _LONGEST_PAUSE_SECONDS)
            self._deaths[job] = before + 1, self._clock() + pause
            if await wait(self._stop, pause):
                return None

    def _in_a_row(self, job: Job) -> int:
        count, restarted_at = self._deaths.get(job, (0, 0))
        return count if self._clock() < restarted_at + _RECOVERY_SECONDS else 0


def _name(job: Job) -> str:
    return str(getattr(job, "__name__", "job")).lstrip("_")


def _first(error: BaseException) -> BaseException:
    """A group's own stack shows only where its tasks were awaited."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
