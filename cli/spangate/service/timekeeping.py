"""A process's own time. It follows the system clock, but not across a jump that may be undone.

Believed at once, a moment's wrong date would open a fresh budget and expire verdicts for good.
"""

import logging
import time

from spangate_core.clock import HOUR, Clock, iso

log = logging.getLogger(__name__)

_SLACK_SECONDS = 60
# NTP clients poll at least every 35 minutes, so by then they have put a bad step right.
_DOUBT_SECONDS = HOUR


def uptime() -> float:
    """Unlike ``time.monotonic``, this counts a laptop's sleep, which is no jump."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    def __init__(self, system: Clock, elapsed: Clock) -> None:
        self._system = system
        self._elapsed = elapsed
        self._offset = system() - elapsed()
        #: The offset that the system clock has jumped to, and since when.
        self._doubted: tuple[float, float] | None = None

    def __call__(self) -> float:
        system = self._system()
        own = self._elapsed() + self._offset
        return system if abs(system - own) <= _SLACK_SECONDS else own

    def compare(self) -> bool:
        """Call this often. Return whether it has just taken over a jump that has lasted."""
        system, elapsed = self._system(), self._elapsed()
        offset = system - elapsed
        fields = {"system": iso(int(system)), "own": iso(int(elapsed + self._offset))}
        if abs(offset - self._offset) <= _SLACK_SECONDS:
            if self._doubted:
                log.info("the system clock is back")
            self._offset, self._doubted = offset, None
        elif self._doubted is None or abs(offset - self._doubted[0]) > _SLACK_SECONDS:
            self._doubted = offset, elapsed
            note = "the system clock has jumped; it is believed in an hour, or after a restart"
            log.warning(note, extra=fields)
        elif elapsed - self._doubted[1] >= _DOUBT_SECONDS:
            self._offset, self._doubted = offset, None
            log.warning("the system clock's jump has lasted, and is believed", extra=fields)
            return True
        return False
