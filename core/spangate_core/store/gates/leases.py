"""Which daemon runs each gate. Write to them only in ``Lane.GATES``.

A lease expires by the daemons' clocks, which may disagree. Its fence does not depend on them: it
rises with each new holder, and a write under an older fence is refused.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import leases


class LeaseLost(Exception):
    """Another daemon runs the gate now."""


class Holding(NamedTuple):
    gate: str
    holder: str
    fence: int
    expires_at: float


def acquire(
    connection: Connection,
    gates: Iterable[str],
    holder: str,
    *,
    until: float,
    is_free: Callable[[Holding], bool],
    stored: Mapping[str, Holding],
) -> dict[str, int]:
    """Renew the holder's leases, take those that are free, and return the fences of both.

    ``stored`` is what ``holdings`` has returned in this transaction.
    """
    fences, taken = {}, []
    for gate in gates:
        held = stored.get(gate)
        if held and held.holder == holder:
            fences[gate] = held.fence
        elif held is None or is_free(held):
            fences[gate] = held.fence + 1 if held else 1
            taken.append(Holding(gate, holder, fences[gate], until)._asdict())
    if len(fences) > len(taken):
        connection.execute(update(leases).where(leases.c.holder == holder).values(expires_at=until))
    upsert(connection, leases, taken, lambda new: {key: new[key] for key in Holding._fields[1:]})
    return fences


def holdings(connection: Connection) -> dict[str, Holding]:
    rows = connection.execute(select(*leases.c[Holding._fields])).all()
    return {held.gate: held for held in map(Holding._make, rows)}


def expiries(connection: Connection) -> dict[str, float]:
    return {gate: held.expires_at for gate, held in holdings(connection).items()}


def require(connection: Connection, gate: str, fence: int) -> None:
    if connection.scalar(select(leases.c.fence).where(leases.c.gate == gate)) != fence:
        raise LeaseLost


def release(connection: Connection, holder: str) -> None:
    connection.execute(update(leases).where(leases.c.holder == holder).values(expires_at=0))
