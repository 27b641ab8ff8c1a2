"""Score an answer. An assertion is one file and a line here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from spangate_core.calls import JsonObject
from spangate_core.config import Task
from spangate_core.config.assertions import MatchesExpected
from spangate_core.verdicts import QualityMetric
from spangate_gate.grade import json_schema, matches_expected, valid_json
from spangate_gate.grade.check import Check, Subject

__all__ = ["Grade", "Grader", "Subject", "best_metric", "compares", "imitates", "terms_of"]

_CHECKS: dict[str, Callable[[Any], Check]] = {
    "matches_expected": matches_expected.build,
    "valid_json": valid_json.build,
    "json_schema": json_schema.build,
}


@dataclass(frozen=True, slots=True)
class Grade:
    #: From 0 to 1; ``None`` where a grader broke, and the score is unknown.
    score: float | None
    #: Why assertions failed, without quoting the case; and the same with details that may.
    notes: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    #: Whether it passed every assertion on shape.
    conforms: bool = True
    #: Whether it passed every assertion that needs no expected answer and no recording.
    passes_unaided: bool = True


def assertions_of(task: Task) -> list[Any]:
    return task.assertions or ([] if task.judge else [MatchesExpected(type="matches_expected")])


def terms_of(task: Task) -> list[JsonObject]:
    """Return all that decides what the assertions do, for a declaration."""
    # Settings at their defaults are left out, so that a later release can add one.
    return [
        each.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for each in assertions_of(task)
    ]


def compares(task: Task) -> bool:
    """Whether any assertion reads the expected answer."""
    return any(isinstance(each, MatchesExpected) for each in assertions_of(task))


def imitates(task: Task) -> bool:
    """Whether any assertion compares with what the recorded model did, whatever is expected."""
    return False


def best_metric(task: Task) -> QualityMetric:
    """Return what a task's graders measure when its expected answers can be trusted."""
    if task.judge:
        return QualityMetric.JUDGE
    return QualityMetric.VALUE if compares(task) else QualityMetric.CONFORMANCE


class Grader:
    def __init__(self, task: Task) -> None:
        self._checks = [(each, _CHECKS[each.type](each)) for each in assertions_of(task)]
        #: Whether grading may take long, and so belongs in a thread.
        self.blocks = False

    def grade(self, subject: Subject) -> Grade:
        """Score 0 if a required assertion fails, else the weighted share passed."""
        results = [(assertion, check(subject)) for assertion, check in self._checks]
        notes = [f"{assertion.type}: {miss.why}" for assertion, miss in results if miss]
        if any(assertion.required and miss for assertion, miss in results):
            return Grade(0.0, notes)
        passed = sum(assertion.weight for assertion, miss in results if not miss)
        total = sum(assertion.weight for assertion, _ in results)
        return Grade(passed / total if total else 1.0, notes)
