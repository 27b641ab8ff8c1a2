"""Checks of text: ``contains``, ``not_contains``, ``regex`` and ``max_length``."""

from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import Contains, MatchesRegex, MaxLength
from spangate_gate.grade.assertions.check import Check, shown
from spangate_gate.grade.assertions.reading import as_text, each_at, finder, straightened


def contains(settings: Contains, _task: Task) -> Check:
    def spelt(text: str) -> str:
        return straightened(text).casefold() if settings.ignore_case else straightened(text)

    needle, wanted = spelt(settings.value), settings.type == "contains"
    why = f"{'lacks' if wanted else 'holds'} {shown(settings.value)}"
    return each_at(
        settings.path, lambda v: why if (needle in spelt(as_text(v))) != wanted else None
    )


def regex(settings: MatchesRegex, _task: Task) -> Check:
    return matching(settings.path, settings.pattern, settings.flags)


def matching(path: str, pattern: str, flags: str = "") -> Check:
    found, why = finder(pattern, flags), f"does not match {shown(pattern)}"
    return each_at(path, lambda value: None if found(value) else why)


def max_length(settings: MaxLength, _task: Task) -> Check:
    def fault(value: Any) -> str | None:
        fits = len(as_text(value)) <= settings.max
        return None if fits else f"is over {settings.max:,} characters"

    return each_at(settings.path, fault)
