"""What of a call says which code made it: its instructions, its tools and its format.

Text is compared by its marks, one for each pair of adjacent words, so a value that is filled in
spoils only its neighbours. Marks are stored: if they change, every use is found anew.
"""

import functools
import re
import string
from itertools import repeat
from typing import NamedTuple, Self
from zlib import crc32

from spangate_core.records.calls import Call, JsonObject, text_of

Marks = frozenset[int]
#: Stands for the start and the end of a clause.
EDGE = b"|"

_HEAD, _TAIL = 8000, 4000
# Customers, companies, weekdays and languages are values, even where a few of them recur.
_PROPER_NAME = re.compile(
    r" (?:(?<=[a-z,] )|(?<=: )(?![A-Z][a-z]++ [a-z]))[A-Z][a-z][\w'-]*+(?: [A-Z][\w'-]*+)*+"
)
_WITHOUT_SPACES = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")
_WIDE = {ord(wide): narrow for wide, narrow in zip("\u3002\uff01\uff1f\uff1a", ".!?:", strict=True)}
_ENDS = "\n.!?:"
_NO_LETTERS = bytes(c for c in range(128) if chr(c) not in string.ascii_letters + _ENDS)
_LETTERS = bytes.maketrans(
    string.ascii_uppercase.encode() + _NO_LETTERS,
    string.ascii_lowercase.encode() + b" " * len(_NO_LETTERS),
)
_EDGES = bytes.maketrans(_ENDS.encode(), EDGE * len(_ENDS))


class Shape(NamedTuple):
    """For both, ``None`` is none, and an empty set is some that telemetry does not name."""

    tools: Marks | None
    #: The top-level fields of the JSON that is asked for.
    fields: Marks | None

    def fits(self, other: Self) -> bool:
        return _alike(self.tools, other.tools) and _alike(self.fields, other.fields)

    def joined(self, other: Self) -> Self:
        both = (a if a is None or b is None else a | b for a, b in zip(self, other, strict=True))
        return type(self)(*both)


class Outline(NamedTuple):
    system: str
    #: The user's first message and last one.
    first: str
    last: str
    shape: Shape
    #: Whether the answer is JSON, and telemetry does not say if that was asked for.
    may_want_json: bool
    has_history: bool

    @classmethod
    def of(cls, call: Call) -> Self:
        """It goes by what was recorded, so that what a task's config supplies moves no call."""
        messages = call.request.messages
        system = [text_of(each) for each in messages if each["role"] in ("system", "developer")]
        asked = [each for each in messages if each["role"] == "user"] or [{}]
        answers = [each for each in messages if each["role"] == "assistant"]
        called = [e for m in (*answers, call.output or {}) for e in m.get("tool_calls", ())]
        offered = call.as_recorded.get("tools", call.request.tools)
        tools = frozenset(_mark(each["function"]["name"]) for each in offered or called)
        wanted = call.as_recorded.get("response_format", call.request.response_format) or {}
        wants_json = wanted.get("type", "text") != "text" or call.wants_json
        shape = Shape(
            tools if tools or call.wants_tools else None, _fields(wanted) if wants_json else None
        )
        texts = "\n".join(system), text_of(asked[0]), text_of(asked[-1])
        first, second, third = map(_clipped, texts)
        return cls(first, second, third, shape, wants_json is None, bool(answers))

    def fits(self, shape: Shape) -> bool:
        own = self.shape._replace(fields=shape.fields) if self.may_want_json else self.shape
        return own.fits(shape)


def plain(text: str) -> bytes:
    """Return text in lower case, with only its common words and the ends of its clauses."""
    text = _PROPER_NAME.sub("", text)
    if not text.isascii():
        text = _WITHOUT_SPACES.sub(r" \g<0> ", text.casefold().translate(_WIDE))
    return text.encode(errors="replace").translate(_LETTERS)


def pairs_of(words: list[bytes], *, from_user: bool) -> list[int]:
    """Return one mark more than there are words: each word lies between two of them."""
    starts = map(crc32, [EDGE, *words], repeat(from_user))
    return list(map(crc32, [*words, EDGE], starts))


@functools.lru_cache(maxsize=64)
def marks_of(text: str, *, from_user: bool) -> Marks:
    words = plain(text).translate(_EDGES).replace(EDGE, b" | ").split()
    return frozenset(pairs_of(words, from_user=from_user)) - _BETWEEN_EDGES


_BETWEEN_EDGES = {*pairs_of([], from_user=False), *pairs_of([], from_user=True)}


def _clipped(text: str) -> str:
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"


def _mark(name: object) -> int:
    return crc32(str(name).encode(errors="replace"))


def _fields(response_format: JsonObject) -> Marks:
    found: object = response_format
    for key in "json_schema", "schema", "properties":
        found = found.get(key) if isinstance(found, dict) else None
    return frozenset(map(_mark, found if isinstance(found, dict) else ()))


def _alike(one: Marks | None, other: Marks | None) -> bool:
    """A tool or a field more or less is a small edit."""
    if one is None or other is None:
        return one is other
    return 2 * len(one & other) >= min(len(one), len(other))
