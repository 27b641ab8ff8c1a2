"""A reply as it arrives, in the same terms for every API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

from spangate_core.records.calls import Message, Usage
from spangate_gate.providers.endings import error_of, failure_of
from spangate_gate.providers.values import as_text, parse_object


@dataclass(slots=True)
class _Call:
    id: str
    name: str
    arguments: StringIO = field(default_factory=StringIO)

    def goes_on(self, call_id: str, name: str) -> bool:
        if call_id:
            return call_id == self.id
        return name == self.name and parse_object(self.arguments.getvalue()) is None


class ReplyDraft:
    def __init__(self) -> None:
        #: Everything that the model produced, reasoning included, to measure against the limit.
        self.output = StringIO()
        #: How many of its characters are reasoning.
        self.reasoned = 0
        self.usage = Usage()
        #: What the provider says that it charged, in nano-dollars.
        self.cost: int | None = None
        self.model: Any = None
        self.failure: str | None = None
        self.error: Any = None
        #: Whether the model said why it stopped, and whether the stream has nothing more to say.
        self.finished = self.closed = False
        self._text: StringIO | None = None
        self._calls: list[_Call] = []
        self._open: dict[str, _Call] = {}

    def add_text(self, text: Any) -> None:
        if text is not None:
            self._text = self._text or StringIO()
            self._text.write(self._counted(text))

    def add_reasoning(self, text: Any) -> None:
        """Count it, and keep none: after redaction its signature would not verify."""
        self.reasoned += len(self._counted(text))

    def add_call(self, place: Any, call_id: Any, name: Any) -> None:
        """Begin a tool call, unless this only repeats the one that is open at ``place``."""
        call, call_id, name = self._open.get(str(place)), as_text(call_id), as_text(name)
        # Some servers put every call at one index, and some repeat the name with each piece.
        if call is None or (name and call.name and not call.goes_on(call_id, name)):
            call = self._open[str(place)] = _Call(call_id, name)
            self._calls.append(call)
            self._counted(f" {call_id}{name}")
        elif name and not call.name:
            call.name = self._counted(name)

    def add_arguments(self, place: Any, arguments: Any) -> None:
        if call := self._open.get(str(place)):
            call.arguments.write(self._counted(arguments))

    def add_whole_call(self, call_id: Any, name: Any, arguments: Any) -> None:
        place = f"whole {len(self._calls)}"
        self.add_call(place, call_id, name)
        self.add_arguments(place, arguments or None)

    def end(self, reason: Any) -> None:
        """Take in why the model stopped, if it has."""
        if kind := error_of(reason):
            self.error = {"type": kind}
        elif reason:
            self.finished, self.failure = True, self.failure or failure_of(reason)

    def start_over(self) -> None:
        """Forget the text and the calls, for a server that sends them again in full."""
        self._text, self._calls, self._open = None, [], {}

    def message(self, tool_names: Mapping[str, str]) -> Message:
        text = self._text and self._text.getvalue()
        if not self._calls:
            return {"role": "assistant", "content": text}
        calls = [
            {
                "id": call.id or f"call_{number}",
                "type": "function",
                "function": {
                    "name": tool_names.get(call.name, call.name),
                    "arguments": call.arguments.getvalue() or "{}",
                },
            }
            for number, call in enumerate(self._calls, 1)
        ]
        return {"role": "assistant", "content": text or None, "tool_calls": calls}

    def _counted(self, value: Any) -> str:
        text = as_text(value)
        self.output.write(text)
        return text
