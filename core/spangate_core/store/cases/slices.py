"""How much of the traffic lies in a slice. Only the answer leaves this file."""

from sqlalchemy import Connection

from spangate_core.config.slices import Where, is_in
from spangate_core.records.calls import Call
from spangate_core.store.cases import calls
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.sharing import shared

_RECENT_CALLS = 300


def share_of_traffic(
    connection: Connection, task: Scope | str, where: Where, *, whole: bool = False
) -> float:
    """With ``whole``, it is a share of the calls that can be replayed."""
    if not where:
        return 1
    recent = [call for call in _recent(connection, task) if not (whole and call.reason)]
    return sum(is_in(call, where) for call in recent) / (len(recent) or 1)


@shared
def _recent(connection: Connection, task: Scope | str) -> list[Call]:
    start = calls.before_last(connection, task, _RECENT_CALLS)
    return [each.filed.call for each in calls.page(connection, task, start, _RECENT_CALLS)]
