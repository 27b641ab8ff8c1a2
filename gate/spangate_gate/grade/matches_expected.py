"""``matches_expected``: the whole answer is right, up to differences that change no meaning."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

from spangate_core.answers import unfenced
from spangate_core.calls import Message, text_of
from spangate_core.config.assertions import MatchesExpected
from spangate_gate.grade.check import Check, Miss, Subject

# No leading zeros: 007 is a code, not the number 7.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_WRAPPED = re.compile(r"""(\*\*|["'`])(.+)\1""")


def build(_settings: MatchesExpected) -> Check:
    def check(subject: Subject) -> Miss | None:
        why = _check(subject.answer, subject.expected or {})
        return Miss(why) if why else None

    return check


def _check(answer: Message, expected: Message) -> str | None:
    try:
        if expected.get("tool_calls") or answer.get("tool_calls"):
            return None if _tool_calls(answer) == _tool_calls(expected) else "other tool calls"
        given, wanted = text_of(answer), text_of(expected)
        if (record := _record(wanted)) is not None:
            if (answered := _record(given)) is None:
                return "plain text, where JSON is expected"
            return None if answered == record else "another JSON value"
        if _record(given) is not None:
            return "JSON, where plain text is expected"
    except RecursionError:
        return "nested too deep"
    return None if _plain(given) == _plain(wanted) else "another value"


def _tool_calls(message: Message) -> Counter[Hashable]:
    """Ids are arbitrary, and calls made together have no order."""
    functions = (each["function"] for each in message.get("tool_calls", []))
    return Counter((f["name"], _record(f["arguments"]) or f["arguments"]) for f in functions)


def _record(text: str) -> Hashable | None:
    try:
        value = json.loads(unfenced(text))  # orjson would round a long id to a float.
    except ValueError:
        return None
    return _frozen(value) if isinstance(value, dict | list) else None


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return dict, frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return list, tuple(map(_frozen, value))
    return isinstance(value, bool), value  # Python holds True equal to 1.


def _plain(text: str) -> str | Decimal:
    text = _unstopped(" ".join(unicodedata.normalize("NFC", text).casefold().split()))
    if wrapped := _WRAPPED.fullmatch(text):
        text = _unstopped(wrapped[2])
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _unstopped(text: str) -> str:
    return text.removesuffix(".") or text
