"""Tool definitions and the choice among them, fitted to a target."""

import functools
from dataclasses import dataclass, field

import orjson

from spangate_core.records.calls import JsonObject
from spangate_gate.providers.adapt import schemas
from spangate_gate.providers.adapt.names import safe_name
from spangate_gate.providers.adapt.traits import Schemas, Traits
from spangate_gate.providers.values import as_object, as_text


@dataclass(frozen=True, slots=True)
class Tools:
    """Shared by all requests that offer the same tools, so never to be changed."""

    functions: list[JsonObject] = field(default_factory=list)
    #: The recorded names of those that are sent under another.
    names: dict[str, str] = field(default_factory=dict)
    changes: set[str] = field(default_factory=set)


def fit_tools(tools: list[JsonObject], traits: Traits, beside: JsonObject | None) -> Tools:
    """``beside`` is the response schema, which counts toward the same limits."""
    # An agent offers the same tools in every call, and their schemas are most of the work.
    recorded, limits = orjson.dumps(tools), traits.strict_limits
    fitted = _fitted(recorded, traits, not limits or len(tools) <= limits.tools)
    strict = [each["parameters"] for each in fitted.functions if limits and "strict" in each]
    if strict and not schemas.are_within(limits, [*strict, beside or {}]):
        return _fitted(recorded, traits, False)
    return fitted


def fit_choice(params: JsonObject, tools: Tools, traits: Traits, changes: set[str]) -> str | None:
    """Fit ``tool_choice`` in place. Return what to tell a model that cannot be made to call."""
    choice = params.get("tool_choice")
    name = safe_name(choice["function"]["name"]) if isinstance(choice, dict) else None
    if name and all(function["name"] != name for function in tools.functions):
        del params["tool_choice"]
        changes.add("tool_choice dropped")
    elif (name or choice == "required") and not traits.forced_tools:
        del params["tool_choice"]
        changes.add("tool_choice asked for in the system prompt")
        return f"Answer by calling {f'the tool {name}' if name else 'one of the tools'}."
    elif choice == "none" and not traits.barred_tools:
        del params["tool_choice"]
        changes.add("tool_choice asked for in the system prompt")
        return "Answer without calling a tool."
    elif name:
        params["tool_choice"] = {"type": "function", "function": {"name": name}}
    return None


@functools.lru_cache(maxsize=64)
def _fitted(recorded: bytes, traits: Traits, may_be_strict: bool) -> Tools:
    tools, seen = Tools(), set()
    offered = [as_object(tool.get("function")) for tool in orjson.loads(recorded)]
    for function in offered:
        original = as_text(function.get("name"))
        if (name := safe_name(original)) in seen:
            tools.changes.add("repeated tool dropped")
            continue
        seen.add(name)
        if name != original:
            tools.names[name] = original
            tools.changes.add("tool names replaced")
        # Built anew from known keys, so that no tool is one that the provider would run.
        fitted: JsonObject = {"name": name}
        if description := function.get("description"):
            fitted["description"] = as_text(description)
        fitted |= _parameters(function, traits, may_be_strict, tools.changes)
        tools.functions.append(fitted)
    return tools


def _parameters(
    function: JsonObject, traits: Traits, may_be_strict: bool, changes: set[str]
) -> JsonObject:
    recorded = as_object(function.get("parameters"))
    schema, strict = schemas.as_parameters(recorded), function.get("strict") is True
    if traits.schemas is Schemas.OPENAI:
        schema = schemas.with_items(schema)
        strict = strict and schemas.is_strict(schema)
    elif traits.schemas is Schemas.CLAUDE and strict and may_be_strict:
        closed = schemas.for_claude(schema)
        schema, strict = closed or schema, closed is not None
    elif traits.schemas is not Schemas.ANY:
        strict = False
    if recorded and schema != recorded:
        changes.add("tool schema rewritten")
    if function.get("strict") is True and not strict:
        changes.add("strict dropped from a tool")
    return {"parameters": schema} | ({"strict": True} if strict else {})
