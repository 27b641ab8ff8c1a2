"""What the last paid plan found for each use. It holds no content. Write only in ``Lane.GATES``."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from spangate_core.records.calls import JsonObject
from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import plans


def since(connection: Connection, moment: float) -> dict[str, JsonObject]:
    query = select(plans.c.name, plans.c.found).where(plans.c.at >= moment)
    return {row.name: row.found for row in connection.execute(query)}


def save(
    connection: Connection, found: Mapping[str, JsonObject], now: float, kept_from: float
) -> None:
    connection.execute(delete(plans).where(plans.c.at < kept_from))
    if rows := [{"name": name, "at": now, "found": each} for name, each in found.items()]:
        upsert(connection, plans, rows, lambda new: {"at": new.at, "found": new.found})
