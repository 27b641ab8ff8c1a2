"""``matches_expected``: the answer is the right one, up to differences that change no meaning."""

from fractions import Fraction
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import MatchesExpected
from spangate_core.config.matching import steps_of
from spangate_core.records.calls import text_of
from spangate_gate.grade.assertions.check import Check, Miss, Subject, shown
from spangate_gate.grade.assertions.reading import calls_of, plain, record_in
from spangate_gate.grade.assertions.records import RecordComparison
from spangate_gate.grade.assertions.tools import other_calls

_NUMBERS = int, float, Fraction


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


def _exact(number: float | Fraction) -> Fraction:
    """Take a float as it was written: in binary, 0.31 is more than 0.01 from 0.3."""
    return Fraction(str(number))
