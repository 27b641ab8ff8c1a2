"""A daemon's hold on its gates. Whoever holds a gate runs it under their own config."""

import os
import socket
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from spangate_core.store import Connection, Database, Lane, leases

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


def new_holder() -> str:
    return f"{socket.gethostname()} {os.getpid()} {uuid.uuid4().hex}"


def is_gone(holder: str) -> bool:
    """Whether a holder was a process of this machine that has died, so that none need wait."""
    host, process, _ = holder.rsplit(" ", 2)
    if host == socket.gethostname():
        try:
            os.kill(int(process), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
