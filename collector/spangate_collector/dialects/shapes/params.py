"""Request parameters under OpenAI chat's names, so that one request is one case in any dialect."""

import functools
import math
from typing import Any

from spangate_collector.dialects.shapes import reasoning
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
_LIMITS = (
    *("max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens", "maxTokens"),
    *("max_new_tokens", "num_predict"),
)
_KEYS = _NUMBERS | {
    "max_tokens": _LIMITS,
    "stop": ("stop", "stop_sequences", "stopSequences"),
    "tool_choice": ("tool_choice", "toolChoice", "function_call"),
    "calling": ("function_calling_config", "functionCallingConfig"),
    **{key: (key,) for key in ("parallel_tool_calls", "logit_bias", *reasoning.KEYS)},
}
PARAM_NAMES = [name for names in _KEYS.values() for name in names]
_DEFAULTS = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}


def params_of(body: JsonObject, prefix: str = "") -> JsonObject:
    return read_params(body, prefix)[0]


def read_params(body: JsonObject, prefix: str = "") -> tuple[JsonObject, str | None]:
    """Return the parameters, and the reasoning setting if they cannot say it exactly."""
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
    thinks = not given.keys().isdisjoint(reasoning.KEYS)
    effort, inexact = reasoning.effort_of(given) if thinks else (None, None)
    if effort:
        params["reasoning_effort"] = effort
    asked = first(given, "tool_choice", "calling")
    if asked and (choice := _tool_choice(asked)):
        params["tool_choice"] = choice
    one_at_a_time = asked and as_object(asked).get("disable_parallel_tool_use")
    if one_at_a_time or parsed(given.get("parallel_tool_calls")) is False:
        params["parallel_tool_calls"] = False
    if "logit_bias" in given and (bias := as_object(given["logit_bias"])):
        params["logit_bias"] = bias
    return params, inexact


@functools.cache
def _spellings(prefix: str) -> Spellings:
    return Spellings(_KEYS, prefix)


def without_defaults(params: JsonObject, **others: float) -> JsonObject:
    """For a record that lists defaults which were never sent. Some models refuse even those."""
    defaults = _DEFAULTS | others
    return {name: value for name, value in params.items() if value != defaults.get(name)}


def _tool_choice(recorded: Any) -> str | JsonObject | None:
    choice = as_object(recorded) or {"type": recorded}
    name = first(as_object(first(choice, "function", "tool")) or choice, "name", "toolName")
    # Gemini has a mode, and Bedrock names the kind by its only key.
    kind = str(first(choice, "type", "mode") or next(iter(choice))).lower()
    allowed = as_list(first(choice, "allowed_function_names", "allowedFunctionNames"))
    if kind == "any" and len(allowed) == 1:
        name = allowed[0]
    if isinstance(name, str):
        return {"type": "function", "function": {"name": name}}
    return {"required": "required", "any": "required", "none": "none"}.get(kind)
