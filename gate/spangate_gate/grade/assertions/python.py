"""``python``: a team's own function."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from spangate_core.config import Task
from spangate_core.config.assertions import Python
from spangate_core.records.calls import JsonObject, text_of
from spangate_gate.grade.assertions.check import Check, Miss, Subject, Unreadable, excerpt
from spangate_gate.grade.assertions.function_processes import NoReply, processes_of
from spangate_gate.grade.assertions.reading import arguments_of, calls_of

_LONGEST_REASON = 1000
#: After so many in a row, a run waits for it no more.
_TIME_OUTS = 3

#: What a function can ask for by name.
_ARGUMENTS: dict[str, Callable[[Subject], Any]] = {
    "answer": lambda s: text_of(s.answer),
    "expected": lambda s: None if s.expected is None else text_of(s.expected),
    "messages": lambda s: s.request.messages,
    "tool_calls": lambda s: _parsed(calls_of(s.answer)),
    "expected_tool_calls": lambda s: None if s.expected is None else _parsed(calls_of(s.expected)),
    "earlier_calls": lambda s: _parsed(s.earlier_calls),
}


def build(settings: Python, _task: Task) -> Check:
    processes, name = processes_of(settings.function, list(_ARGUMENTS)), settings.function.name
    late = Miss(f"{name} did not finish within its timeout of {settings.timeout:g} s", unknown=True)
    # In the order of starting: calls that hang end together, however many were answered between.
    numbers, answered = itertools.count(1), 0
    timed_out: list[int] = []

    def check(subject: Subject) -> Miss | None:
        nonlocal answered
        if sum(each > answered for each in timed_out) >= _TIME_OUTS:
            return late
        if not settings.reads_expected:
            subject = Subject(subject.request, subject.answer, None, subject.earlier_calls)
        arguments = {each: _ARGUMENTS[each](subject) for each in processes.wanted}
        number = next(numbers)
        try:
            reply = processes.call(arguments, settings.timeout)
        except NoReply as error:
            if not error.timed_out:
                return Miss(f"{name} ended its process", unknown=True)
            timed_out.append(number)
            return late
        answered = max(answered, number)
        return _miss(name, reply)

    return check


def _miss(name: str, reply: JsonObject) -> Miss | None:
    said = excerpt(reply.get("said", ""), _LONGEST_REASON)
    if "raised" in reply:
        return Miss(f"{name} raised {reply['raised']}", said + reply["line"], unknown=True)
    if "returned" in reply:
        why = f"{name} returned neither a bool nor a score from 0 to 1"
        return Miss(why, f"got {excerpt(reply['returned'], 200)}", unknown=True)
    if (credit := reply["score"]) == 1:
        return None
    return Miss(f"{name} gave {credit:.3g}" if credit else f"{name} failed it", said, credit)


def _parsed(calls: Sequence[JsonObject]) -> list[JsonObject]:
    def arguments(call: JsonObject) -> Any:
        try:
            return arguments_of(call)
        except Unreadable:
            return call["function"]["arguments"]

    return [{"name": each["function"]["name"], "arguments": arguments(each)} for each in calls]
