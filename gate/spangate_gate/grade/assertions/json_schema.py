"""``json_schema``: the answer is JSON that the task's schema accepts."""

import copy
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import JsonSchema
from spangate_core.config.matching import subschemas
from spangate_core.records.calls import JsonObject
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, excerpt
from spangate_gate.grade.assertions.reading import finder, json_at
from spangate_gate.replay.tool_calls import frozen

# The library takes quadratic time over these keywords.
_UNEVALUATED = {"unevaluatedItems": list, "unevaluatedProperties": dict}
_MOST_UNEVALUATED = 1000


def build(settings: JsonSchema, _task: Task) -> Check:
    breach_of = validator_of(settings.schema_)

    def check(subject: Subject) -> Miss | None:
        values = json_at(subject.answer, settings.path, strict=True)
        return next(filter(None, map(breach_of, values)), None)

    return check


def validator_of(schema: JsonObject) -> Callable[[Any], Miss | None]:
    # Imported here, so that `status` does not wait for them.
    from jsonschema.validators import validator_for
    from referencing import Registry

    kind = _linear(validator_for(schema))
    schema = copy.deepcopy(schema)
    for part in list(subschemas(schema)):
        # On meeting it, as through `$ref: "#"`, the library would return to its own keywords.
        part.pop("$schema", None)
    # An empty registry has no way to fetch a remote reference.
    validator = kind(schema, registry=Registry[Any]())

    def breach_of(value: Any) -> Miss | None:
        for breach in validator.iter_errors(value):
            # Its message and its path in the answer both quote the answer.
            why = "breaks #/" + "/".join(map(str, breach.absolute_schema_path))
            return Miss(why, excerpt(f"at {breach.json_path}, {breach.message}", 200))
        return None

    return breach_of


@cache
def _linear(draft: Any) -> Any:
    """Replace the keywords that backtrack, or that compare every item with every other."""
    from jsonschema import ValidationError
    from jsonschema.validators import extend

    finds = cache(finder)

    def pattern(_validator: Any, wanted: str, value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not finds(wanted)(value):
            yield ValidationError(f"{value[:80]!r} does not match {wanted!r}")

    def by_pattern(validator: Any, patterns: Any, value: Any, _schema: Any) -> Iterator[Any]:
        for wanted, schema in patterns.items() if isinstance(value, dict) else ():
            for key in filter(finds(wanted), value):
                yield from validator.descend(value[key], schema, path=key, schema_path=wanted)

    def additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            patterns = [finds(each) for each in schema.get("patternProperties", ())]
            rest = {k: v for k, v in value.items() if not any(found(k) for found in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, allowed, rest, named)

    def unique(_validator: Any, wanted: bool, value: Any, _schema: Any) -> Iterator[Any]:
        if wanted and isinstance(value, list) and len(set(map(frozen, value))) < len(value):
            yield ValidationError("an item is repeated")

    def bounded(keyword: str) -> Any:
        def check(validator: Any, allowed: Any, value: Any, schema: Any) -> Any:
            if type(value) is _UNEVALUATED[keyword] and len(value) > _MOST_UNEVALUATED:
                raise Unreadable(f"over {_MOST_UNEVALUATED:,} members, too many for {keyword}")
            return draft.VALIDATORS[keyword](validator, allowed, value, schema)

        return check

    keywords = {
        "pattern": pattern,
        "patternProperties": by_pattern,
        "additionalProperties": additional,
        "uniqueItems": unique,
    } | {keyword: bounded(keyword) for keyword in _UNEVALUATED if keyword in draft.VALIDATORS}
    return extend(draft, keywords)  # type: ignore[no-untyped-call]
