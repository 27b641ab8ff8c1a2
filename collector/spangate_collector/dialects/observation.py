"""What one span or log record says, as plain values."""

from dataclasses import dataclass, field
from typing import Any

from spangate_core.records.calls import Scalar

Attributes = dict[str, Any]
#: The name and the body of an event that holds one message.
Event = tuple[str, Attributes]

#: The right answer, where the application knows it.
EXPECTED = "spangate.expected"
#: The recorded reasoning setting, where ``reasoning_effort`` only comes near it or is absent.
INEXACT_REASONING = "spangate.reasoning_setting"
_MAX_LABEL_LENGTH = 512
# Logfire gives every session id this value, which would make all conversations one.
_SCRUBBED = "[Scrubbed due to "


# Never changed, but not frozen: that would make each of a span's two several times as dear.
@dataclass(slots=True, kw_only=True)
class Observation:
    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    #: The name of the instrumentation scope.
    scope: str = ""
    #: Whether it is a record without a trace, whose ids were made up.
    untraced: bool = False
    #: Orders the records of one span: nanoseconds, and the place in their request.
    order: tuple[int, int] = (0, 0)
    #: Whether it has no parent in its own process, and so ends after all that it contains.
    local_root: bool = False
    started_at: float
    ended_at: float | None = None
    failed: bool = False
    #: Whether the sender dropped attributes, any of which may have been content.
    incomplete: bool = False
    attributes: Attributes = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    resource: dict[str, Scalar] = field(default_factory=dict)

    @property
    def operation(self) -> str | None:
        name = self.attributes.get("gen_ai.operation.name")
        return None if name is None else str(name)


def labels_of(attributes: Attributes) -> dict[str, Scalar]:
    """Return the attributes that are short enough to name a task, a conversation or a slice."""
    return {
        key: value
        for key, value in attributes.items()
        if (isinstance(value, str) and len(value) <= _MAX_LABEL_LENGTH and _SCRUBBED not in value)
        or isinstance(value, (int, float))
    }
