"""Which daemon runs each gate. Write to them only in ``Lane.GATES``.

A lease expires by the daemons' clocks, which may disagree. Its fence does not depend on them: it
rises with each new holder, and a write under an older fence is refused.
"""

from collections.abc import Callable

from sqlalchemy import Connection, select, update

from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import leases


class LeaseLost(Exception):
    """Another daemon runs the gate now."""


def acquire(
    connection: Connection,
    gate: str,
    holder: str,
    *,
    now: float,
    until: float,
    is_gone: Callable[[str], bool],
) -> int | None:
    """Take or renew a lease and return its fence, or ``None`` while another daemon holds it."""
    stored = connection.execute(select(leases).where(leases.c.gate == gate)).first()
    if stored is None:
        fence = 1
    elif stored.holder == holder:
        fence = stored.fence
    elif stored.expires_at <= now or is_gone(stored.holder):
        fence = stored.fence + 1
    else:
        return None
    terms = {"holder": holder, "fence": fence, "expires_at": until}
    upsert(connection, leases, [{"gate": gate} | terms], lambda _new: terms)
    return fence


def expiries(connection: Connection) -> dict[str, float]:
    return {row.gate: row.expires_at for row in connection.execute(select(leases))}


def require(connection: Connection, gate: str, fence: int) -> None:
    if connection.scalar(select(leases.c.fence).where(leases.c.gate == gate)) != fence:
        raise LeaseLost


def release(connection: Connection, holder: str) -> None:
    connection.execute(update(leases).where(leases.c.holder == holder).values(expires_at=0))
