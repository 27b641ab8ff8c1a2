"""What the forwarder needs of a queue, and the rule by which a request enters one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from spangate_core.config import Config

#: A row's id, its signal, and its request as compressed protobuf.
Queued = tuple[int, str, bytes]
BATCH_ROWS, BATCH_BYTES = 32, 2**20


@dataclass(frozen=True, slots=True)
class Admission:
    queued: list[str]
    #: The best-effort destinations that had no room.
    dropped: list[str]


class Outbox(Protocol):
    async def push(self, config: Config, signal: str, *parts: bytes) -> Admission | None:
        """Make a request's parts durable for all who want it; ``None`` if there is no room."""

    async def take(self, destination: str, seconds: float) -> list[Queued]:
        """Return the oldest requests. No other process is given them for ``seconds``."""

    async def finish(self, destination: str, done: Sequence[int], undone: Sequence[int]) -> None:
        """Remove the requests that are ``done``, and give the others back."""

    async def put_last(self, id: int) -> None:
        """Move a request that was given back behind all that wait."""

    async def sizes(self) -> dict[str, int]:
        """Return the bytes that wait for each destination."""


def share_of(config: Config) -> int:
    """Equal shares, so that a dead destination cannot take another's room."""
    return config.limits.spool_size // (len(config.forward) or 1)


def admit(config: Config, sizes: Mapping[str, int], signal: str, size: int) -> Admission | None:
    admission = Admission([], [])
    for destination in config.forward:
        if signal in destination.signals:
            held = sizes.get(destination.label, 0)
            if not held or held + size <= share_of(config):
                admission.queued.append(destination.label)
            elif destination.best_effort:
                admission.dropped.append(destination.label)
            else:
                return None
    return admission
