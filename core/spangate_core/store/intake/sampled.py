"""Calls that sampling has just removed. One that is sent again is stored, but counted once."""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import Connection, Select, delete, select

from spangate_core.records.digest import digest
from spangate_core.store.engine.sql import Insert, among
from spangate_core.store.schema import sampled

_NOTE = Insert(sampled, lambda new: {"until": new.until})


class _HasIds(Protocol):
    @property
    def trace_id(self) -> str: ...
    @property
    def span_id(self) -> str: ...


def note(connection: Connection, removed: Sequence[_HasIds], until: int) -> None:
    _NOTE(connection, [{"call": _key(call), "until": until} for call in removed])


def are_known(connection: Connection, calls: Sequence[_HasIds]) -> list[bool]:
    if connection.scalar(select(sampled.c.call).limit(1)) is None:
        return [False] * len(calls)
    keys = list(map(_key, calls))
    query = select(sampled.c.call).where(among(connection, sampled.c.call, keys))
    known = set(connection.scalars(query))
    return [key in known for key in keys]


def expired(now: float) -> Select[str]:
    return select(sampled.c.call).where(sampled.c.until <= int(now)).order_by(sampled.c.until)


def remove(connection: Connection, keys: Sequence[str]) -> None:
    connection.execute(delete(sampled).where(among(connection, sampled.c.call, keys)))


def _key(call: _HasIds) -> str:
    return digest(call.trace_id, call.span_id)[:16]
