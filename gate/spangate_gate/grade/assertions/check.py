"""What a check is given, and how it reports a failure."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spangate_core.records.calls import JsonObject, Message, Request
from spangate_core.text import printable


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
    #: JSON pointers to the expected fields that were wrong, with ``*`` for any index. Their keys
    #: are the expected answer's, so one that only a single sealed case has must not be shown.
    fields: tuple[str, ...] = ()
    #: The check itself broke, which says nothing of the answer.
    unknown: bool = False


class Unreadable(Exception):
    """The answer lacks what a check reads. The message is the ``why`` of its miss."""


Check = Callable[[Subject], Miss | None]


def excerpt(text: str, length: int) -> str:
    """Return the start of ``text``, without the characters that a terminal would act on."""
    return printable(text[:length]) + ("…" if len(text) > length else "")


def shown(value: object) -> str:
    """Spell a JSON value for a message."""
    return excerpt(json.dumps(value, ensure_ascii=False), 80)
