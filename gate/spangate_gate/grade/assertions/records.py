"""Compare two JSON records field by field."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from spangate_core.config.matching import pointer_to
from spangate_gate.grade.assertions.check import excerpt, shown
from spangate_gate.grade.assertions.reading import ABSENT

Steps = tuple[str, ...]

# A key that is an id, a date, a phrase or a redacted value is data, and not the name of a field.
_NAME = re.compile(r"(?!.*\d{3})[^\W\d][\w-]{0,39}")
_MOST_FIELDS, _MOST_EXAMPLES = 100, 5


@dataclass(slots=True)
class RecordComparison:
    """A field is a scalar or an empty container of the expected record, or an item too many."""

    #: Whether a scalar of the answer stands for the expected one.
    same: Callable[[Any, Any], bool]
    right: int = 0
    wrong: int = 0
    #: Keys that only the answer has.
    extra: int = 0
    fields: dict[str, None] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)

    def add(
        self, given: Any, wanted: Any, ignored: Iterable[Steps], at: Steps = (), name: str = ""
    ) -> None:
        """``ignored`` is relative to here. ``name`` is ``at`` as a pointer that holds no data."""
        if not isinstance(wanted, dict | list):
            if wanted is not ABSENT and given is not ABSENT and self.same(given, wanted):
                self.right += 1
            else:
                self._lose(given, wanted, at, name)
            return
        alike, counted = type(given) is type(wanted), self.right + self.wrong
        for step, ours, theirs in _members(given if alike else type(wanted)(), wanted):
            below = [steps[1:] for steps in ignored if steps[0] in (step, "*")]
            if () in below:
                continue
            if theirs is ABSENT and wanted and isinstance(wanted, dict):
                self.extra += 1
                self._quote(ours, theirs, (*at, step))
            else:
                known = theirs is not ABSENT and _NAME.fullmatch(step)
                self.add(ours, theirs, below, (*at, step), f"{name}/{step if known else '*'}")
        if self.right + self.wrong == counted:
            if not alike:
                self._lose(given, wanted, at, name)
            elif not wanted:
                self.right += 1

    def _lose(self, given: Any, wanted: Any, at: Steps, name: str) -> None:
        self.wrong += 1
        if len(self.fields) < _MOST_FIELDS:
            self.fields[name] = None
        self._quote(given, wanted, at)

    def _quote(self, given: Any, wanted: Any, at: Steps) -> None:
        if len(self.examples) < _MOST_EXAMPLES:
            got, expected = ("nothing" if v is ABSENT else shown(v) for v in (given, wanted))
            where = excerpt(pointer_to(*at), 80) or "the record"
            self.examples.append(f"{where}: expected {expected}, got {got}")


def _members(given: Any, wanted: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(wanted, list):
        given, wanted = ({str(n): item for n, item in enumerate(v)} for v in (given, wanted))
    for key in wanted | given:
        yield key, given.get(key, ABSENT), wanted.get(key, ABSENT)
