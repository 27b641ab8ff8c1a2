"""Tell a request that a destination always fails on from a destination that is failing.

Only other telemetry can show which it is: a broken backend may well take an empty request.
"""

from collections import Counter
from dataclasses import dataclass

_TRIES_IN_PLACE, _STRIKES = 5, 10


@dataclass(slots=True)
class Suspect:
    #: How many requests of its signal the destination had taken when this one last failed.
    taken: int
    tries: int = 0
    #: The times that it failed again although others had been taken meanwhile.
    strikes: int = 0

    @property
    def gives_way(self) -> bool:
        return self.tries >= _TRIES_IN_PLACE

    @property
    def is_the_cause(self) -> bool:
        return self.strikes >= _STRIKES


class Suspects:
    def __init__(self) -> None:
        self._taken = Counter[str]()
        self._known: dict[int, Suspect] = {}

    def note_taken(self, signal: str) -> None:
        self._taken[signal] += 1

    def note_failure(self, signal: str, request: bytes) -> Suspect:
        taken = self._taken[signal]
        suspect = self._known.setdefault(hash(request), Suspect(taken))
        suspect.tries += 1
        suspect.strikes += taken > suspect.taken
        suspect.taken = taken
        return suspect

    def drop(self, request: bytes) -> None:
        if self._known:
            self._known.pop(hash(request), None)
