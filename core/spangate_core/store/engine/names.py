"""Names that come from telemetry become metric labels, so their number is bounded."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from spangate_core.config.values import MAX_NAME_LENGTH
from spangate_core.records.digest import digest
from spangate_core.store.engine import turns
from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import names

OTHER = "(other)"


def tidy(name: str) -> str:
    """Return a short, printable name that still differs from every other."""
    if len(name) <= MAX_NAME_LENGTH and name.isprintable():
        return name
    start = "".join(c if c.isprintable() else "?" for c in name[: MAX_NAME_LENGTH - 13])
    return f"{start}~{digest(name)[:12]}"


def admit(
    connection: Connection, kind: str, wanted: Iterable[str], limit: int, always: Collection[str]
) -> dict[str, str]:
    """Map each name to itself, or to ``OTHER`` once ``limit`` names of its kind are in use."""
    known = set(connection.scalars(select(names.c.name).where(names.c.kind == kind)))
    distinct = dict.fromkeys(wanted)
    new = [name for name in distinct if name not in known and name not in always]
    new = new[: max(limit - len(known), 0)]
    if new:
        turns.require_alone(connection)
        upsert(connection, names, [{"kind": kind, "name": name} for name in new])
    admitted = {*known, *new, *always}
    return {name: name if name in admitted else OTHER for name in distinct}


def is_known(connection: Connection, kind: str, name: str) -> bool:
    query = select(names.c.name).where(names.c.kind == kind, names.c.name == name)
    return connection.scalar(query) is not None


def note(connection: Connection, kind: str, name: str) -> None:
    upsert(connection, names, [{"kind": kind, "name": name}])
