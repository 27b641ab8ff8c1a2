"""Give a call the use whose template it fits best. This reads templates, and never writes one."""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from spangate_collector.curate.uses.outline import Marks, Outline, Shape, marks_of
from spangate_core.records.calls import Call
from spangate_core.store import Connection
from spangate_core.store.cases import templates
from spangate_core.store.cases.uses import Unmatched
from spangate_core.store.engine.sql import pack, unpack

#: The share of a template that a call must hold.
_LEAST_FIT = 0.6


class UseTemplate(NamedTuple):
    """What the calls of a use have in common."""

    system: Marks
    user: Marks
    shape: Shape

    @classmethod
    def unpacked(cls, body: bytes) -> Self:
        system, user, *shape = (each if each is None else frozenset(each) for each in unpack(body))
        return cls(system or frozenset(), user or frozenset(), Shape(*shape))

    def packed(self) -> bytes:
        parts = self.system, self.user, *self.shape
        return pack([each if each is None else sorted(each) for each in parts])


class UseMatcher:
    """Of one task."""

    def __init__(self, known: Mapping[str, UseTemplate]) -> None:
        self._known = sorted(known.items())
        # Most calls repeat the system prompt of one just before.
        self._fitting = functools.lru_cache(maxsize=32)(self._find_fitting)

    def is_like(self, other: "UseMatcher") -> bool:
        return self is other or self._known == other._known

    def use_of(self, call: Call) -> str:
        if call.operation != "chat":
            return Unmatched.EMBEDDINGS if call.operation == "embeddings" else Unmatched.OTHER
        if not call.request.messages:
            return Unmatched.NO_CONTENT
        outline = Outline.of(call)
        return self.best(outline) or _unmatched(outline)

    def best(self, outline: Outline) -> str | None:
        if not self._known:
            return None
        fitting = self._fitting(outline.system, outline.shape, outline.may_want_json)
        found = _best(fitting, outline.first)
        if found or not outline.has_history:
            return found
        # A chat may have dropped its first message, or keep it without the template.
        by_system = [(k, t._replace(user=frozenset()), n) for k, t, n in fitting if t.system]
        return _best(fitting, outline.last) or _best(by_system, "")

    def _find_fitting(
        self, system: str, shape: Shape, may_want_json: bool
    ) -> list[tuple[str, UseTemplate, int]]:
        """Return the templates of this shape, each with how many of its marks ``system`` has."""
        marks = marks_of(system, from_user=False)
        outline = Outline(system, "", "", shape, may_want_json, has_history=False)
        return [(k, t, len(t.system & marks)) for k, t in self._known if outline.fits(t.shape)]


def uses_of(connection: Connection, placed: Sequence[tuple[str, Call]]) -> list[str]:
    """Return the use of each call in its task."""
    matchers = matchers_of(connection, {task for task, _ in placed})
    return [str(matchers[task].use_of(call)) for task, call in placed]


def matchers_of(connection: Connection, tasks: Collection[str]) -> dict[str, UseMatcher]:
    stored = templates.of_tasks(connection, tasks)
    return {task: _matcher(tuple(bodies.items())) for task, bodies in stored.items()}


@functools.lru_cache(maxsize=16)
def _matcher(bodies: tuple[tuple[str, bytes], ...]) -> UseMatcher:
    return UseMatcher({key: UseTemplate.unpacked(body) for key, body in bodies})


def _best(fitting: list[tuple[str, UseTemplate, int]], asked: str) -> str | None:
    scores = {}
    for key, template, held in fitting:
        size = len(template.system) + len(template.user)
        if template.user and held + len(template.user) >= _LEAST_FIT * size:
            held += len(template.user & marks_of(asked, from_user=True))
        if held >= _LEAST_FIT * size:
            # What it lacks counts against it, or the longest of a family would take them all.
            scores[key] = held - (size - held)
    return max(scores, key=scores.__getitem__, default=None)


def _unmatched(outline: Outline) -> str:
    if outline.shape.tools is not None:
        return Unmatched.OTHER_TOOLS
    if outline.shape.fields is not None:
        return Unmatched.OTHER_JSON
    return Unmatched.OTHER if outline.system else Unmatched.FREE_CHAT
