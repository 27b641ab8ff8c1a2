"""What Spangate does about wrong clocks. docs/limits.md says what a user sees.

A running process ignores a jump that may be undone (``SteadyClock``). A date that a wrong clock
left in the store is told by ``is_ahead``, and does not hold work back.

Once a jump is believed:

- Forward, a new day and month have their own budgets, a replica that is ahead takes the gates over,
  one run makes up for all that were missed, and verdicts other than a pass may expire.
- Back, spend with a later date counts against today and again on its own date, gates run at once,
  and what waited for curation starts its wait again. A lease that is not renewed is free, whatever
  its date.
- Either way, calls in flight may be booked at their worst case, and a scheduled gate's pass stands.
"""

import logging
import time
from collections.abc import Mapping

from spangate_core.clock import HOUR, Clock, iso

log = logging.getLogger(__name__)

#: Two clocks that differ by no more than this agree.
SKEW_SECONDS = 60
# NTP clients poll at least every 35 minutes, so by then they have put a bad step right.
_DOUBT_SECONDS = HOUR
# Retention follows a leap, or a time in which nothing ran, by this much at once and then this fast.
_FIRST_LEAP, _PACE = HOUR, 24


def is_ahead(moment: float | None, now: float) -> bool:
    """Whether the clock has been set back since ``moment`` was written down."""
    return moment is not None and moment > now + SKEW_SECONDS


def uptime() -> float:
    """Unlike ``time.monotonic``, this counts a laptop's sleep, which is no jump."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    """Believed at once, a moment's wrong date would open a budget and expire verdicts."""

    def __init__(self, system: Clock, elapsed: Clock) -> None:
        self._system = system
        self._elapsed = elapsed
        self._offset = system() - elapsed()
        #: The offset that the system clock has jumped to, and since when.
        self._doubted: tuple[float, float] | None = None

    def __call__(self) -> float:
        system = self._system()
        own = self._elapsed() + self._offset
        return system if abs(system - own) <= SKEW_SECONDS else own

    def compare(self) -> bool:
        """Call this often. Return whether it has just taken over a jump that has lasted."""
        system, elapsed = self._system(), self._elapsed()
        offset = system - elapsed
        fields = {"system": iso(int(system)), "own": iso(int(elapsed + self._offset))}
        if abs(offset - self._offset) <= SKEW_SECONDS:
            if self._doubted:
                log.info("the system clock is back")
            self._offset, self._doubted = offset, None
        elif self._doubted is None or abs(offset - self._doubted[0]) > SKEW_SECONDS:
            self._doubted = offset, elapsed
            note = "the system clock has jumped; it is believed in an hour, or after a restart"
            log.warning(note, extra=fields)
        elif elapsed - self._doubted[1] >= _DOUBT_SECONDS:
            self._offset, self._doubted = offset, None
            log.warning("the system clock's jump has lasted, and is believed", extra=fields)
            return True
        return False


class PacedTime:
    """The time by which things are deleted. A clock a year ahead must not empty the store."""

    def __init__(self, reached: float, elapsed: Clock) -> None:
        self._elapsed = elapsed
        self._reached, self._since = reached + _FIRST_LEAP, elapsed()

    def follow(self, now: float, *, at_once: bool = False) -> float:
        elapsed = self._elapsed()
        if not at_once:
            now = min(now, self._reached + _PACE * (elapsed - self._since))
        self._reached, self._since = now, elapsed
        return now


class Renewals:
    """Tells a lease's dead holder by its silence. The expiry is no guide if its clock was ahead."""

    def __init__(self, lasts: float, elapsed: Clock = time.monotonic) -> None:
        self._lasts = lasts
        self._elapsed = elapsed
        #: Each gate's expiry, and when that was first seen.
        self._seen: dict[str, tuple[float, float]] = {}

    def lapsed(self, expiries: Mapping[str, float]) -> set[str]:
        """Return the gates whose lease has stood unrenewed for as long as one lasts."""
        now = self._elapsed()
        for gate, expiry in expiries.items():
            if gate not in self._seen or self._seen[gate][0] != expiry:
                self._seen[gate] = expiry, now
        return {gate for gate, (_, since) in self._seen.items() if now - since >= self._lasts}
