"""Which revision of an application has a task's traffic."""

from collections import Counter

from sqlalchemy import Connection, select

from spangate_core.clock import HOUR
from spangate_core.store.cases.uses import Scope
from spangate_core.store.schema import calls

_CALLS, _CONVERSATIONS, _FEWEST_CONVERSATIONS = 1000, 50, 10
# Well over half, or an even split between two revisions would start a new test at every run.
_SHARE = 0.8


def leading(connection: Connection, scope: Scope, now: float) -> str | None:
    """Return the revision of nearly all the newest conversations, if there is one.

    Calls that name no revision have the empty one.
    """
    query = (
        select(calls.c.conversation, calls.c.revision)
        .where(scope.of_calls, calls.c.started_at <= now + HOUR)
        .order_by(calls.c.started_at.desc(), calls.c.id.desc())
        .limit(_CALLS)
    )
    newest: dict[str, str] = {}
    rows = connection.execute(query).all()
    for conversation, revision in rows:
        if len(newest) < _CONVERSATIONS:
            newest.setdefault(conversation, revision)
    if not newest or (len(rows) == _CALLS and len(newest) < _FEWEST_CONVERSATIONS):
        return None
    [(revision, count)] = Counter(newest.values()).most_common(1)
    return revision if count >= _SHARE * len(newest) else None
