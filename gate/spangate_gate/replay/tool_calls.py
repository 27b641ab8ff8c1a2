"""When two tool calls are the same: by name, and by the arguments that the task says count."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

from spangate_core.config.tasks import ToolRule
from spangate_core.records.calls import JsonObject


def identity(tool_call: JsonObject, rules: Mapping[str, ToolRule]) -> Hashable:
    """Ids, spacing and the order of keys are arbitrary. Text that is not JSON stands for itself."""
    name, text = tool_call["function"]["name"], tool_call["function"]["arguments"]
    try:
        arguments = json.loads(text.strip() or "{}")  # orjson would round a long id to a float.
        if isinstance(arguments, dict):
            counted = rules[name].match if name in rules else None
            # A strict schema makes a model send null for what another leaves out.
            arguments = {
                key: value
                for key, value in arguments.items()
                if value is not None and (counted is None or key in counted)
            }
        return name, frozen(arguments)
    except (ValueError, RecursionError):
        return name, text


def frozen(value: Any) -> Hashable:
    """Return JSON in a form that compares as JSON does."""
    if isinstance(value, dict):
        return dict, frozenset((key, frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, tuple(map(frozen, value))
    return isinstance(value, bool), value  # Python holds True equal to 1.
