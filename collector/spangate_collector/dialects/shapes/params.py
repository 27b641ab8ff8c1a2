"""Request parameters under OpenAI chat's names, so that one request is one case in any dialect."""

import functools
import math
from typing import Any

from spangate_collector.dialects.shapes.values import Spellings, as_list, as_object, first, parsed
from spangate_core.records.calls import JsonObject, token_count

_NUMBERS = {
    "temperature": ("temperature",),
    "top_p": ("top_p", "topP"),
    "top_k": ("top_k", "topK"),
    "frequency_penalty": ("frequency_penalty", "frequencyPenalty"),
    "presence_penalty": ("presence_penalty", "presencePenalty"),
    "seed": ("seed",),
}
_LIMITS = "max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens", "maxTokens"
_KEYS = _NUMBERS | {
    "max_tokens": _LIMITS,
    "stop": ("stop", "stop_sequences", "stopSequences"),
    "tool_choice": ("tool_choice", "toolChoice"),
    **{
        key: (key,)
        for key in ("reasoning_effort", "reasoning", "parallel_tool_calls", "logit_bias")
    },
}
_DEFAULTS = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}


def params_of(body: JsonObject, prefix: str = "") -> JsonObject:
    given = _spellings(prefix).read(body)
    params: JsonObject = {}
    for name, recorded in given.items():
        if (
            name in _NUMBERS
            and type(value := parsed(recorded)) in (int, float)
            and math.isfinite(value)
        ):
            params[name] = value
    if "max_tokens" in given and (limit := token_count(given["max_tokens"])):
        params["max_tokens"] = limit
    if (stop := given.get("stop")) and stop != "[]":
        params["stop"] = [str(item) for item in as_list(stop) or [stop]]
    effort = given.get("reasoning_effort") or as_object(given.get("reasoning")).get("effort")
    if isinstance(effort, str) and effort.isalpha():
        params["reasoning_effort"] = effort
    if "tool_choice" in given and (choice := _tool_choice(given["tool_choice"])):
        params["tool_choice"] = choice
    if parsed(given.get("parallel_tool_calls")) is False:
        params["parallel_tool_calls"] = False
    if "logit_bias" in given and (bias := as_object(given["logit_bias"])):
        params["logit_bias"] = bias
    return params


@functools.cache
def _spellings(prefix: str) -> Spellings:
    return Spellings(_KEYS, prefix)


def without_defaults(params: JsonObject, **others: float) -> JsonObject:
    """For a record that lists defaults which were never sent. Some models refuse even those."""
    defaults = _DEFAULTS | others
    return {name: value for name, value in params.items() if value != defaults.get(name)}


def _tool_choice(recorded: Any) -> str | JsonObject | None:
    choice = as_object(recorded) or {"type": recorded}
    name = first(as_object(choice.get("function")) or choice, "name", "toolName")
    if isinstance(name, str):
        return {"type": "function", "function": {"name": name}}
    return {"required": "required", "any": "required", "none": "none"}.get(str(choice.get("type")))
