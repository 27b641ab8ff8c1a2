"""Which revision of an application has a task's traffic."""

from collections import Counter

from sqlalchemy import Connection, func, select

from spangate_core.clock import HOUR
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.sharing import shared
from spangate_core.store.schema import calls

_CALLS, _CONVERSATIONS, _FEWEST_CONVERSATIONS = 1000, 50, 10
# Well over half, or an even split between two revisions would start a new test at every run.
_SHARE, _LOST_SHARE = 0.8, 0.1


def leading(connection: Connection, scope: Scope, now: float) -> str | None:
    """Return the revision of nearly all the newest conversations, if there is one.

    Calls that name no revision have the empty one.
    """
    shares = _shares(connection, scope, now)
    return next((revision for revision, share in shares.items() if share >= _SHARE), None)


def has_lost(connection: Connection, scope: Scope, revision: str, now: float) -> bool:
    """Whether next to none of the newest conversations are its own, whoever has them."""
    shares = _shares(connection, scope, now)
    return bool(shares) and shares.get(revision, 0) < _LOST_SHARE


@shared
def _shares(connection: Connection, scope: Scope, now: float) -> dict[str, float]:
    query = (
        select(calls.c.conversation, calls.c.revision)
        .where(scope.of_calls, calls.c.started_at <= now + HOUR)
        .order_by(calls.c.started_at.desc(), calls.c.id.desc())
        .limit(_CALLS)
    )
    # Nearly always they are of one revision, which the database can tell by itself.
    call = query.subquery().c
    revision, last, count, conversations = connection.execute(
        select(
            func.min(call.revision),
            func.max(call.revision),
            func.count(),
            func.count(call.conversation.distinct()),
        )
    ).one()
    if not count or (count == _CALLS and conversations < _FEWEST_CONVERSATIONS):
        return {}
    if revision == last:
        return {revision: 1}
    newest: dict[str, str] = {}
    with connection.execute(query) as rows:
        for conversation, own in rows:
            newest.setdefault(conversation, own)
            if len(newest) == _CONVERSATIONS:
                break
    return {own: count / len(newest) for own, count in Counter(newest.values()).items()}
