"""What a task's calls can be sliced by: their attributes, and the size of their requests."""

from collections.abc import Mapping

from spangate_core.config.where import Condition
from spangate_core.records.calls import Call, JsonObject, Scalar, text_of

PROMPT_LENGTH, TURNS = "prompt_length", "turns"

Where = Mapping[str, Condition]


def facet(call: Call, key: str) -> Scalar | None:
    if key in (PROMPT_LENGTH, TURNS) and not call.request.messages:
        return None  # Its content was not captured, which does not make it short.
    if key == PROMPT_LENGTH:
        return sum(len(text_of(message)) for message in call.request.messages)
    if key == TURNS:
        return sum(message["role"] == "user" for message in call.request.messages)
    return call.attributes.get(key)


def is_in(call: Call, where: Where) -> bool:
    return all(condition.holds(facet(call, key)) for key, condition in where.items())


def as_stated(where: Where) -> JsonObject:
    return {key: each.model_dump(by_alias=True, exclude_none=True) for key, each in where.items()}
