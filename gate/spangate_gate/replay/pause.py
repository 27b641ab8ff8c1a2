"""Leave a provider or a model alone while it is not working, for longer each time."""

from spangate_core.clock import Clock
from spangate_gate.holds import Held, Lack

_FIRST_SECONDS, _LONGEST_SECONDS = 1, 300
# Each unclear fault may be booked at its worst case, so an outage must not run through a budget.
_FAULTS_IN_A_ROW = 5


class Pause:
    def __init__(self, subject: str, clock: Clock) -> None:
        self._subject = subject
        self._clock = clock
        self._until = 0.0
        self._seconds = _FIRST_SECONDS
        self._faults = 0
        self._cause = ""

    def check(self) -> None:
        if self._clock() < self._until:
            raise self._held()

    def begin(self, cause: str, at_least: float = 0) -> Held:
        now = self._clock()
        if now >= self._until:  # Calls that were in flight together count once.
            self._until = now + self._seconds
            self._seconds = min(2 * self._seconds, _LONGEST_SECONDS)
        self._until = max(self._until, now + at_least)
        self._cause = cause
        return self._held()

    def note_fault(self) -> int | None:
        """Return how many have come in a row, once they are too many."""
        self._faults += 1
        return self._faults if self._faults >= _FAULTS_IN_A_ROW else None

    def note_success(self) -> None:
        self._faults, self._seconds = 0, _FIRST_SECONDS

    def _held(self) -> Held:
        return Held(
            Lack.PROVIDER, f"{self._subject} is paused ({self._cause}). Later runs try again."
        )
