"""What assertions are written in: places in JSON, patterns and JSON Schemas."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import re2
from pydantic import AfterValidator, JsonValue

from spangate_core.config.section import KeyFault
from spangate_core.config.values import JsonMap, checked_pattern


def steps_of(path: str) -> tuple[str, ...]:
    """Split a JSON pointer (RFC 6901), or else a dotted path."""
    if path[:1] in ("", "/"):
        return tuple(step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:])
    return tuple(path.split("."))


def pointer_to(*steps: str) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


def _check_pointer(pointer: str) -> str:
    if pointer[:1] not in ("", "/"):
        raise ValueError("expected a JSON pointer, which starts with a slash: /items/0/name.")
    if re.search("~(?![01])", pointer):
        raise ValueError("in a JSON pointer, write ~ as ~0, and a / inside a key as ~1.")
    return pointer


def _check_path(path: str) -> str:
    if path[:1] in ("", "/"):
        return _check_pointer(path)
    # JSONPath would be read as keys that no answer has, and fail both models alike.
    if path.startswith("$") or "[" in path or {"", "*"} & set(steps_of(path)):
        raise ValueError("expected a JSON pointer or a dotted path: /items/0/name or items.0.name.")
    return path


def _check_flags(flags: str) -> str:
    # JavaScript's g and u change nothing in a search of Unicode text.
    if set(flags) - set("imsgu"):
        raise ValueError("expected any of i (ignore case), m (multi-line) and s (. matches all).")
    return flags


def compiled(pattern: str, flags: str = "") -> Any:
    """Compile a pattern that searches UTF-8 bytes in linear time."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    inline = "".join(flag for flag in "ims" if flag in flags)
    return re2.compile((f"(?{inline}){pattern}" if inline else pattern).encode(), options)


def _check_regex(pattern: str) -> str:
    if not pattern:
        raise ValueError("the pattern is empty, and would match every answer.")
    checked_pattern(pattern)
    return pattern


def subschemas(schema: JsonMap) -> Iterator[dict[str, Any]]:
    """Yield a schema and those inside it, but no data that only looks like one."""
    # Imported here and below: a process that only collects should not pay for them.
    from referencing.jsonschema import DRAFT202012, specification_with

    draft = specification_with(str(schema.get("$schema", "")), default=DRAFT202012)
    waiting: list[Any] = [schema]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
            waiting += draft.subresources_of(each)


def _check_schema(schema: JsonMap) -> JsonMap:
    import jsonschema

    if not isinstance(schema.get("$schema", ""), str):
        raise KeyFault(("$schema",), "expected the URL of a draft. Remove it for 2020-12.")
    draft: Any = jsonschema.validators.validator_for(schema)
    try:
        # Its format checker would hold patterns to Python's syntax.
        draft.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        raise KeyFault(tuple(error.path), f"not a JSON Schema: {error.message}.") from None
    _check_references(schema)
    parts = list(subschemas(schema))
    for part in parts:
        for pattern in filter(None, [part.get("pattern"), *part.get("patternProperties", ())]):
            _check_regex(pattern)
    # Together they would run the patterns on the library's backtracking engine.
    if {"patternProperties", "unevaluatedProperties"} <= {key for part in parts for key in part}:
        raise ValueError(
            "unevaluatedProperties cannot be used with patternProperties. Use additionalProperties."
        )
    return schema


def _check_references(schema: JsonMap) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError):
            raise ValueError(
                f'$ref "{reference}" is not in this schema, and nothing is fetched. '
                "Put its target under $defs."
            ) from None


def _references(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(reference := value.get("$ref"), str):
            yield reference
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)


Pointer = Annotated[str, AfterValidator(_check_pointer)]
JsonPath = Annotated[str, AfterValidator(_check_path)]
Regex = Annotated[str, AfterValidator(_check_regex)]
Flags = Annotated[str, AfterValidator(_check_flags)]
Schema = Annotated[JsonMap, AfterValidator(_check_schema)]
