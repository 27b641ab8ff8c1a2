"""Recorded parameters, fitted to a target.

Only those named here are ever sent. Telemetry and a task's ``params`` both end up in a request,
and neither may switch on something that the price leaves out.
"""

import math
from collections.abc import Callable
from typing import Any

from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.records.calls import EFFORTS, JsonObject, token_count
from spangate_gate.providers.adapt.traits import SAMPLING, Traits
from spangate_gate.providers.values import as_object

_DEFAULT_OUTPUT_LIMIT = 4096


def output_limit(
    recorded: JsonObject, stated: JsonObject, budget: int, traits: Traits, changes: set[str]
) -> int:
    if limit := limit_in(stated):
        return limit
    limit = limit_in(recorded) or _DEFAULT_OUTPUT_LIMIT
    if budget >= limit:
        changes.add("output limit raised by the thinking budget")
        return limit + budget
    if limit < traits.least_output:
        changes.add("output limit raised to the least allowed")
    return max(limit, traits.least_output)


def fit_params(
    recorded: JsonObject, stated: JsonObject, traits: Traits, changes: set[str], *, tools: bool
) -> JsonObject:
    """Return the recorded parameters that the model's own leave in force, as they can be sent."""
    params: JsonObject = {}
    for name, value in recorded.items():
        if value is None or name in stated or name in LIMIT_FIELDS:
            continue
        if name not in _FITS:
            changes.add("unknown parameter dropped")
            continue
        taken = name in traits.params or name == "reasoning_effort"
        if (fitted := _FITS[name](value, traits) if taken else None) is None:
            changes.add(f"{name} dropped")
            continue
        if fitted not in (value, [value]):
            changes.add(f"{name} brought into range")
        params[name] = fitted

    def drop(*names: str) -> None:
        changes.update(f"{name} dropped" for name in names if params.pop(name, None) is not None)

    # A recorded effort is sent all the same. Without it the model would not be production's.
    if tools and traits.tools_need_no_effort and "reasoning_effort" not in params | stated:
        params["reasoning_effort"] = "none"
        changes.add("reasoning turned off, to allow tools")
    sent = params | stated
    effort = as_object(sent.get("reasoning")).get("effort") or sent.get("reasoning_effort")
    if traits.samples_at is not None and effort not in traits.samples_at:
        drop(*SAMPLING)
    both = sent.get("temperature") is not None and sent.get("top_p") is not None
    if both and not traits.temperature_with_top_p:
        drop("top_p" if "top_p" in params else "temperature")
    return params


def limit_in(params: JsonObject) -> int | None:
    return next(filter(None, (token_count(params.get(name)) for name in LIMIT_FIELDS)), None)


def _within(value: Any, least: float, most: float) -> float | None:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    return min(max(value, least), most) if is_number else None


def _whole(value: Any, least: int, most: int) -> int | None:
    number = _within(value, least, most)
    return int(number) if number is not None and number == value == int(number) else None


def _stop(value: Any, traits: Traits) -> list[str] | None:
    texts = [each for each in (value if isinstance(value, list) else [value]) if type(each) is str]
    stops = [text for text in texts if (text if traits.blank_stops else text.strip())]
    return stops[: traits.max_stops] or None


def nearest_effort(value: Any, traits: Traits) -> str | None:
    if value not in EFFORTS or not traits.efforts:
        return None
    # Of two that are as near, the higher: some reasoning is more like some than like none.
    level = EFFORTS.index(value)
    return min(reversed(traits.efforts), key=lambda each: abs(EFFORTS.index(each) - level))


def _tool_choice(value: Any, _: Traits) -> str | JsonObject | None:
    if isinstance(name := as_object(as_object(value).get("function")).get("name"), str):
        return {"type": "function", "function": {"name": name}}
    return value if value in ("auto", "none", "required") else None


def _logit_bias(value: Any, _: Traits) -> JsonObject | None:
    biases = {token: _whole(bias, -100, 100) for token, bias in as_object(value).items()}
    return {t: bias for t, bias in biases.items() if t.isdecimal() and bias is not None} or None


#: Each returns the nearest value that the target takes, or ``None`` if there is none.
_FITS: dict[str, Callable[[Any, Traits], Any]] = {
    "temperature": lambda value, traits: _within(value, 0, traits.max_temperature),
    "top_p": lambda value, _: _within(value, 0, 1),
    "top_k": lambda value, _: _whole(value, 1, 2**31 - 1),
    "frequency_penalty": lambda value, _: _within(value, -2, 2),
    "presence_penalty": lambda value, _: _within(value, -2, 2),
    "seed": lambda value, _: _whole(value, -(2**63), 2**63 - 1),
    "stop": _stop,
    "reasoning_effort": nearest_effort,
    "tool_choice": _tool_choice,
    "parallel_tool_calls": lambda value, _: value if isinstance(value, bool) else None,
    "logit_bias": _logit_bias,
}
