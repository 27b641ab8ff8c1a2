"""Stand in for an agent's tools with what they returned in production. No tool ever runs.

The last call of an agent's run holds the whole run: after the user's message come each turn's
tool calls and their results. So that call is the case, and the first call is its beginning.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import orjson

from spangate_core.config import Task
from spangate_core.records.calls import JsonObject, Message, Request
from spangate_gate.replay.tool_calls import identity


def is_replayed(task: Task, tool: str) -> bool:
    """Whether a task replays a case whose recorded answer calls ``tool``, or else is text."""
    rule = task.tool_rules.get(tool)
    return task.replay == "call" or not tool or bool(rule and rule.final)


def tool_calls_in(messages: Iterable[Message]) -> list[JsonObject]:
    return [each for message in messages for each in message.get("tool_calls", [])]


class Recording:
    def __init__(self, task: Task, request: Request) -> None:
        self._task = task
        self._first = request
        #: What production did between the first call and the last. Empty when calls are replayed.
        self.steps: list[Message] = []
        self._results: defaultdict[Hashable, list[Any]] = defaultdict(list)
        if task.replay == "trajectory":
            self._split(request)
        taken = {each["id"] for each in tool_calls_in(self._first.messages)}
        ids = (f"step{number:05}" for number in itertools.count(1))
        self._ids = (each for each in ids if each not in taken)

    @property
    def turns(self) -> int:
        """The model calls that production made for this case."""
        return 1 + sum(step["role"] == "assistant" for step in self.steps)

    def request_after(self, steps: list[Message]) -> Request:
        return replace(self._first, messages=self._first.messages + steps)

    def ends_with(self, message: Message) -> bool:
        names = [each["function"]["name"] for each in message.get("tool_calls", [])]
        return any(is_replayed(self._task, name) for name in names or [""])

    def respond(self, message: Message) -> list[Message] | None:
        """Return a turn with its results, or ``None`` if it calls what cannot be answered."""
        calls, results = [], []
        for tool_call in message["tool_calls"]:
            if (content := self._result(tool_call)) is None:
                return None
            # Our own ids: a server's may be missing, or the same in every turn.
            calls.append(tool_call | {"id": next(self._ids)})
            results.append({"role": "tool", "tool_call_id": calls[-1]["id"], "content": content})
        return [message | {"tool_calls": calls}, *results]

    def _result(self, tool_call: JsonObject) -> Any:
        rules = self._task.tool_rules
        if recorded := self._results.get(identity(tool_call, rules)):
            # A call that is repeated, as in polling, gets the results in order and then the last.
            return recorded.pop(0) if len(recorded) > 1 else recorded[0]
        rule = rules.get(tool_call["function"]["name"])
        if rule is None or rule.result is None or isinstance(rule.result, str):
            return rule and rule.result
        return orjson.dumps(rule.result).decode()

    def _split(self, last: Request) -> None:
        start = len(last.messages)
        for index in reversed(range(start)):
            if last.messages[index]["role"] == "user":
                break
            if last.messages[index].get("tool_calls"):
                start = index
        self.steps, params = last.messages[start:], dict(last.params)
        # Forcing the answer is for the last call. The first was free to choose a tool.
        if self.steps and params.get("tool_choice") != "required":
            params.pop("tool_choice", None)
        self._first = replace(last, messages=last.messages[:start], params=params)
        unanswered: dict[str, JsonObject] = {}
        for step in self.steps:
            unanswered |= {each["id"]: each for each in step.get("tool_calls", [])}
            if tool_call := unanswered.pop(step.get("tool_call_id", ""), None):
                self._results[identity(tool_call, self._task.tool_rules)].append(step["content"])
