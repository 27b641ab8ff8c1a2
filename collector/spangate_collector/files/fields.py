"""A record's fields, read alike from JSON, from Parquet and from CSV, where all is text."""

import contextlib
import functools
import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from spangate_collector.files import spellings
from spangate_collector.files.record import BadRecord, fold

T = TypeVar("T")
_NULLS = {"", "null", "none", "nan", "n/a", "na", "#n/a", "-", "\\n", "undefined"}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")
_fold = functools.lru_cache(maxsize=4096)(fold)


@functools.cache
def _by_fold(names: tuple[str, ...]) -> dict[str, list[str]]:
    return {key: [name for name in names if fold(name) == key] for key in map(fold, names)}


def decoded(value: Any) -> Any:
    """Return the object or list in a string, however often it was encoded; else the value."""
    inner = value
    with contextlib.suppress(ValueError, RecursionError):
        while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"')):
            inner = json.loads(inner, parse_constant=str, strict=False)
    return inner if isinstance(inner, dict | list) else value


class Fields:
    """Each method takes a field's names in order of preference, in any casing."""

    def __init__(self, raw: Any, what: str = "the record") -> None:
        if not isinstance(raw, dict):
            raise BadRecord(f"{what} is not an object.")
        self.raw: dict[str, Any] = raw
        self._folded = {_fold(name): value for name, value in reversed(raw.items())}

    def has(self, *names: str) -> bool:
        """Whether any of these is there, even if empty."""
        return any(_fold(name) in self._folded for name in names)

    def named(self, names: tuple[str, ...]) -> list[str]:
        """Return those of many names that are there."""
        known = _by_fold(names)
        return [name for folded in self._folded for name in known.get(folded, ())]

    def content(self, *names: str) -> Any:
        """Free text or JSON, in which a word such as "none" means itself."""
        found = (self._folded.get(_fold(name)) for name in names)
        return next((value for value in found if value not in (None, "")), None)

    def get(self, *names: str) -> Any:
        for value in map(self.content, names):
            if value is not None and not (
                isinstance(value, str) and value.strip().lower() in _NULLS
            ):
                return value
        return None

    def text(self, *names: str) -> str | None:
        if (value := self.get(*names)) is None:
            return None
        if isinstance(value, dict | list):
            raise BadRecord(f'"{names[0]}" is not text.')
        text = str(value).strip()
        # Older Langfuse CSV encodes every cell as JSON.
        return text[1:-1] or None if len(text) > 1 and text[0] == text[-1] == '"' else text

    def id(self, *names: str) -> str | None:
        if (text := self.text(*names)) and _ROUNDED.fullmatch(text):
            raise BadRecord(f'a spreadsheet has rounded "{names[0]}". Import the original file.')
        return text

    def required_id(self, *names: str) -> str:
        if (text := self.id(*names)) is None:
            raise BadRecord(f'"{names[0]}" is missing.')
        return text

    def time(self, *names: str) -> int:
        """Nanoseconds since 1970, or 0."""
        return self._spelled(spellings.nanoseconds, names) or 0

    def number(self, *names: str) -> float | None:
        return self._spelled(spellings.number, names)

    def count(self, *names: str) -> int | None:
        return self._spelled(spellings.count, names)

    def flag(self, *names: str) -> bool | None:
        if (text := self.text(*names)) is not None and text.lower() not in _FLAGS:
            raise BadRecord(f'"{names[0]}" is neither true nor false.')
        return None if text is None else _FLAGS[text.lower()]

    def object(self, *names: str) -> dict[str, Any]:
        return self._structure(dict, "a JSON object", names)

    def array(self, *names: str) -> list[Any]:
        return self._structure(list, "a JSON list", names)

    def child(self, *names: str) -> "Fields":
        return Fields(self.object(*names))

    def children(self, name: str) -> list["Fields"]:
        return [Fields(item, f'an item of "{name}"') for item in self.array(name)]

    def _structure(self, kind: type[T], what: str, names: tuple[str, ...]) -> T:
        value = decoded(self.get(*names))
        if value and not isinstance(value, kind):
            raise BadRecord(f'"{names[0]}" is not {what}.')
        return value or kind()

    def _spelled(self, read: Callable[[Any], T], names: tuple[str, ...]) -> T | None:
        if (value := self.get(*names)) is None:
            return None
        try:
            return read(value.strip('"') if isinstance(value, str) else value)
        except ValueError as error:
            raise BadRecord(f'"{names[0]}" {error}') from None
