"""What a transport must offer, and how one attempt to send can come out."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from google.protobuf.message import DecodeError

from spangate_collector.otlp.ingest import OTHER_KEY
from spangate_collector.otlp.signals import Signal


class SendOutcome(Enum):
    SENT = auto()
    #: The destination is down or busy, or refuses our credentials. No request is to blame.
    LATER = auto()
    #: An internal error. OTLP says to drop the request, but a proxy's 500 often passes.
    DOUBTFUL = auto()
    #: No such service or path: the destination lacks this signal, or the address is wrong.
    UNSERVED = auto()
    REFUSED = auto()


@dataclass(frozen=True, slots=True)
class SendResult:
    outcome: SendOutcome
    #: A status, never the destination's message, which may quote the request.
    cause: str = ""
    #: Seconds, where the destination asked for a wait.
    retry_after: float | None = None
    #: Items that the destination left out of a request that it took.
    rejected: int = 0
    other_key: bool = False
    too_large: bool = False
    #: The message of a partial success. It is never logged.
    answer: str = field(default="", repr=False)


class Sender(Protocol):
    async def send(self, signal: Signal, request: bytes) -> SendResult: ...

    async def close(self) -> None: ...


def accepted(signal: Signal, response: bytes) -> SendResult:
    try:
        partial = signal.response.FromString(response).partial_success
    except DecodeError:
        return SendResult(SendOutcome.SENT)
    rejected = max(getattr(partial, signal.rejected), 0)
    said = partial.error_message
    return SendResult(SendOutcome.SENT, rejected=rejected, other_key=OTHER_KEY in said, answer=said)
