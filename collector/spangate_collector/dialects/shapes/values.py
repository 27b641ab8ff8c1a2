"""Reading values of which nothing is known: any may be missing, cut or of another type."""

import ast
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import orjson

from spangate_core.records.calls import JsonObject

#: Stands for JSON that does not parse, as when a length limit cut it.
BROKEN = object()
# Python's parser takes about a hundred times the memory of its input.
_MAX_LITERAL_LENGTH = 1_000_000


def parsed(value: Any) -> Any:
    """Read what is structured on a log record, and a JSON string on a span."""
    if not isinstance(value, str):
        return value
    try:
        value = orjson.loads(value)
        # orjson reads deeper than it writes, and the store adds up to eight levels of its own.
        orjson.dumps([[[[[[[[value]]]]]]]])
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return BROKEN
    return value


def json_or_text(value: Any) -> Any:
    """Read what may be JSON or plain text. Text that starts as JSON does is taken to be cut."""
    found = parsed(value)
    if not isinstance(value, str) or isinstance(found, (dict, list, str)):
        return found
    return BROKEN if found is BROKEN and value.startswith(('{"', '[{"')) else value


def literal(value: Any) -> Any:
    """Read a Python ``repr`` of a list or a dictionary, without running anything."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return None if value == "None" else value
    if len(value) > _MAX_LITERAL_LENGTH:
        return BROKEN
    try:
        with warnings.catch_warnings(action="ignore"):  # They would quote the text.
            return parsed(orjson.dumps(ast.literal_eval(value)).decode())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return parsed(value)


def as_object(value: Any) -> JsonObject:
    found = parsed(value)
    return found if isinstance(found, dict) else {}


def as_list(value: Any) -> list[Any]:
    found = parsed(value)
    return found if isinstance(found, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def as_name(value: Any) -> str | None:
    return str(value) if isinstance(value, (str, int)) and value != "" else None


def first(holder: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


class Spellings:
    """The keys under which values may stand. A holder has few of them, so its own are looked up."""

    def __init__(self, keys: Mapping[str, Iterable[str]], prefix: str = "") -> None:
        """``keys`` has those of each name, in order of preference."""
        pairs = ((name, key) for name in keys for key in keys[name])
        self._known = {prefix + key: (n, name, prefix + key) for n, (name, key) in enumerate(pairs)}

    def read(
        self, holder: Mapping[str, Any], convert: Callable[[Any], Any] | None = None
    ) -> JsonObject:
        """Return each name's first value that is not ``None``, once converted."""
        found: JsonObject = {}
        for _, name, key in sorted(filter(None, map(self._known.get, holder))):
            value = convert(holder[key]) if convert else holder[key]
            if value is not None:
                found.setdefault(name, value)
        return found


def under(attributes: Mapping[str, Any], prefix: str) -> JsonObject:
    return {key[len(prefix) :]: v for key, v in attributes.items() if key.startswith(prefix)}


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[JsonObject]:
    """Gather ``PREFIX.N.KEY`` into a list, in which an empty object marks each gap in the N."""
    groups: dict[int, JsonObject] = {}
    for key, value in under(attributes, f"{prefix}.").items():
        index, _, rest = key.partition(".")
        if index.isdecimal() and len(index) < 10:
            groups.setdefault(int(index), {})[rest] = value
    found: list[JsonObject] = []
    for number in sorted(groups):
        if number and number - 1 not in groups:
            found.append({})
        found.append(groups[number])
    return found
