"""JSON schemas, within the subsets that providers accept."""

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from spangate_core.records.calls import JsonObject
from spangate_gate.providers.adapt.traits import StrictLimits
from spangate_gate.providers.values import as_object, as_objects, as_text

_DEFINITIONS = "$defs", "definitions"
_MAPS = "properties", *_DEFINITIONS
_LISTS = "anyOf", "oneOf", "allOf", "prefixItems"
_SINGLES = "items", "additionalProperties"

_NOT_AT_THE_TOP = "anyOf", "oneOf", "allOf", "enum", "not"
_NOT_STRICT = {"oneOf", "allOf", "not", "if", "uniqueItems", "patternProperties", "propertyNames"}
_TYPING = {"type", "enum", "const", "anyOf", "allOf", "$ref"}
_CLAUDE_KEYS = {"required", "title", "description", *_TYPING, *_MAPS, *_SINGLES}
_CLAUDE_VALUES = {
    "minItems": (0, 1),
    "format": (
        *("date-time", "time", "date", "duration"),
        *("email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
    ),
}


def as_parameters(schema: JsonObject) -> JsonObject:
    """Return a tool's schema as a plain object, which is all that providers take at its top."""
    # The properties of the alternatives stay in sight, and the rule that joins them is told.
    branches = (each for key in _LISTS for each in as_objects(schema.get(key)))
    offered = {k: v for each in branches for k, v in as_object(each.get("properties")).items()}
    properties = offered | as_object(schema.get("properties"))
    plain = _told(schema, [key for key in _NOT_AT_THE_TOP if key in schema])
    return plain | {"type": "object", "properties": properties}


def with_items(schema: JsonObject) -> JsonObject:
    """OpenAI refuses an array that does not say what it holds, even if that is anything."""
    return _mapped(schema, lambda each: {"items": {}} | each if _is(each, "array") else each)


def is_strict(schema: JsonObject) -> bool:
    """Whether OpenAI's strict mode takes it: every object closed, and every property required."""
    for each in _walk(schema):
        if _NOT_STRICT & each.keys() or not _TYPING & each.keys():
            return False
        if _is(each, "object"):
            required, properties = each.get("required", []), as_object(each.get("properties"))
            complete = isinstance(required, list) and all(name in required for name in properties)
            if not complete or each.get("additionalProperties") is not False:
                return False
    return True


def for_claude(schema: JsonObject) -> JsonObject | None:
    """Return the nearest schema that Claude can be held to, unless it would bar right answers."""
    if _is_recursive(schema) or not all(map(_can_be_closed, _walk(schema))):
        return None
    return _mapped(schema, _closed)


def are_within(limits: StrictLimits | None, strict: list[JsonObject]) -> bool:
    """Whether Claude can be held to all of these schemas at once."""
    if limits is None:
        return True
    optional = unions = 0
    for each in (inner for schema in strict for inner in _walk(schema)):
        required = each.get("required")
        for name, value in as_object(each.get("properties")).items():
            optional += not (isinstance(required, list) and name in required)
            unions += "anyOf" in as_object(value) or isinstance(as_object(value).get("type"), list)
    return optional <= limits.optional and unions <= limits.unions


def _can_be_closed(schema: JsonObject) -> bool:
    if len(as_objects(schema.get("allOf"))) > 1 or not (_TYPING | {"oneOf"}) & schema.keys():
        return False
    if not all(isinstance(each, dict) for each in as_object(schema.get("properties")).values()):
        return False
    if _is(schema, "array"):
        return isinstance(schema.get("items"), dict)
    # Closing an object that is meant to hold keys of the model's choosing would leave it empty.
    others = schema.get("additionalProperties")
    closable = others is False or (others is None and bool(schema.get("properties")))
    return closable or not _is(schema, "object")


def _closed(schema: JsonObject) -> JsonObject:
    schema = {"anyOf" if k == "oneOf" else k: v for k, v in schema.items() if k != "$schema"}
    if _is(schema, "object"):
        schema["additionalProperties"] = False
    unknown = (key for key in schema if key not in _CLAUDE_KEYS)
    return _told(schema, [key for key in unknown if schema[key] not in _CLAUDE_VALUES.get(key, ())])


def _is_recursive(schema: JsonObject) -> bool:
    """A reference to anything but a definition counts, since it may lead back to the top."""

    def references(within: Any) -> set[str]:
        return {as_text(each["$ref"]) for each in _walk(within) if "$ref" in each}

    uses = {
        f"#/{key}/{name}": references(definition)
        for key in _DEFINITIONS
        for name, definition in as_object(schema.get(key)).items()
    }
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return not references(schema) <= uses.keys()


def _told(schema: JsonObject, keys: list[str]) -> JsonObject:
    """Move rules that cannot be enforced into the description, where the model still reads them."""
    if not keys:
        return schema
    rules = f"Must also meet: {as_text({key: schema[key] for key in keys})}"
    description = f"{as_text(schema.get('description'))} {rules}".lstrip()
    return {k: v for k, v in schema.items() if k not in keys} | {"description": description}


def _is(schema: JsonObject, kind: str) -> bool:
    stated = schema.get("type")
    return kind in stated if isinstance(stated, list) else stated == kind


def _walk(schema: Any) -> Iterator[JsonObject]:
    waiting = [schema]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
            waiting += (child for key in _MAPS for child in as_object(each.get(key)).values())
            waiting += (child for key in _LISTS for child in as_objects(each.get(key)))
            waiting += (each.get(key) for key in _SINGLES)


def _mapped(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    def inner(child: Any) -> Any:
        return _mapped(child, change) if isinstance(child, dict) else child

    copy = dict(schema)
    for key, value in schema.items():
        if key in _MAPS and isinstance(value, dict):
            copy[key] = {name: inner(child) for name, child in value.items()}
        elif key in _LISTS and isinstance(value, list):
            copy[key] = [inner(child) for child in value]
        elif key in _SINGLES:
            copy[key] = inner(value)
    return change(copy)
