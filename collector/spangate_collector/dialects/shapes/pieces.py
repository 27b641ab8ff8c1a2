"""What every shape is read into, on its way to OpenAI chat shape."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


@dataclass(frozen=True, slots=True)
class RecordedToolCall:
    id: Any
    name: Any
    #: ``None`` if they were not recorded.
    arguments: Any


@dataclass(frozen=True, slots=True)
class ToolResult:
    id: Any
    value: Any
    name: Any = None


class Gap(Enum):
    """A part that has no place in a replay."""

    #: Reasoning or a cache marker: a provider does not take it back, and no grader reads it.
    NEEDLESS = auto()
    MEDIA = auto()
    LOST = auto()


Part = str | RecordedToolCall | ToolResult | Gap


@dataclass(frozen=True, slots=True)
class RecordedTurn:
    role: str
    #: Text, or blocks in any shape.
    content: Any = None
    calls: list[Part] = field(default_factory=list)
    name: Any = None
    #: The id of the call that a tool's turn answers.
    answers: Any = None


@dataclass(frozen=True, slots=True)
class RecordedAnswer:
    """A provider's response, unwrapped."""

    #: The messages or items, in any shape, that together make the first choice.
    turns: Any
    finish_reason: Any = None
    id: Any = None
    model: Any = None
    usage: Any = None
    #: Where its service tier may stand, if not in the body itself.
    about: Any = None
