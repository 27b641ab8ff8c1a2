"""Reading JSON whose shape cannot be trusted."""

from typing import Any

import orjson

from spangate_core.records.calls import JsonObject

# orjson reads deeper nesting than it can write, and what is read here is written inside a body.
_ENCLOSING_LEVELS = 10
_TOO_SHORT_TO_NEST = 400


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[JsonObject]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def parse_object(text: str | bytes) -> JsonObject | None:
    """Return the JSON object in ``text``, if it holds one that can be written again."""
    try:
        value = enclosed = orjson.loads(text)
        if len(text) > _TOO_SHORT_TO_NEST:
            for _ in range(_ENCLOSING_LEVELS):
                enclosed = [enclosed]
            orjson.dumps(enclosed)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return value if isinstance(value, dict) else None


def nested(path: str, value: Any) -> JsonObject:
    """``a.b`` gives ``{"a": {"b": value}}``."""
    key, _, rest = path.partition(".")
    return {key: nested(rest, value) if rest else value}


def overlaid(base: JsonObject, over: JsonObject) -> JsonObject:
    """Merge as RFC 7386 does: objects key by key, and null removes."""
    merged = dict(base)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = overlaid(merged[key], value)
        else:
            merged[key] = value
    return merged
