"""A response format, fitted to a target: enforced where it can be, and otherwise asked for."""

import functools
from typing import NamedTuple

import orjson

from spangate_core.records.calls import JsonObject
from spangate_gate.providers.adapt import schemas
from spangate_gate.providers.adapt.names import safe_name
from spangate_gate.providers.adapt.traits import Schemas, Traits
from spangate_gate.providers.values import as_object, as_text

ASK_FOR_JSON = "Answer with one JSON object and nothing else: no prose, and no code fence."
_ASK_FOR_SCHEMA = "Answer with JSON that meets this schema and nothing else, with no code fence:\n"


class FittedFormat(NamedTuple):
    """Shared by all requests that have the same format, so never to be changed."""

    enforced: JsonObject | None = None
    #: To be added to the system prompt.
    instruction: str | None = None
    changes: tuple[str, ...] = ()


def fit_format(recorded: JsonObject | None, traits: Traits, *, tools: bool) -> FittedFormat:
    enforce = traits.formats_with_tools or not tools
    return _fitted(orjson.dumps(recorded), traits, enforce) if recorded else FittedFormat()


@functools.lru_cache(maxsize=64)
def _fitted(text: bytes, traits: Traits, enforce: bool) -> FittedFormat:
    recorded = orjson.loads(text)
    if recorded.get("type") not in ("json_object", "json_schema"):
        return FittedFormat()
    about = as_object(recorded.get("json_schema"))
    if not (original := as_object(about.get("schema"))):
        if traits.json_mode and enforce:
            return FittedFormat({"type": "json_object"})
        return FittedFormat(None, ASK_FOR_JSON, ("JSON asked for in the system prompt",))
    if not enforce or (schema := _enforceable(original, traits)) is None:
        told = _ASK_FOR_SCHEMA + as_text(original)
        json_mode = traits.schemas is Schemas.JSON_ONLY and original.get("type") == "object"
        loosely = {"type": "json_object"} if json_mode else None
        return FittedFormat(loosely, told, ("response schema asked for in the system prompt",))

    name = as_text(about.get("name")) or "response"
    fitted: JsonObject = {"name": safe_name(name), "schema": schema}
    changes = ["response schema rewritten"] if schema != original else []
    if fitted["name"] != name:
        changes.append("response format renamed")
    if description := about.get("description"):
        fitted["description"] = as_text(description)
    if about.get("strict") is True:
        if traits.schemas is not Schemas.OPENAI or schemas.is_strict(schema):
            fitted["strict"] = True
        else:
            # Making every property required would change which answers are right.
            changes.append("strict dropped from the response format")
    return FittedFormat({"type": "json_schema", "json_schema": fitted}, None, tuple(changes))


def _enforceable(schema: JsonObject, traits: Traits) -> JsonObject | None:
    match traits.schemas:
        case Schemas.ANY:
            return schema
        case Schemas.OPENAI:
            return schemas.with_items(schema) if schema.get("type") == "object" else None
        case Schemas.CLAUDE:
            closed = schemas.for_claude(schema)
            return closed if closed and schemas.are_within(traits.strict_limits, [closed]) else None
        case Schemas.NONE | Schemas.JSON_ONLY:
            return None
