"""Score an answer. An assertion is one function and a line here. See ``docs/grading.md``."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import (
    BaseAssertion,
    MatchesExpected,
    MatchesRecordedCalls,
    Python,
    Reach,
    TextSimilarity,
)
from spangate_core.records.answers import continued, final_answer, prefill_of
from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import QualityMetric
from spangate_gate.grade.assertions import (
    json_schema,
    matches_expected,
    python,
    similarity,
    text,
    tools,
    valid_json,
    values,
)
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable

__all__ = [
    "Grade",
    "Grader",
    "Subject",
    "assertions_of",
    "best_metric",
    "compares",
    "free_score",
    "imitates",
    "needs_exact_answer",
    "terms_of",
]

_CHECKS: dict[str, Callable[[Any, Task], Check]] = {
    "valid_json": valid_json.build,
    "json_schema": json_schema.build,
    "contains": text.contains,
    "not_contains": text.contains,
    "regex": text.regex,
    "max_length": text.max_length,
    "equals": values.equals,
    "json_path_equals": values.equals,
    "json_pointer": values.json_pointer,
    "one_of": values.one_of,
    "text_similarity": similarity.build,
    "tool_called": tools.called,
    "tool_not_called": tools.not_called,
    "tool_arg_equals": tools.arg_equals,
    "tool_call_arg": tools.call_arg,
    "matches_recorded_calls": tools.matches_recorded_calls,
    "matches_expected": matches_expected.build,
    "python": python.build,
}
_EXPECTED = MatchesExpected(type="matches_expected")
_RECORDED_CALLS = MatchesRecordedCalls(type="matches_recorded_calls")


@dataclass(frozen=True, slots=True)
class Grade:
    #: From 0 to 1; ``None`` where a grader broke, and the score is unknown.
    score: float | None
    #: Why assertions failed, without quoting the case; and the same with details that may.
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    #: As ``Miss.fields``, whose caution holds here too.
    fields: list[str] = field(default_factory=list)
    #: Whether it passed every assertion on shape.
    conforms: bool = True
    #: Whether it passed every assertion that needs no expected answer and no recording.
    passes_unaided: bool = True


def assertions_of(task: Task) -> list[BaseAssertion]:
    if task.assertions or task.judge:
        return task.assertions
    return [_EXPECTED, _RECORDED_CALLS] if task.replay == "trajectory" else [_EXPECTED]


def terms_of(task: Task) -> list[JsonObject]:
    """Return all that decides what the assertions do, for a declaration.

    Raises ``ConfigError`` if the source of a Python function cannot be read.
    """
    # Settings at their defaults are left out, so that a later release can add one.
    rules = {
        name: rule.model_dump(mode="json", exclude_defaults=True)
        for name, rule in task.tool_rules.items()
    }
    found = []
    for each in assertions_of(task):
        terms = each.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        if isinstance(each, Python):
            terms["sha256"] = each.function.code.sha256
        elif rules and each.reach is Reach.CASE:
            terms["tool_rules"] = rules
        found.append(terms)
    return found


def imports_of(task: Task) -> str | None:
    """Return a digest of the user's own modules that its Python functions import, if it has any."""
    own = [e.function.code.imported_sha256 for e in task.assertions if isinstance(e, Python)]
    return digest(own) if own else None


def compares(task: Task) -> bool:
    """Whether any assertion reads the expected answer."""
    return any(each.compares for each in assertions_of(task))


def needs_exact_answer(task: Task) -> bool:
    """Whether any assertion wants the expected answer repeated, which no model does with prose."""
    return any(isinstance(each, MatchesExpected) for each in assertions_of(task))


def imitates(task: Task) -> bool:
    """Whether any assertion compares with what the recorded model did, whatever is expected."""
    return any(isinstance(each, MatchesRecordedCalls) for each in assertions_of(task))


def best_metric(task: Task) -> QualityMetric:
    """Return what a task's graders measure when its expected answers can be trusted."""
    if task.judge:
        return QualityMetric.JUDGE
    if imitates(task):
        return QualityMetric.AGREEMENT
    shape_only = all(each.reach is Reach.SHAPE for each in assertions_of(task))
    return QualityMetric.CONFORMANCE if shape_only else QualityMetric.VALUE


def free_score(task: Task) -> float:
    """Return what an answer scores by passing only checks weaker than the task's most telling.

    It is 0 where all are of one kind, since shape is then what is measured, and under a judge,
    whose fail scores 0.
    """
    if task.judge:
        return 0.0
    assertions = assertions_of(task)
    most = max(each.reach for each in assertions)
    telling = [each for each in assertions if each.reach is most]
    # The least partial credit keeps the weight of the others, so being required is then no bar.
    if any(each.required and not (each.gives_credit and each.weight) for each in telling):
        return 0.0
    total = sum(each.weight for each in assertions)
    return sum(each.weight for each in assertions if each.reach < most) / total if total else 0.0


class Grader:
    def __init__(self, task: Task) -> None:
        """Raises ``ConfigError`` if a Python function cannot be loaded."""
        self._checks = [(each, _CHECKS[each.type](each, task)) for each in assertions_of(task)]
        #: Whether grading may take long, and so belongs in a thread.
        self.blocks = any(
            isinstance(each, Python)
            or (isinstance(each, TextSimilarity) and each.metric in similarity.ALIGNING)
            for each, _ in self._checks
        )

    def grade(self, subject: Subject) -> Grade:
        """Score 0 if a required assertion fails outright, else the weighted share passed."""
        answer, request = final_answer(subject.answer), subject.request
        expected = subject.expected and final_answer(subject.expected)
        whole = expected and continued(request, expected)
        grade = self._grade(replace(subject, answer=continued(request, answer), expected=whole))
        prefill = prefill_of(request).strip()
        if not prefill or prefill.startswith(("{", "[")) or grade.score in (1, None):
            return grade
        # After a lead-in such as "Queue:", the application may well read only what follows.
        alone = self._grade(replace(subject, answer=answer, expected=expected))
        return max(grade, alone, key=lambda each: each.score or 0)

    def _grade(self, subject: Subject) -> Grade:
        results = [(each, _run(each, check, subject)) for each, check in self._checks]
        misses = [(each, miss) for each, miss in results if miss]
        notes = [f"{each.type}: {miss.why}" for each, miss in misses]
        return Grade(
            _score(results),
            notes,
            details=[
                f"{note} ({miss.detail})" if miss.detail else note
                for note, (_, miss) in zip(notes, misses, strict=True)
            ],
            fields=list(dict.fromkeys(name for _, miss in misses for name in miss.fields)),
            conforms=all(each.reach is not Reach.SHAPE for each, _ in misses),
            passes_unaided=all(
                each.compares or isinstance(each, MatchesRecordedCalls) for each, _ in misses
            ),
        )


def _run(assertion: BaseAssertion, check: Check, subject: Subject) -> Miss | None:
    if assertion.compares and subject.expected is None:
        return Miss("the case has no expected answer", unknown=True)
    try:
        return check(subject)
    except Unreadable as error:
        return Miss(str(error))
    except RecursionError:
        return Miss("nested too deep")
    except Exception as error:
        # One odd answer must neither stop a run nor be quoted in its log.
        return Miss(f"the check raised {type(error).__name__}", unknown=True)


def _score(results: list[tuple[BaseAssertion, Miss | None]]) -> float | None:
    misses = [(each, miss) for each, miss in results if miss]
    # This 0 holds whatever a broken check would have said. Without a weight, credit is no use.
    if any(a.required and not (miss.credit * a.weight or miss.unknown) for a, miss in misses):
        return 0.0
    if any(miss.unknown for _, miss in misses):
        return None
    earned = sum(each.weight * (miss.credit if miss else 1) for each, miss in results)
    total = sum(each.weight for each, _ in results)
    return earned / total if total else 1.0
