"""An answer as the cache keeps it. Its figures are the original call's, also on a cache hit."""

from dataclasses import dataclass
from typing import Self

from spangate_core.calls import JsonObject, Message, Usage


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
    #: The model that the server says answered; and a hash of that and the server's address.
    version: str | None
    answered_by: str | None
    #: How the request was adapted to the model.
    changes: list[str]

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        nested: JsonObject = {"usage": Usage(**data["usage"])}
        return cls(**data | nested)

    @property
    def tokens_a_second(self) -> float | None:
        """From the first token on. Reasoning is mostly over by then, and is left out."""
        tokens = (self.usage.output_tokens or 0) - (self.usage.reasoning_tokens or 0)
        if self.first_token is None or tokens < 2 or self.seconds <= self.first_token:
            return None
        return (tokens - 1) / (self.seconds - self.first_token)
