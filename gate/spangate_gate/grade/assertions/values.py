"""Checks against values: ``equals``, ``json_path_equals``, ``json_pointer`` and ``one_of``."""

from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import CONTENT, Equals, JsonPointer, OneOf
from spangate_core.records.answers import unfenced
from spangate_gate.grade.assertions.check import Check, shown
from spangate_gate.grade.assertions.reading import as_text, each_at, parse, plain
from spangate_gate.grade.assertions.text import matching
from spangate_gate.replay.tool_calls import frozen


def equals(settings: Equals, _task: Task) -> Check:
    return _equal(settings.path, settings.value)


def json_pointer(settings: JsonPointer, _task: Task) -> Check:
    if settings.pattern:
        return matching(settings.pointer, settings.pattern)
    return _equal(settings.pointer, settings.value)


def _equal(path: str, wanted: Any) -> Check:
    def fault(value: Any) -> str | None:
        if path != CONTENT:
            same = frozen(value) == frozen(wanted)
        elif isinstance(wanted, str):
            same = value.strip() == wanted.strip()
        else:
            same = frozen(parse(unfenced(value))) == frozen(wanted)
        return None if same else f"is not {shown(wanted)}"

    return each_at(path, fault)


def one_of(settings: OneOf, _task: Task) -> Check:
    def label(value: Any) -> object:
        # As `matches_expected` compares, or this would fail answers that it holds right.
        return plain(as_text(value)) if settings.path == CONTENT else frozen(value)

    labels, why = set(map(label, settings.values)), f"is not one of {shown(settings.values)}"
    return each_at(settings.path, lambda value: None if label(value) in labels else why)
