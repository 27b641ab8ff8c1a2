"""The GenAI conventions before 1.37: a log record or span event for each message and choice."""

from typing import Any

from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Attributes, Event
from spangate_collector.dialects.shapes.values import BROKEN, as_name, as_object, json_or_text
from spangate_core.records.calls import JsonObject

CHOICE = "gen_ai.choice"
_ROLES = {
    f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")
}
#: Before 1.27, one event held all the messages and another all the choices.
_PROMPT, _COMPLETION = "gen_ai.content.prompt", "gen_ai.content.completion"
NAMES = {CHOICE, *_ROLES, _PROMPT, _COMPLETION}


def events_of(name: str, body: Any, attributes: Attributes) -> list[Event]:
    """Return an event for each message and each choice."""
    if name not in (_PROMPT, _COMPLETION):
        return [(name, _body(body, attributes))]
    if (recorded := attributes.get(name.replace(".content", ""))) is None:
        return []
    found = _blocks(recorded)
    whole = isinstance(found, list) and all("role" in as_object(each) for each in found)
    messages = found if whole else [{"content": found}]
    if name == _COMPLETION:
        return [(CHOICE, {"index": n, "message": each}) for n, each in enumerate(messages)]
    return [("gen_ai.user.message", each) for each in messages]


def _body(body: Any, attributes: Attributes) -> JsonObject:
    """A span event has no body, so its attributes stand in, with blocks as JSON strings."""
    if body is not None:
        return as_object(body) or {"content": body or None}
    if whole := as_object(attributes.get("gen_ai.event.content")):
        return whole
    return attributes | {
        k: _blocks(attributes[k]) for k in ("content", "message") if k in attributes
    }


def ask(draft: CallDraft, events: list[Event]) -> None:
    if messages := [_message(_ROLES[name], body) for name, body in events if name != CHOICE]:
        draft.ask(messages)


def answer(draft: CallDraft, events: list[Event]) -> None:
    choices = [body for name, body in events if name == CHOICE and not body.get("index")]
    for choice in choices:
        draft.finish_reason = draft.finish_reason or as_name(choice.get("finish_reason"))
    messages = [_answer(choice) for choice in choices]
    draft.answer([m for m in messages if m.get("parts") or m.get("content") or m.get("tool_calls")])


def are_partial(events: list[Event]) -> bool:
    """Whether records are evidently still on their way: a call has a question and a choice."""
    names = {name for name, _ in events}
    return bool(names) and (CHOICE not in names or names <= {CHOICE, "gen_ai.system.message"})


def _message(role: str, body: JsonObject) -> JsonObject:
    content = body.get("content")
    if isinstance(content, dict) and "parts" in content:  # Google nests a whole message.
        return content | {"role": role if role == "system" else content.get("role") or role}
    answers = body.get("id") or body.get("tool_call_id")
    return body | {"role": body.get("role") or role, "tool_call_id": answers}


def _answer(choice: JsonObject) -> JsonObject:
    message = choice.get("message", choice)
    if not isinstance(message, dict):
        message = {"content": message}
    beside = {"tool_calls": choice.get("tool_calls")}  # Where OpenLLMetry puts them.
    return beside | _message("assistant", message) | {"role": "assistant"}


def _blocks(text: Any) -> Any:
    found = json_or_text(text)
    if found is BROKEN:
        return [None]  # Reads as a lost block.
    return found if isinstance(found, list) and all(isinstance(b, dict) for b in found) else text
