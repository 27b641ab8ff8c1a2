"""An answer as the cache keeps it. Its figures are the original call's, also on a cache hit."""

from dataclasses import dataclass, replace
from typing import Self

from spangate_core.records.answers import final_answer
from spangate_core.records.calls import JsonObject, Message, Usage

_REASONING_REMOVED = "reasoning removed from the answer"


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    fingerprint: str
    #: Redacted, like all stored text.
    message: Message
    failure: str | None
    usage: Usage
    #: In nano-dollars.
    cost: int | None
    seconds: float
    #: Seconds to the first token, where the reply was streamed.
    first_token: float | None
    #: Seconds over which the tokens came, where they came one after another.
    writing: float | None = None
    #: The model that the server says answered; and a hash of that and the server's address.
    version: str | None
    answered_by: str | None
    #: How the request was adapted to the model.
    changes: list[str]

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        nested: JsonObject = {"usage": Usage(**data["usage"])}
        return cls(**data | nested).without_reasoning()

    def without_reasoning(self) -> Self:
        """Some servers leave it in the text, where it is no part of the answer."""
        if (message := final_answer(self.message)) is self.message:
            return self
        return replace(self, message=message, changes=[*self.changes, _REASONING_REMOVED])

    @property
    def tokens_a_second(self) -> float | None:
        tokens = (self.usage.output_tokens or 0) - (self.usage.reasoning_tokens or 0)
        return (tokens - 1) / self.writing if self.writing and tokens > 1 else None
