"""What a check is given, and how it reports a failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spangate_core.calls import JsonObject, Message, Request


@dataclass(frozen=True, slots=True)
class Subject:
    """One model's answer to one case."""

    request: Request
    answer: Message
    expected: Message | None
    #: Of a trajectory: the tool calls made before the answer, and those that the recording made.
    earlier_calls: Sequence[JsonObject] = ()
    recorded_calls: Sequence[JsonObject] = ()


@dataclass(frozen=True, slots=True)
class Miss:
    #: Is stored and shown for sealed cases too, so it never quotes the case or the answer.
    why: str
    #: May quote both. It is shown only where the case itself may be.
    detail: str = ""
    #: The share that was right, where partial credit was asked for.
    credit: float = 0
    #: JSON pointers to the expected fields that were wrong, with ``*`` for any index.
    fields: tuple[str, ...] = ()


Check = Callable[[Subject], Miss | None]
