"""``matches_expected``: the answer is the right one, up to differences that change no meaning."""

import re
from fractions import Fraction
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import MatchesExpected
from spangate_core.config.matching import steps_of
from spangate_core.records.answers import fenced, final_answer, unfenced
from spangate_core.records.calls import Message, text_of
from spangate_gate.grade.assertions.check import Check, Miss, Subject, shown
from spangate_gate.grade.assertions.reading import calls_of, plain, record_in, unwrapped
from spangate_gate.grade.assertions.records import RecordComparison
from spangate_gate.grade.assertions.tools import other_calls
from spangate_gate.replay.tool_calls import frozen

_NUMBERS = int, float, Fraction
_WORDS = re.compile(r"[^\W\d_]++(?:(?:['/_-]|[,.;:!?]? )[^\W\d_]++)*+")
#: A factorial, a thousand in much of Europe, or a list of numbers.
_TWO_READINGS = re.compile(r"\d!|(?<![\d.,])[1-9]\d{0,2}\.\d\d0(?!\d)|\d \d")


def build(settings: MatchesExpected, task: Task) -> Check:
    ignored = [steps_of(pointer) for pointer in settings.ignore]
    absolute, relative = _exact(settings.tolerance), _exact(settings.relative_tolerance)

    def same(given: Any, wanted: Any) -> bool:
        if type(given) not in _NUMBERS or type(wanted) not in _NUMBERS:
            return type(given) is type(wanted) and given == wanted  # Python holds True equal to 1.
        if given == wanted or not (absolute or relative):
            return bool(given == wanted)
        gap = abs(_exact(given) - _exact(wanted))
        return gap <= max(absolute, relative * abs(_exact(wanted)))

    def compare_records(given: Any, wanted: Any) -> Miss | None:
        found = RecordComparison(same)
        found.add(given, wanted, ignored)
        if not found.wrong and (settings.field_accuracy or not found.extra):
            return None
        total = found.right + found.wrong
        if given is None:
            why = "plain text, where JSON is expected"
        elif found.wrong:
            why = f"{found.wrong:,} of {total:,} fields wrong"
        else:
            why = "keys that the expected record lacks"
        credit = found.right / total if settings.field_accuracy else 0
        return Miss(why, "; ".join(found.examples), credit, tuple(found.fields))

    def check(subject: Subject) -> Miss | None:
        answer, expected = subject.answer, subject.expected
        assert expected is not None
        if calls_of(answer) or calls_of(expected):
            return other_calls(calls_of(answer), calls_of(expected), task.tool_rules)
        given, wanted = text_of(answer), text_of(expected)
        if (record := record_in(wanted)) is not None:
            return compare_records(record_in(given), record)
        if record_in(given) is not None:
            why = "JSON, where plain text is expected"
        elif same(plain(given), plain(wanted)):
            return None
        else:
            why = "another value" if given.strip() else "an empty answer"
        return Miss(why, f"expected {shown(wanted)}, got {shown(given)}")

    return check


def same_answer(one: Message, other: Message, task: Task) -> bool:
    """Whether two answers differ only in what changes no meaning, so that no grader need see them.

    It is stricter than ``matches_expected``: no tolerance, no ignored field, and the text beside
    tool calls counts, as do case and layout wherever they could carry meaning.
    """
    if other_calls(calls_of(one), calls_of(other), task.tool_rules):
        return False
    texts = [text_of(final_answer(each)) for each in (one, other)]
    records = [record_in(text) for text in texts]
    if records != [None, None]:
        return frozen(records[0]) == frozen(records[1])
    if len({language.lower() for language, _ in map(fenced, texts) if language}) > 1:
        return False
    texts = [unfenced(text) for text in texts]
    if _lines(texts[0]) == _lines(texts[1]):
        return True
    if any("\n" in text.strip() or _TWO_READINGS.search(text) for text in texts):
        return False
    bare = [unwrapped(text) for text in texts]
    letters = ["".join(filter(str.isalpha, text)) for text in bare]
    return plain(texts[0]) == plain(texts[1]) and (
        letters[0] == letters[1] or all(map(_is_words, bare))
    )


def _lines(text: str) -> list[str]:
    """Indentation and quotes may be code's, so they stay."""
    return [line.rstrip() for line in text.strip().splitlines() if line.strip()]


def _is_words(text: str) -> bool:
    """Whether case is a matter of style here, as it is not in ``mW``, an id or code."""
    usual = (word.isupper() or word[1:] == word[1:].lower() for word in re.findall(r"\w+", text))
    return bool(_WORDS.fullmatch(text)) and all(usual)


def _exact(number: float | Fraction) -> Fraction:
    """Take a float as it was written: in binary, 0.31 is more than 0.01 from 0.3."""
    return Fraction(str(number))
