"""What a provider's API must offer, and the two ways in which a call can come out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

import httpx

from spangate_core.config import Model, Provider
from spangate_core.records.calls import JsonObject, Message, Request, Usage
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import Media


@dataclass(frozen=True, slots=True)
class Prepared:
    url: str
    body: JsonObject
    #: The most output tokens that the body allows, and the field that says so.
    output_limit: int
    limit_field: str
    #: Where it is sent, for an API that streams at another address.
    stream_url: str | None = None
    #: The body's fields that cannot change the answer, and so are no part of its key in the cache.
    unkeyed: tuple[str, ...] = ("stream", "stream_options")
    media: tuple[Media, ...] = ()
    #: Media that the API cannot carry, so that it must not be sent. Never quotes it.
    no_place_for: str | None = None
    #: A server that counts fewer input tokens has not read all of it.
    least_input: int = 0
    #: How the recorded request was adapted to this model. Never quotes it.
    changes: tuple[str, ...] = ()
    #: Input tokens that the provider may add and bill, beyond those of a chat template.
    hidden_input_tokens: int = 0
    #: The recorded names of the tools that are sent under another.
    tool_names: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    #: The role and text of what the system and the user say in it.
    prompt: tuple[tuple[str, str], ...] = ()

    @property
    def asked(self) -> JsonObject:
        return {k: v for k, v in self.body.items() if k not in self.unkeyed}


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    usage: Usage
    #: Why the message cannot be graded, such as ``truncated``.
    failure: str | None = None
    #: The model that the server says answered.
    model: str | None = None
    #: What the provider says that it charged, in nano-dollars.
    cost: int | None = None
    #: Seconds from sending to the first token of a streamed reply.
    first_token: float | None = None
    #: Whether the stream was cut because it ran past the output limit.
    overran: bool = False
    #: The bytes of all that it wrote until then, reasoning included.
    overran_bytes: int = 0
    #: Seconds from the first token to the last, of those that the usage does not call reasoning.
    writing: float | None = None
    #: The id that the server gave it, which a gateway's trace of the call may have too.
    id: str | None = field(default=None, compare=False)


class Blame(Enum):
    #: Any request to any of its models would have failed: a bad key, no credit, no connection.
    PROVIDER = auto()
    #: Any request to this model would have failed: an unknown id or parameter, a rate limit.
    MODEL = auto()
    #: The model's or this request's, such as a 403. A trivial prompt tells which, at no risk.
    MODEL_OR_CASE = auto()
    #: This request will always fail on this model.
    CASE = auto()
    #: Never this request's, though the next one may well work: a 503.
    PASSING = auto()
    UNCLEAR = auto()


@dataclass(frozen=True, slots=True)
class Fault:
    blame: Blame
    #: Never the provider's own message, which can quote the prompt or the key.
    cause: str
    #: Whether the provider may have charged for it.
    billable: bool
    #: The seconds to wait before trying again: always for a rate limit, else as the server asks.
    retry_after: float | None = None


class NoCredential(Exception):
    """Its message is ours, and never a library's, which can quote a secret."""


class Credential(Protocol):
    def require(self) -> None:
        """Raise ``Held`` if it is known, without asking anyone, that nothing can be signed."""

    async def sign(self, request: httpx.Request) -> None:
        """Add the proof to a request that is otherwise whole, or raise ``NoCredential``."""


class Api(Protocol):
    @property
    def key_header(self) -> str | None:
        """The header that takes a key, if it is not sent as a bearer token."""

    def prepare(self, request: Request, model: Model, provider: Provider) -> Prepared: ...

    def read_body(self, body: JsonObject, draft: ReplyDraft) -> None:
        """Take in a reply that came whole. Its shape cannot be trusted."""

    def read_event(self, event: JsonObject, draft: ReplyDraft) -> None:
        """Take in one event of a stream. Its shape cannot be trusted."""
