"""A daemon's hold on its gates. Whoever holds a gate runs it under their own config."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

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
