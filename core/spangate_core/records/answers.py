"""What kind of thing an answer is: JSON, a short value, tool calls or prose."""

import re

import orjson

from spangate_core.records.calls import Message, text_of
from spangate_core.records.digest import digest

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_MAX_WORDS, _MAX_CHARACTERS = 6, 100


def unfenced(text: str) -> str:
    """Return what a JSON code fence holds, if that is all of ``text``."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


def is_prose(answer: Message) -> bool:
    """Whether an answer is too long for a right one to repeat it word for word."""
    text = text_of(answer).strip()
    if answer.get("tool_calls") or (
        len(text) <= _MAX_CHARACTERS and len(text.split()) <= _MAX_WORDS
    ):
        return False
    try:
        return isinstance(orjson.loads(unfenced(text)), str)
    except ValueError:
        return True


def answer_id(answer: Message) -> str:
    """Two answers are the same whatever ids their tool calls got."""
    called = [each["function"] for each in answer.get("tool_calls", [])]
    return digest(text_of(answer).strip(), called)
