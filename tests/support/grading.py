"""Grade an answer that is spelt as text, or as a list of (tool, arguments)."""

import json

from spangate_core.config import Task
from spangate_core.records.calls import Request
from spangate_gate.grade.assertions import Grader, Subject

MATCHES, VALID = {"type": "matches_expected"}, {"type": "valid_json"}


def tool_calls(calls):
    spelt = ((name, a if isinstance(a, str) else json.dumps(a)) for name, a in calls)
    return [
        {"id": f"call{n}", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(spelt)
    ]


def message(answer):
    if isinstance(answer, list):
        return {"role": "assistant", "content": None, "tool_calls": tool_calls(answer)}
    return {"role": "assistant", "content": json.dumps(answer) if type(answer) is dict else answer}


def task(*assertions, **keys):
    return Task.model_validate({"assertions": list(assertions)} | keys)


def subject(answer, expected="", earlier=(), recorded=()):
    request = Request([{"role": "user", "content": "PRIVATE question"}])
    calls = tool_calls(earlier), tool_calls(recorded)
    return Subject(request, message(answer), message(expected), *calls)


def graded(answer, expected="", *assertions, earlier=(), recorded=(), **keys):
    return Grader(task(*assertions, **keys)).grade(subject(answer, expected, earlier, recorded))
