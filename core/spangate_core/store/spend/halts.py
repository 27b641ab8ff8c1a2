"""Endpoints that billed more than was reserved, and are not called until a person says so."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, select

from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import halts

_IN_FORCE = select(halts).order_by(halts.c.at)


@dataclass(frozen=True, slots=True, kw_only=True)
class Halt:
    #: A digest of the address, the model id and the field that carries the output limit.
    endpoint: str
    #: The name that it had in the config.
    model: str
    at: float
    reason: str


def add(connection: Connection, halt: Halt) -> None:
    upsert(connection, halts, [asdict(halt)])


def in_force(connection: Connection) -> list[Halt]:
    return [Halt(**row) for row in connection.execute(_IN_FORCE).mappings()]


def lift(connection: Connection, model: str) -> int:
    return connection.execute(delete(halts).where(halts.c.model == model)).rowcount
