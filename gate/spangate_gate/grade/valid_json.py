"""``valid_json``: the answer parses as it stands, as the application would parse it."""

from typing import Any

import orjson

from spangate_core.calls import Message, text_of
from spangate_core.config.assertions import ValidJson
from spangate_gate.grade.check import Check, Miss, Subject


def build(_settings: ValidJson) -> Check:
    def check(subject: Subject) -> Miss | None:
        try:
            documents_of(subject.answer)
        except ValueError as error:
            return Miss(str(error))
        return None

    return check


def documents_of(answer: Message) -> list[Any]:
    """Parse the arguments of an answer's tool calls if it has any, or else its text."""
    texts = [each["function"]["arguments"] for each in answer.get("tool_calls", [])]
    try:
        return [orjson.loads(text) for text in texts or [text_of(answer)]]
    except orjson.JSONDecodeError as error:
        fenced = error.doc.lstrip().startswith("```")
        raise ValueError(
            "in a code fence" if fenced else f"not JSON from character {error.pos}"
        ) from None
