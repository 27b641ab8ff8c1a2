"""What a person is shown of one item. It is all that a judge is shown, and names no model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson

from spangate_core.records.calls import JsonObject
from spangate_gate.explore.calibrate.exhibits import Attached

_OFFERED = {"tools": "tools offered", "response_format": "format asked for"}
_AT_A_GLANCE = 200


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Passage:
    #: A role, or what else it is, such as ``result of search``.
    who: str
    text: str
    tool_calls: list[ToolUse] = field(default_factory=list)
    #: Images and documents, as parts of a message.
    media: list[JsonObject] = field(default_factory=list)

    @property
    def attached(self) -> list[Attached]:
        return list(map(Attached, self.media))

    @property
    def plain(self) -> str:
        called = (f"{each.name}({each.arguments})" for each in self.tool_calls)
        return "\n".join(filter(None, [*self.attached, self.text, *called]))


@dataclass(frozen=True, slots=True)
class Card:
    item: str
    request: list[Passage]
    #: One to label, or A and B. Each ends in the answer itself, after any steps that led to it.
    answers: list[list[Passage]]
    expected: Passage | None = None
    #: The share of the test's pairs that send this request, if more than one does.
    share: float | None = None

    @property
    def earlier(self) -> list[Passage]:
        """What comes before the user's last message, if it would push the answers out of sight."""
        users = [index for index, each in enumerate(self.request) if each.who == "user"]
        before = self.request[: users[-1] if users else -1]
        return before if before[1:] or any(len(e.plain) > _AT_A_GLANCE for e in before) else []


def request_in(exhibit: JsonObject) -> list[Passage]:
    offered = [
        Passage(who, orjson.dumps(exhibit[key]).decode())
        for key, who in _OFFERED.items()
        if key in exhibit
    ]
    return [*offered, *map(passage_of, exhibit["conversation"])]


def answer_in(exhibit: JsonObject) -> list[Passage]:
    return [*map(passage_of, exhibit.get("steps", [])), passage_of(exhibit["answer"])]


def passage_of(said: JsonObject) -> Passage:
    who = f"result of {said['tool']}" if "tool" in said else said.get("role", "answer")
    called = [ToolUse(**each) for each in said.get("tool_calls", [])]
    return Passage(who, said["text"], called, said.get("media", []))


def transcript(passages: Iterable[Passage]) -> str:
    return "\n\n".join(f"[{each.who}]\n{each.plain}" for each in passages)


def plain_answer(answer: list[Passage]) -> str:
    return transcript(answer) if answer[1:] else answer[0].plain
