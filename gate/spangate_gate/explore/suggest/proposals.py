"""Propose assertions that a task's recorded answers pass."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from spangate_core.config import Task
from spangate_core.config.matching import pointer_to
from spangate_core.records.answers import is_prose
from spangate_core.records.calls import JsonObject, Message, text_of
from spangate_core.records.verdicts import QualityMetric
from spangate_gate.explore.suggest.patterns import (
    fields_of,
    is_free_text,
    is_quotable,
    labels_of,
    schema_of,
)
from spangate_gate.grade.assertions import Grader, Subject, best_metric
from spangate_gate.grade.assertions.reading import calls_of, plain, record_in

SAMPLE = 500
#: Fewer cases show no pattern, and a check that more answers fail describes none.
LEAST_CASES, LEAST_SHARE = 5, 0.8
#: To say that a tool is never called takes more cases than to say that one always is.
_LEAST_OFFERS = 30
_MOST_OF_A_KIND = 20
_HEADROOM = 1.5


@dataclass(frozen=True, slots=True)
class Suggestion:
    assertion: JsonObject
    passed: int
    share: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Suggestions:
    """Its fields are keys of ``suggest-assertions --json``."""

    task: str
    cases: int
    suggestions: list[Suggestion]
    #: The share of recorded answers that pass them all, and what a gate would measure with them.
    share: float | None = None
    quality_metric: QualityMetric | None = None


def suggest(name: str, task: Task, recorded: Sequence[Subject]) -> Suggestions:
    def graded_by(*assertions: JsonObject) -> Task:
        checked = Task.model_validate({"assertions": assertions, "replay": task.replay})
        return task.model_copy(update={"assertions": checked.assertions})

    def passing(assertion: JsonObject) -> set[int]:
        grader = Grader(graded_by(assertion))
        return {n for n, each in enumerate(recorded) if grader.grade(each).score == 1}

    cases = len(recorded)
    if cases < LEAST_CASES:
        return Suggestions(task=name, cases=cases, suggestions=[])
    shape = [*_of_form(recorded), *_of_tools(recorded)]
    kept = [(each, passed) for each in shape if len(passed := passing(each)) >= LEAST_SHARE * cases]
    # However few pass: a list replaces the default, and without these it would check shape alone.
    kept += [(each, passing(each)) for each in _of_rightness(task, recorded)]
    if not kept:
        return Suggestions(task=name, cases=cases, suggestions=[])
    return Suggestions(
        task=name,
        cases=cases,
        suggestions=[Suggestion(each, len(passed), len(passed) / cases) for each, passed in kept],
        share=len(set.intersection(*(passed for _, passed in kept))) / cases,
        quality_metric=best_metric(graded_by(*(each for each, _ in kept))),
    )


def _of_form(recorded: Sequence[Subject]) -> Iterator[JsonObject]:
    answers = [each.answer for each in recorded]
    # A label that is right must be allowed, even if production never gave it.
    expected = [each.expected for each in recorded if each.expected]
    texts, labels = _texts(answers), []
    if (records := _records(answers)) or len(texts) < len(answers):
        yield {"type": "valid_json"}
    if len(records) >= LEAST_SHARE * len(answers):
        yield {"type": "json_schema", "schema": schema_of(records)}
        yield from _label_fields(records, _records(expected))
    elif labels := labels_of(texts, plain):
        right = labels_of(_texts(expected), plain)
        spelt = {plain(label): label for label in [*right, *labels] if label}
        yield {"type": "one_of", "values": sorted(spelt.values())}
    if sum(map(bool, texts)) >= LEAST_CASES and not labels:
        yield {"type": "max_length", "max": _roomy(sorted(map(len, texts)))}


def _label_fields(records: list[Any], expected: list[Any]) -> list[JsonObject]:
    right, found = dict(fields_of(expected)), []
    for steps, held in fields_of(records):
        if "*" not in steps and (labels := labels_of(held)):
            values = list(dict.fromkeys(labels + labels_of(right.get(steps, []))))
            found.append({"type": "one_of", "path": pointer_to(*steps), "values": values})
    return found[:_MOST_OF_A_KIND]


def _of_tools(recorded: Sequence[Subject]) -> Iterator[JsonObject]:
    made = [[*each.earlier_calls, *calls_of(each.answer)] for each in recorded]
    called = Counter(name for calls in made for name in _names(calls))
    for name, cases in called.most_common(_MOST_OF_A_KIND):
        if cases >= LEAST_SHARE * len(recorded):
            yield {"type": "tool_called", "name": name}
            functions = [[call["function"] for call in calls] for calls in made]
            first = (next((f for f in each if f["name"] == name), None) for each in functions)
            parsed = (record_in(function["arguments"]) for function in first if function)
            if arguments := [each for each in parsed if each]:
                match = {"schema": schema_of(arguments)}
                yield {"type": "tool_call_arg", "name": name, "match": match, "every": True}
    offered = Counter(name for each in recorded for name in _names(each.request.tools))
    right = {name for each in recorded for name in _names(calls_of(each.expected or {}))}
    unused = [name for name, n in offered.items() if n >= _LEAST_OFFERS and not called[name]]
    for name in sorted(set(unused) - right)[:_MOST_OF_A_KIND]:
        yield {"type": "tool_not_called", "name": name}


def _of_rightness(task: Task, recorded: Sequence[Subject]) -> Iterator[JsonObject]:
    if task.judge:
        return
    expected = [each.expected for each in recorded if each.expected]
    if sum(map(is_prose, expected)) <= len(expected) / 2:
        fields = dict(fields_of(_records(expected)))
        free = [at for at, held in fields.items() if sum(map(is_free_text, held)) > len(held) / 2]
        leaves = [at for at, held in fields.items() if not isinstance(held[0], dict | list)]
        if not free:
            yield {"type": "matches_expected"}
        elif set(leaves) - set(free) and all(set(at) != {"*"} for at in free):
            # No model repeats free text. Where that is all there is, nothing is left to compare.
            yield {"type": "matches_expected", "ignore": [pointer_to(*at) for at in free]}
    if task.replay == "trajectory":
        yield {"type": "matches_recorded_calls"}


def _texts(answers: Sequence[Message]) -> list[str]:
    return [text_of(each).strip() for each in answers if not calls_of(each)]


def _records(answers: Sequence[Message]) -> list[Any]:
    return [record for text in _texts(answers) if (record := record_in(text)) is not None]


def _names(tools: Sequence[JsonObject]) -> list[str]:
    """Of tool calls or of tool definitions, which keep the name in the same place."""
    names = (str(each.get("function", {}).get("name", "")) for each in tools)
    return list(filter(is_quotable, dict.fromkeys(names)))


def _roomy(lengths: list[int]) -> int:
    """Return a round limit well above all but the longest hundredth, which may be runaways."""
    limit = math.ceil(lengths[math.ceil(0.99 * len(lengths)) - 1] * _HEADROOM)
    step: int = 10 ** max(len(str(limit)) - 2, 1)
    return max(math.ceil(limit / step), 1) * step
