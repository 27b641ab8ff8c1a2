"""Write the keys in ``docs/configuration.md`` from the schema. ``make docs`` runs it.

A key's meaning is its field's ``description``. Where the default is not a plain value, the
description ends in ``Default: ...``, which is shown in its place.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import JsonValue
from pydantic.fields import FieldInfo

from spangate_core.config import Config, assertions, matching, values
from spangate_core.config.functions import Function
from spangate_core.config.section import Section

TARGET = Path(__file__).resolve().parents[1] / "docs" / "configuration.md"
MARK = "<!-- `make docs` writes all below from core/spangate_core/config/. -->\n"

_PLAIN: dict[object, str] = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    Decimal: "USD",
    Path: "path",
    date: "day",
    Function: "text",
    JsonValue: "JSON",
    values.Address: "address",
    values.Schedule: "schedule",
}
#: The validator of an alias is all that is left of it in a field.
_BY_VALIDATOR = {
    get_args(alias)[1]: name
    for alias, name in [
        (values.Duration, "duration"),
        (values.Size, "size"),
        (values.Name, "name"),
        (values.Url, "URL"),
        (values.Variable, "variable"),
        (values.Pattern, "pattern"),
        (matching.Regex, "pattern"),
        (matching.JsonPath, "place"),
        (matching.Pointer, "pointer"),
    ]
}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_UNITS = {
    "duration": {"d": 86400, "h": 3600, "m": 60, "s": 1},
    "size": {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10},
}


@dataclass(frozen=True, slots=True)
class Row:
    key: str
    kind: str
    default: str
    meaning: str
    #: The types of assertion that have the key, unless all do.
    of: str = ""


def _unwrapped(annotation: Any) -> tuple[Any, list[Any]]:
    """Return a type without ``Annotated`` and ``| None``, and what was noted on it."""
    if annotation is JsonValue:
        return annotation, []
    if get_origin(annotation) is Annotated:
        inner, *noted = get_args(annotation)
        kind, notes = _unwrapped(inner)
        for note in noted:
            notes += note.metadata if isinstance(note, FieldInfo) else [note]
        return kind, notes
    if get_origin(annotation) in (Union, UnionType):
        members = [each for each in get_args(annotation) if each is not NoneType]
        if len(members) == 1:
            return _unwrapped(members[0])
    return annotation, []


def _kind(annotation: Any) -> str:
    kind, notes = _unwrapped(annotation)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in arguments)
    if origin is list:
        return re.sub("(mapping|pattern|pointer)$", r"\1s", f"list of {_kind(arguments[0])}")
    if origin is dict or (isinstance(kind, type) and issubclass(kind, Section)):
        return "mapping"
    named = (name for validator, name in _BY_VALIDATOR.items() if validator in notes)
    return next(named, None) or _PLAIN[kind]


def _spelled(value: object, kind: str) -> str:
    """As it would be written in the file."""
    if isinstance(value, values.Schedule):
        return value.cron or _spelled(value.interval, "duration")
    if isinstance(value, Section):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_spelled(v, '')}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(_spelled(each, '') for each in value)}]"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return values.spelling(value)
    for unit, size in _UNITS.get(kind, {}).items():
        if value and not value % size:
            return f"{value / size:g}{unit}"
    return f"{value:.15g}" + ("s" if value and kind == "duration" else "")


def _row(key: str, field: FieldInfo) -> Row:
    annotation = field.rebuild_annotation()
    kind = _kind(annotation)
    bounds = ", ".join(
        f"{sign} {_spelled(getattr(note, name), kind)}"
        for name, sign in _BOUNDS.items()
        for note in _unwrapped(annotation)[1]
        if hasattr(note, name) and kind != "USD"
    )
    meaning, _, default = (field.description or "").partition(" Default: ")
    if field.is_required():
        default = "required"
    elif not default:
        if field.default_factory:
            raise ValueError(f'{key} works out its default. End its description in "Default: ...".')
        spelled = "" if field.default is None else _spelled(field.default, kind)
        default = "none" if spelled in ("", "[]", "{}") else f"`{spelled}`"
    return Row(key, f"{kind} {bounds}".strip(), default.removesuffix("."), meaning)


def _nested(field: FieldInfo) -> tuple[type[Section] | None, str]:
    """Return the section that a field holds, and what stands between their keys."""
    kind, step = _unwrapped(field.annotation)[0], ""
    if (origin := get_origin(kind)) in (list, dict):
        kind, step = _unwrapped(get_args(kind)[-1])[0], "[]" if origin is list else ".NAME"
    return kind if isinstance(kind, type) and issubclass(kind, Section) else None, step


def _rows(section: type[Section], listed: dict[type[Section], str], top: str = "") -> Iterator[Row]:
    """``listed`` has the sections whose keys stand elsewhere on the page, with where."""
    for name, field in section.model_fields.items():
        row, (inner, step) = _row(field.alias or name, field), _nested(field)
        if inner in listed:
            yield replace(row, kind=listed[inner])
            continue
        yield row
        if inner:
            listed[inner] = f"the keys of `{top}.{row.key}`"
            for below in _rows(inner, listed, f"{top}.{row.key}"):
                yield replace(below, key=f"{row.key}{step}.{below.key}")


def _assertion_rows() -> Iterator[Row]:
    """A key that several types share is listed once, with them."""
    common = list(_rows(assertions.BaseAssertion, {}))
    yield from common
    types: dict[Row, list[str]] = {}
    for name, section in assertions.TYPES.items():
        for row in _rows(section, {}):
            if row.key not in [each.key for each in common]:
                types.setdefault(row, []).append(f"`{name}`")
    yield from (replace(row, of=", ".join(names)) for row, names in types.items())


def tables() -> Iterator[tuple[str, str, list[Row]]]:
    """Yield each list's heading, the sentence before it, and its rows."""
    fields = Config.model_fields.items()
    plain = [_row(name, field) for name, field in fields if not _nested(field)[0]]
    yield "Process", "These keys stand at the top of the file.", plain
    listed: dict[type[Section], str] = {
        assertions.BaseAssertion: "list of [assertions](#tasksnameassertions)"
    }
    for name, field in fields:
        section, step = _nested(field)
        if section:
            top = name + step.removesuffix("[]")
            listed[section] = f"the keys of `{top}`"
            yield f"`{top}`", field.description or "", list(_rows(section, listed, top))
        if name == "tasks":
            lead = "[Assertions](grading.md#assertions) says when each type passes."
            yield "`tasks.NAME.assertions`", lead, list(_assertion_rows())


def _line(row: Row) -> str:
    default = {"none": "", "required": "; required"}.get(row.default, f"; default {row.default}")
    owners = f" of {row.of}" if row.of else ""
    return f"- `{row.key}`{owners} ({row.kind}{default}): {row.meaning.rstrip('.')}."


def render() -> str:
    lines = [TARGET.read_text().partition(MARK)[0] + MARK]
    for heading, lead, rows in tables():
        lines += [f"## {heading}", "", lead, "", *map(_line, rows), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    TARGET.write_text(render())
