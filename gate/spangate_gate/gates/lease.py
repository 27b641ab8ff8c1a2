"""A daemon's hold on its gates. Whoever holds a gate runs it under their own config."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from spangate_core.clock import Clock
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.gates import leases

P = ParamSpec("P")
T = TypeVar("T")

LEASE_SECONDS, RENEW_SECONDS = 15, 3


@dataclass(frozen=True, slots=True)
class Lease:
    store: Database
    gate: str
    #: ``None`` for one look, which needs no lease.
    fence: int | None

    async def commit(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Write, or raise ``LeaseLost`` if another daemon has taken the gate since."""

        def fenced(connection: Connection) -> T:
            if self.fence is not None:
                leases.require(connection, self.gate, self.fence)
            return work(connection, *args, **kwargs)

        return await self.store.commit(Lane.GATES, fenced)


class Renewals:
    """Tells a dead holder by its silence. Its expiry is no guide if its clock was far ahead."""

    def __init__(self, elapsed: Clock = time.monotonic) -> None:
        self._elapsed = elapsed
        #: Each gate's expiry, and when that was first seen.
        self._seen: dict[str, tuple[float, float]] = {}

    def lapsed(self, expiries: Mapping[str, float]) -> set[str]:
        """Return the gates whose lease has stood unrenewed for as long as one lasts."""
        now = self._elapsed()
        for gate, expiry in expiries.items():
            if gate not in self._seen or self._seen[gate][0] != expiry:
                self._seen[gate] = expiry, now
        return {gate for gate, (_, since) in self._seen.items() if now - since >= LEASE_SECONDS}
