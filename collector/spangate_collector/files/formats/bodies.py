"""A provider's request and usage, wherever a file holds them. The dialects read what they mean."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from spangate_collector.dialects.draft import INPUT_KEYS, SETTING_NAMES, SYSTEM_KEYS
from spangate_collector.dialects.shapes import usage
from spangate_collector.files.fields import Fields, decoded
from spangate_collector.files.record import fold

_DETAILS = [f"{side}_tokens_details" for side in ("prompt", "completion", "input", "output")]
_MAX_ERROR_LENGTH = 200


def request_of(body: Fields) -> dict[str, Any]:
    """Keep what a model is asked, and leave out the headers and keys that a proxy logs with it."""
    asked = {name: body.raw.get(name) for name in (*INPUT_KEYS, "model")}
    asked["service_tier"] = body.get("service_tier")
    return {name: value for name, value in asked.items() if value} | settings_of(body)


def settings_of(body: Fields, besides: Collection[str] = ()) -> dict[str, Any]:
    """Return the fields of a request other than its input, by the names that APIs give them."""
    found = {}
    for name in body.named(SETTING_NAMES):
        value = body.content(name) if "effort" in name.lower() else body.get(name)
        if name in SYSTEM_KEYS:
            value = _prompt(body.content(name))
        if value is not None and fold(name) not in besides:
            found[name] = value if name in SYSTEM_KEYS else decoded(value)
    return found


def _prompt(value: Any) -> Any:
    """Text that happens to be JSON stays text, unless it is a provider's blocks."""
    match blocks := decoded(value):
        case [{"text": _}, *_] | {"parts": list()}:
            return blocks
    return value


def usage_of(counts: Fields, *, among_others: bool = False) -> dict[str, int | None]:
    """Read counts in any spelling. ``among_others``: a field such as ``input`` is not one."""
    spelt = {name: counts.count(name) for name in counts.named(usage.COUNT_NAMES)}
    spelt = {name: count for name, count in spelt.items() if count is not None}
    details = {name: counts.object(name) for name in _DETAILS}
    found = asdict(usage.usage_of(({} if among_others else counts.raw) | spelt | details))
    if found["cache_write_tokens"] is None:
        del found["cache_write_tokens"]  # The id of a call is made from this, and must not change.
    return found


def failure(message: str | None) -> str | None:
    """Shorten what may be a whole traceback."""
    return message and message.partition("\n")[0][:_MAX_ERROR_LENGTH]
