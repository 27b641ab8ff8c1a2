"""Redact a text that recurs once: a system prompt with an address in it, or a chat's history."""

import hashlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

from spangate_core.redact.known import Sightings
from spangate_core.redact.repeats import Replacement
from spangate_core.redact.rules import Detector

# What Python spends on an entry, and on each value in it, beside their bytes.
_OVERHEAD = 300


class Redacted(NamedTuple):
    text: bytes
    found: list[Replacement]
    #: The name of the rule, for each match.
    matches: list[str]


class _Entry(NamedTuple):
    text: bytes
    found: list[tuple[Detector, slice, bytes]]
    matches: list[str]


class RecentResults:
    """Bounded in bytes. Of what was replaced it keeps only where it stood, never the value."""

    def __init__(self, size: int) -> None:
        self._size = self._room = size
        self._seen = Sightings()
        self._entries: dict[Hashable, _Entry] = {}

    def recurs(self, raw: bytes) -> bool:
        # One large text must not push out all the others.
        return len(raw) <= self._size // 16 and self._seen.again(raw)

    def get(self, raw: bytes, where: Hashable, redact: Callable[[], Redacted]) -> Redacted:
        key = hashlib.sha256(raw).digest(), where
        if entry := self._entries.get(key):
            found = [Replacement(rule, raw[at], became) for rule, at, became in entry.found]
            return Redacted(entry.text, found, entry.matches)
        result = redact()
        # A value that was written with escapes stands nowhere as it is.
        if all(value in raw for _, value, _ in result.found):
            placed = [
                (rule, slice(start := raw.find(value), start + len(value)), became)
                for rule, value, became in result.found
            ]
            size = len(result.text) + _OVERHEAD * (1 + len(placed))
            if self._room < size:
                self._entries, self._room = {}, self._size
            self._room -= size
            self._entries[key] = _Entry(result.text, placed, result.matches)
        return result
