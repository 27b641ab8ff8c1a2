"""A recorded conversation, in an order and with ids that a target accepts."""

import itertools
import re
from dataclasses import dataclass, field

from spangate_core.records.calls import JsonObject, Message
from spangate_gate.providers.adapt.names import safe_name
from spangate_gate.providers.adapt.traits import Traits
from spangate_gate.providers.media import Media
from spangate_gate.providers.values import as_object, as_objects, as_text, parse_object

_SYSTEM = "system", "developer"
_SPEAKER = re.compile(r"[A-Za-z0-9_-]{1,64}")
NO_TEXT = "(no text)"
_GO_ON = "Continue your last message from where it ends. Write only what follows."


@dataclass(slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(slots=True)
class HistoryTurn:
    role: str
    parts: list[str | Media]
    calls: list[ToolCall] = field(default_factory=list)
    #: The id of the call that a tool's turn answers.
    answers: str = ""
    speaker: str | None = None

    @property
    def texts(self) -> list[str]:
        return [part for part in self.parts if isinstance(part, str)]

    @property
    def media(self) -> list[Media]:
        return [part for part in self.parts if isinstance(part, Media)]

    def joined(self, changes: set[str]) -> str:
        if len(self.texts) > 1:
            changes.add("text parts joined")
        return "\n\n".join(self.texts)


def fit_history(
    messages: list[Message], traits: Traits, changes: set[str], *, prefill: bool
) -> list[HistoryTurn]:
    turns = [_turn(message, traits, changes) for message in messages]
    _fit_ids(turns, traits, changes)
    if traits.lenient and turns:
        return turns
    turns = _alternating(_without_blanks(turns, changes), changes)
    last = turns[-1]
    if last.role == "assistant" and last.parts:
        if not prefill:
            turns.append(HistoryTurn("user", [_GO_ON]))
            changes.add("prefill followed by a request to continue")
        elif traits.trims_prefill and isinstance(end := last.parts[-1], str) and end[-1].isspace():
            last.parts[-1] = end.rstrip()
            changes.add("prefill trimmed")
    return turns


def is_amid_tool_use(turns: list[HistoryTurn]) -> bool:
    return next((bool(turn.calls) for turn in reversed(turns) if turn.role == "assistant"), False)


def exchanges(turns: list[HistoryTurn]) -> list[tuple[bool, list[HistoryTurn]]]:
    """Group by whether the assistant speaks, for APIs where a tool's result is the user's."""
    spoken = itertools.groupby(turns, lambda turn: turn.role == "assistant")
    return [(assistant, list(group)) for assistant, group in spoken]


def instruct(turns: list[HistoryTurn], instruction: str) -> None:
    """Add to the end of the system prompt."""
    if turns[0].role in _SYSTEM:
        texts = turns[0].texts
        turns[0].parts = [*texts[:-1], "\n\n".join([*texts[-1:], instruction]), *turns[0].media]
    else:
        turns.insert(0, HistoryTurn("system", [instruction]))


def _turn(message: Message, traits: Traits, changes: set[str]) -> HistoryTurn:
    content = message.get("content")
    parts: list[str | Media]
    if isinstance(content, list):
        parts = [Media.of(part) or as_text(part.get("text")) for part in as_objects(content)]
    else:
        parts = [] if content is None else [as_text(content)]
    turn = HistoryTurn(message["role"], parts, answers=as_text(message.get("tool_call_id")))
    if turn.role == "assistant":
        turn.calls = [_call(call, traits, changes) for call in message.get("tool_calls") or ()]
    if speaker := as_text(message.get("name")):
        if traits.speakers and turn.role != "tool" and _SPEAKER.fullmatch(speaker):
            turn.speaker = speaker
        else:
            changes.add("speaker names dropped")
    return turn


def _call(call: JsonObject, traits: Traits, changes: set[str]) -> ToolCall:
    function = as_object(call.get("function"))
    name, arguments = as_text(function.get("name")), as_text(function.get("arguments")) or "{}"
    if safe_name(name) != name:
        changes.add("tool names replaced")
    # Chat templates and Anthropic need an object, though a model may have written anything.
    if not traits.lenient and parse_object(arguments) is None:
        arguments = as_text({"arguments": arguments})
        changes.add("tool arguments wrapped in an object")
    return ToolCall(as_text(call.get("id")), safe_name(name), arguments)


def _fit_ids(turns: list[HistoryTurn], traits: Traits, changes: set[str]) -> None:
    ids = [call.id for turn in turns for call in turn.calls]
    if len(set(ids)) == len(ids) and all(map(traits.call_id.fullmatch, ids)):
        return
    changes.add("tool call ids replaced")
    # All of them, so that no new id meets an old one. An id that repeats is answered in order.
    waiting: dict[str, list[str]] = {}
    count = 0
    for turn in turns:
        if turn.calls:
            waiting = {}
        for call in turn.calls:
            count += 1
            new = f"call{count:05}"  # Mistral takes exactly nine letters and digits.
            waiting.setdefault(call.id, []).append(new)
            call.id = new
        if turn.role == "tool" and (calls := waiting.get(turn.answers)):
            turn.answers = calls.pop(0)


def _without_blanks(turns: list[HistoryTurn], changes: set[str]) -> list[HistoryTurn]:
    kept = []
    for turn in turns:
        parts = [part for part in turn.parts if isinstance(part, Media) or part.strip()]
        if turn.role == "user" and not parts:
            # Dropping it could turn the answer before it into a prefill.
            parts = [NO_TEXT]
            changes.add("empty user message filled")
        elif turn.role in (*_SYSTEM, "assistant") and not (parts or turn.calls):
            changes.add("empty text dropped")
            continue
        elif parts != turn.parts and turn.parts != [""]:
            changes.add("empty text dropped")
        turn.parts = parts
        kept.append(turn)
    return kept


def _alternating(turns: list[HistoryTurn], changes: set[str]) -> list[HistoryTurn]:
    """Leave at most one system turn, then the user's, and no two in a row by one speaker."""
    fitted: list[HistoryTurn] = []
    for turn in turns:
        if turn.role in _SYSTEM and fitted and fitted[-1].role != "system":
            # Where it stands, since "from now on" would mean something else at the top.
            turn.role = "user"
            changes.add("later system message sent as the user's")
        elif turn.role == "developer":
            turn.role = "system"
            changes.add("developer role sent as system")
        if fitted and fitted[-1].role == turn.role != "tool":
            fitted[-1].parts += turn.parts
            fitted[-1].calls += turn.calls
            changes.add("messages of one role merged")
        else:
            fitted.append(turn)
    start = int(bool(fitted) and fitted[0].role == "system")
    if start == len(fitted) == 1:
        fitted[0].role = "user"
        changes.add("lone system prompt sent as the user's")
    elif start == len(fitted) or fitted[start].role != "user":
        fitted.insert(start, HistoryTurn("user", [NO_TEXT]))
        changes.add("opening user message added")
    return fitted
