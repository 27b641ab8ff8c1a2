"""The shapes in which providers and frameworks write messages, whichever library recorded them.

A shape's function returns ``None`` for what is not its own, and the first that answers wins.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from spangate_collector.dialects.shapes import (
    ai_sdk,
    anthropic,
    bedrock,
    gemini,
    langchain,
    openai_chat,
    responses,
    semconv,
)
from spangate_collector.dialects.shapes.pieces import Gap, Part, RecordedAnswer, RecordedTurn
from spangate_core.records.calls import JsonObject

_T = TypeVar("_T")

_TURNS = openai_chat.turn, responses.turn, langchain.turn, gemini.turn
_ANSWERS = (
    responses.answer,
    openai_chat.answer,
    anthropic.answer,
    gemini.answer,
    bedrock.answer,
    langchain.answer,
)
_PARTS = (
    semconv.part,
    openai_chat.part,
    responses.part,
    anthropic.part,
    ai_sdk.part,
    gemini.part,
    bedrock.part,
)
_TEXT_TYPES = "text", "input_text", "output_text"


def turn_of(message: Any) -> RecordedTurn | None:
    return _first(_TURNS, message)


def answer_of(body: Any) -> RecordedAnswer | None:
    return _first(_ANSWERS, body)


def part_of(block: Any) -> Part:
    if isinstance(block, str):
        return block
    if (part := _first(_PARTS, block)) is not None:
        return part
    if not isinstance(block, dict) or not block or block.get("type") in _TEXT_TYPES:
        return Gap.LOST
    return Gap.MEDIA


def _first(readers: Iterable[Callable[[JsonObject], _T | None]], value: Any) -> _T | None:
    if isinstance(value, dict):
        for reader in readers:
            if (found := reader(value)) is not None:
                return found
    return None
