"""How much of the traffic lies in a slice. Only the answer leaves this file."""

from sqlalchemy import Connection

from spangate_core.config.slices import Where, is_in
from spangate_core.store.cases import calls

_RECENT_CALLS = 300


def share_of_traffic(connection: Connection, task: str, where: Where) -> float:
    if not where:
        return 1
    start = calls.before_last(connection, task, _RECENT_CALLS)
    recent = calls.page(connection, task, start, _RECENT_CALLS)
    return sum(is_in(each.filed.call, where) for each in recent) / (len(recent) or 1)
