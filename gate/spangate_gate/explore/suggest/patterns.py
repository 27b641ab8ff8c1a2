"""What many JSON values have in common: a schema, label sets, and fields of free text.

All of it ends up in a config, so it holds only words that recur and that are safe to print.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from spangate_core.records.answers import is_prose
from spangate_core.records.calls import JsonObject

Steps = tuple[str, ...]

_PLACEHOLDER = re.compile(r"<[\w-]+_[0-9a-f]{12}>", re.IGNORECASE)
_LONGEST_WORD, _DEEPEST, _MOST_KEYS = 64, 5, 50
#: What is rarer than this is taken for a slip of the recorded model.
_RARE = 0.05
_LABELS_COVER, _USES_A_LABEL, _MOST_LABELS = 0.9, 4, 200
_TYPES: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def is_quotable(word: str) -> bool:
    return 0 < len(word) <= _LONGEST_WORD and word.isprintable() and not _PLACEHOLDER.search(word)


def schema_of(values: Sequence[Any], depth: int = 0) -> JsonObject:
    counts = Counter(_TYPES[type(value)] for value in values)
    if counts["number"]:
        counts["number"] += counts.pop("integer", 0)
    # A field that is seldom null is still meant to be, now and then.
    types = [t for t, n in counts.most_common() if n >= _RARE * len(values) or t == "null"]
    schema: JsonObject = {"type": types[0] if len(types) == 1 else types}
    if depth == _DEEPEST:
        return schema
    if "object" in types and (members := _members(values)):
        usual = (1 - _RARE) * counts["object"]
        if required := [key for key, held in members.items() if len(held) >= usual]:
            schema["required"] = required
        schema["properties"] = {key: schema_of(held, depth + 1) for key, held in members.items()}
    if "array" in types and (items := _items(values)):
        schema["items"] = schema_of(items, depth + 1)
    return schema


def fields_of(values: Sequence[Any], at: Steps = ()) -> Iterator[tuple[Steps, list[Any]]]:
    """Yield each place that recurs, with the values there. ``*`` is any item of an array."""
    below = _members(values) | ({"*": items} if (items := _items(values)) else {})
    for step, held in below.items() if len(at) < _DEEPEST else ():
        yield (*at, step), held
        yield from fields_of(held, (*at, step))


def labels_of(values: Sequence[Any], same: Callable[[str], Hashable] = str) -> list[str | None]:
    """Return the few short texts that nearly all of ``values`` are, or else nothing."""
    spellings = defaultdict[Hashable, Counter[str]](Counter)
    for value in values:
        if isinstance(value, str) and is_quotable(value) and not is_free_text(value):
            spellings[same(value)][value] += 1
    labels = {c.most_common(1)[0][0]: c.total() for c in spellings.values() if c.total() > 1}
    nulls = sum(value is None for value in values)
    uses = sum(labels.values())
    if not 0 < len(labels) <= min(uses / _USES_A_LABEL, _MOST_LABELS) or uses < _LABELS_COVER * (
        len(values) - nulls
    ):
        return []
    return [*sorted(labels), *([None] if nulls else [])]


def is_free_text(value: Any) -> bool:
    return isinstance(value, str) and is_prose({"content": value})


def _members(values: Sequence[Any]) -> dict[str, list[Any]]:
    records = [value for value in values if isinstance(value, dict)]
    counts = Counter(key for record in records for key in record)
    least = max(2, _RARE * len(records))
    keys = [key for key, n in counts.most_common(_MOST_KEYS) if n >= least and is_quotable(key)]
    return {key: [record[key] for record in records if key in record] for key in keys}


def _items(values: Sequence[Any]) -> list[Any]:
    # One of each, so that no single answer makes its own words look common.
    return [item for value in values if isinstance(value, list) for item in value[:1]]
