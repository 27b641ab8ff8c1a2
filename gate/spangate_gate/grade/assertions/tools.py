"""Checks of the tool calls in an answer and, in a trajectory, of those that led to it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import (
    MatchesRecordedCalls,
    ToolArgEquals,
    ToolCallArg,
    ToolCalled,
    ToolNotCalled,
)
from spangate_core.config.matching import steps_of
from spangate_core.config.tasks import ToolRule
from spangate_core.records.calls import JsonObject
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, excerpt, shown
from spangate_gate.grade.assertions.json_schema import validator_of
from spangate_gate.grade.assertions.reading import ABSENT, arguments_of, calls_of, finder, resolve
from spangate_gate.replay.tool_calls import frozen, identity

#: Returns what is wrong with a value, in words from the config.
_Fault = Callable[[Any], str | None]


def called(settings: ToolCalled, _task: Task) -> Check:
    def check(subject: Subject) -> Miss | None:
        times = len(_calls_to(settings.name, subject))
        if times >= settings.min_times:
            return None
        how = f"was called fewer than {settings.min_times} times" if times else "was not called"
        return Miss(f"{settings.name} {how}", f"got {_listed(_all_calls(subject))}")

    return check


def not_called(settings: ToolNotCalled, _task: Task) -> Check:
    def check(subject: Subject) -> Miss | None:
        calls = _calls_to(settings.name, subject)
        return Miss(f"{settings.name} was called", f"got {_listed(calls)}") if calls else None

    return check


def arg_equals(settings: ToolArgEquals, _task: Task) -> Check:
    return _of_argument(settings, _unequal(settings.value))


def call_arg(settings: ToolCallArg, _task: Task) -> Check:
    match = settings.match
    if match.regex:
        found, why = finder(match.regex, match.flags), f"does not match {shown(match.regex)}"
        return _of_argument(settings, lambda value: None if found(value) else why)
    if match.schema_ is not None:
        breach_of = validator_of(match.schema_)
        return _of_argument(settings, lambda v: miss.why if (miss := breach_of(v)) else None)
    return _of_argument(
        settings, _lacking(match.subset) if match.subset else _unequal(match.equals)
    )


def matches_recorded_calls(settings: MatchesRecordedCalls, task: Task) -> Check:
    # A fixed result answers any call, so the recording does not say which calls were right.
    free = {name for name, rule in task.tool_rules.items() if rule.result is not None}

    def check(subject: Subject) -> Miss | None:
        made, recorded = (
            [each for each in calls if each["function"]["name"] not in free]
            for calls in (subject.earlier_calls, subject.recorded_calls)
        )
        return other_calls(made, recorded, task.tool_rules, ordered=settings.ordered)

    return check


def other_calls(
    made: Sequence[JsonObject],
    wanted: Sequence[JsonObject],
    rules: Mapping[str, ToolRule],
    *,
    ordered: bool = False,
) -> Miss | None:
    """Say how two sets of calls differ. Tool names come from the case, so only the detail does."""
    ours, theirs = ([identity(each, rules) for each in calls] for calls in (made, wanted))
    given, expected = Counter(ours), Counter(theirs)
    if given == expected:
        if not ordered or ours == theirs:
            return None
        why = "the same tool calls in another order"
    elif _names(made) == _names(wanted):
        why = "the right tools with other arguments"
    elif not made:
        why = "no tool call, where one is expected"
    elif not wanted:
        why = "a tool call, where none is expected"
    elif given < expected:
        why = "too few tool calls"
    else:
        why = "too many tool calls" if given > expected else "other tool calls"
    return Miss(why, f"expected {_listed(wanted)}, got {_listed(made)}")


def _of_argument(settings: ToolArgEquals | ToolCallArg, fault: _Fault) -> Check:
    steps = steps_of(settings.arg)

    def fault_of(call: JsonObject) -> str | None:
        try:
            value = resolve(arguments_of(call), steps)
        except Unreadable as error:
            return f"cannot be read: {error}"
        return "is missing" if value is ABSENT else fault(value)

    def check(subject: Subject) -> Miss | None:
        if not (calls := _calls_to(settings.name, subject)):
            return Miss(f"{settings.name} was not called", f"got {_listed(_all_calls(subject))}")
        faults = [(why, call) for call in calls if (why := fault_of(call))]
        if not faults or (len(faults) < len(calls) and not settings.every):
            return None
        why, call = faults[0]
        return Miss(f"{settings.arg or 'input'} of {settings.name} {why}", f"got {_listed([call])}")

    return check


def _unequal(wanted: Any) -> _Fault:
    return lambda value: None if frozen(value) == frozen(wanted) else f"is not {shown(wanted)}"


def _lacking(subset: JsonObject) -> _Fault:
    def fault(value: Any) -> str | None:
        held = value if isinstance(value, dict) else {}
        lacks = {k: v for k, v in subset.items() if frozen(held.get(k, ABSENT)) != frozen(v)}
        return f"lacks {shown(lacks)}" if lacks else None

    return fault


def _all_calls(subject: Subject) -> list[JsonObject]:
    return [*subject.earlier_calls, *calls_of(subject.answer)]


def _calls_to(name: str, subject: Subject) -> list[JsonObject]:
    return [each for each in _all_calls(subject) if each["function"]["name"] == name]


def _names(calls: Sequence[JsonObject]) -> Counter[str]:
    return Counter(each["function"]["name"] for each in calls)


def _listed(calls: Sequence[JsonObject]) -> str:
    functions = (each["function"] for each in calls)
    spelt = ", ".join(f"{each['name']}({excerpt(each['arguments'], 120)})" for each in functions)
    return excerpt(spelt, 400) or "no call"
