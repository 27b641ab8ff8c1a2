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
_AMOUNT = re.compile(
    r"""(?:(?P<currency>[$€£¥₹])\ ?)?
    (?P<number>-?(?:
        (?:0|[1-9][0-9]{0,300}
            |[1-9][0-9]{0,2}(?P<group>[,'\ ])[0-9]{3}(?:(?P=group)[0-9]{3}){0,99}
            |[1-9][0-9]?(?:,[0-9]{2}){1,99},[0-9]{3}  # As in India.
        )(?:\.[0-9]{1,300})?|\.[0-9]{1,300}))
    (?P<unit>\ ?[%$€£¥₹]|\ [a-z]+)?""",
    re.VERBOSE,
)
_WRAPPED = re.compile(r"""(\*\*|["'`])(.+)\1""")
# Not the question mark: "yes?" is not "yes".
_STOPS = ".!,; \u3002\uff01\uff0c\u0964"
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u300c\u300d", '"')
    | {"\u2212": "-"}
)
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


def straightened(text: str) -> str:
    """Spell quotes and the minus sign as a keyboard does."""
    return composed(text).translate(_TYPOGRAPHY)


def unwrapped(text: str) -> str:
    """Drop spacing, final punctuation, and a code fence, quotes or emphasis around it all."""
    text = _unstopped(" ".join(straightened(unfenced(text)).split()))
    for _ in range(3):
        if wrapped := _WRAPPED.fullmatch(text):
            text = _unstopped(wrapped[2].strip())
    return text


def plain(text: str) -> str | Fraction:
    """Drop wrapping and case. A number becomes its value, also beside a currency or a unit."""
    text = unwrapped(text).casefold()
    if not (found := _AMOUNT.fullmatch(text)):
        return text
    value = Fraction(re.sub("[,' ]", "", found["number"]))
    currency, unit = found["currency"] or "", (found["unit"] or "").strip()
    return f"\0{currency} {value} {unit}" if currency or unit else value


def _unstopped(text: str) -> str:
    return text.rstrip(_STOPS) or text
