"""Read an answer: its JSON, a place in that, or its text without what changes no meaning."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import orjson

from spangate_core.config.assertions import CONTENT
from spangate_core.config.matching import compiled, steps_of
from spangate_core.records.answers import unfenced
from spangate_core.records.calls import JsonObject, Message, text_of
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, shown

#: Stands where JSON has no value, as ``None`` is one.
ABSENT: Any = object()

# Lets all that walks a parsed answer recurse.
_DEEPEST = 64
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
# No leading zeros: 007 is a code, not the number 7.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,300})(\.[0-9]{1,300})?")
_WRAPPED = re.compile(r"""(\*\*|["'`])(.+)\1""")
_PILE_OF_MARKS = re.compile(r"[^\w\x00-\x7f]{64}")


def parse(text: str) -> Any:
    try:
        level = [orjson.loads(text)]
    except orjson.JSONDecodeError as error:
        fenced = text.lstrip().startswith("```")
        why = "in a code fence" if fenced else f"not JSON from character {error.pos}"
        raise Unreadable(why) from None
    for _ in range(_DEEPEST + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return json.loads(text)  # orjson is the stricter, but rounds a long id to a float.
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    raise Unreadable("nested too deep")


def record_in(text: str) -> Any:
    """Return the object or array that ``text`` is, in a code fence or not; or else ``None``."""
    try:
        value = parse(unfenced(text))
    except Unreadable:
        return None
    return value if isinstance(value, dict | list) else None


def calls_of(message: Message) -> list[JsonObject]:
    return message.get("tool_calls") or []


def arguments_of(tool_call: JsonObject) -> Any:
    # Some servers send nothing at all for a tool without parameters.
    return parse(tool_call["function"]["arguments"].strip() or "{}")


def resolve(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and _INDEX.fullmatch(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def json_at(answer: Message, path: str, *, strict: bool = False) -> list[Any]:
    """Look in the arguments of each tool call if there are any, or else in the text."""
    text = text_of(answer)
    documents = [arguments_of(each) for each in calls_of(answer)]
    documents = documents or [parse(text if strict else unfenced(text))]
    values = [resolve(each, () if path == CONTENT else steps_of(path)) for each in documents]
    if any(value is ABSENT for value in values):
        raise Unreadable(f"nothing at {path}")
    return values


def values_at(answer: Message, path: str) -> list[Any]:
    return [text_of(answer)] if path == CONTENT else json_at(answer, path)


def each_at(path: str, fault: Callable[[Any], str | None]) -> Check:
    """Make a check that fails if ``fault`` has something to say of a value at ``path``."""

    def check(subject: Subject) -> Miss | None:
        for value in values_at(subject.answer, path):
            if why := fault(value):
                where = "" if path in (CONTENT, "") else f"{path} "
                return Miss(where + why, f"got {shown(value)}")
        return None

    return check


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def finder(pattern: str, flags: str = "") -> Callable[[Any], bool]:
    search = compiled(pattern, flags).search
    return lambda value: search(as_text(value).encode(errors="replace")) is not None


def composed(text: str) -> str:
    # Normalising sorts a run of combining marks in quadratic time. No writing has so long a run.
    return text if _PILE_OF_MARKS.search(text) else unicodedata.normalize("NFC", text)


def plain(text: str) -> str | Fraction:
    """Drop case, spacing, a final full stop and wrapping. A number becomes its value."""
    text = _unstopped(" ".join(composed(unfenced(text)).casefold().split()))
    if wrapped := _WRAPPED.fullmatch(text):
        text = _unstopped(wrapped[2])
    return Fraction(text) if _NUMBER.fullmatch(text) else text


def _unstopped(text: str) -> str:
    return text.removesuffix(".") or text
