"""Which cases, and how much of the traffic, lie in a slice. Only the answer leaves this file."""

from collections.abc import Iterable

from sqlalchemy import Connection

from spangate_core.config.slices import Where, is_in
from spangate_core.store.cases import calls, cases
from spangate_core.store.engine.sql import chunks

_RECENT_CALLS = 300


def cases_in(connection: Connection, ids: Iterable[str], where: Where) -> set[str]:
    loaded = (case for chunk in chunks(ids) for case in cases.load(connection, chunk).values())
    return {case.id for case in loaded if is_in(case.call, where)}


def share_of_traffic(connection: Connection, task: str, where: Where) -> float:
    if not where:
        return 1
    start = calls.before_last(connection, task, _RECENT_CALLS)
    recent = calls.page(connection, task, start, _RECENT_CALLS)
    return sum(is_in(each.filed.call, where) for each in recent) / (len(recent) or 1)
