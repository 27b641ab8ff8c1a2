"""A task's recent calls as a gate's rule may see them. No content leaves this file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, and_, exists, false, func, or_, select

from spangate_core.records.calls import Call, JsonObject, Reason
from spangate_core.records.cases import NO_MODEL, Partition, Provenance
from spangate_core.store.cases import bodies
from spangate_core.store.cases.calls import ROWS, Filed, from_row
from spangate_core.store.cases.cases import entries, standings
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import tallies
from spangate_core.store.engine.sql import chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates.pairs import Drawable
from spangate_core.store.schema import SPARED, calls, cases, conversations, labels

NOT_PERMITTED = "not_permitted"
#: Beyond this, whole conversations are sampled, so that a run's work is bounded.
_MOST_CALLS = 60_000


@dataclass(slots=True)
class TrafficCall:
    position: int
    span: tuple[str, str]
    conversation: str
    use: str | None
    revision: str
    curated_at: float
    #: The families of the model that was asked for, and of the one that answered.
    models: tuple[str, str | None]
    #: Its case as this call has it; or why it has none that may be replayed.
    case: Drawable | str
    sealed: bool
    idle_at: float
    #: When a person first saw any of its conversation.
    opened_at: float | None
    facets: JsonObject


def recent_calls(
    connection: Connection,
    scope: Scope,
    since: float,
    describe: Callable[[Call], JsonObject] | None,
) -> list[TrafficCall]:
    """Return the answered chat calls curated from ``since``, in order and of all partitions.

    With ``describe`` their bodies are read, and each call's facets are what it gives.
    """
    call, case, talk = calls.c, cases.c, conversations.c
    labelled = exists().where(labels.c.trace_id == call.trace_id, labels.c.span_id == call.span_id)
    query = (
        select(
            *call["id", "trace_id", "span_id", "conversation", "use", "revision", "curated_at"],
            *call["model", "answered_by", "case_id", "reason", "partition", "opened_at"],
            *case["provenance", "prose", "tool", "judging", "served_by"],
            case.conversation.label("owner"),
            case.opened_at.label("case_opened_at"),
            talk.partition.label("side"),
            talk.opened_at.label("talk_opened_at"),
            talk.idle_at,
            (labelled if connection.scalar(select(labels.c.trace_id).limit(1)) else false()).label(
                "labelled"
            ),
            *([call.body, bodies.PREAMBLE] if describe else []),
        )
        .join_from(calls, conversations, and_(talk.task == call.task, talk.id == call.conversation))
        .outerjoin(cases, case.id == call.case_id)
        .where(
            scope.of_calls,
            call.curated_at >= since,
            or_(call.reason.is_(None), call.reason.not_in([Reason.NOT_CHAT, Reason.CALL_FAILED])),
            talk.lot != SPARED,  # It is kept, but is no part of the fair sample.
        )
        .order_by(call.id)
    )
    if (highest := _highest_lot(connection, scope, since)) is not None:
        query = query.where(talk.lot <= highest)

    found, judged, opened = [], set(), dict[str, float]()
    for row in connection.execute(query.execution_options(yield_per=500)):
        found.append(_described(row, describe(bodies.call_of(row)) if describe else {}))
        if row.labelled and row.case_id:
            judged.add(row.case_id)
        # One turn shows the others. A repeated request is shown with its first conversation only.
        own = row.case_opened_at if row.owner == row.conversation else None
        for moment in row.opened_at, row.talk_opened_at, own:
            if moment is not None:
                opened[row.conversation] = min(moment, opened.get(row.conversation, moment))

    # Most have no label, and need no more than those columns.
    whole = list(entries(connection, judged).values())
    by_label = {each.entry.id: Drawable.of(each) for each in standings(connection, whole)}
    for each in found:
        each.opened_at = opened.get(each.conversation)
        if isinstance(each.case, Drawable) and (standing := by_label.get(each.case.case)):
            served_by = standing.served_by if standing.confirmed else each.case.served_by
            each.case = replace(standing, conversation=each.conversation, served_by=served_by)
    return found


def load(connection: Connection, positions: Iterable[int]) -> dict[int, Filed]:
    """Read content, sealed or not. The caller has a stored declaration."""
    return {
        row.id: from_row(row)
        for chunk in chunks(positions)
        for row in connection.execute(ROWS.where(calls.c.id.in_(chunk)))
    }


def _described(row: Any, facets: JsonObject) -> TrafficCall:
    case: Drawable | str = row.reason or NOT_PERMITTED
    if row.judging:
        served_by = row.served_by if row.served_by == NO_MODEL or not row.model else row.model
        given = Provenance(row.provenance), served_by, row.prose
        case = Drawable(row.case_id, row.conversation, *given, tool=row.tool)
    return TrafficCall(
        row.id,
        (row.trace_id, row.span_id),
        row.conversation,
        row.use,
        row.revision,
        row.curated_at,
        (row.model, row.answered_by),
        case,
        row.partition == row.side == Partition.DECISION,
        row.idle_at,
        None,
        facets,
    )


def _highest_lot(connection: Connection, scope: Scope, since: float) -> float | None:
    task = scope.task
    if tallies.by_first_label(connection, Tally.CALLS).get(task, 0) <= _MOST_CALLS:
        return None
    recent = select(func.count()).where(scope.of_calls, calls.c.curated_at >= since)
    if (count := connection.execute(recent).scalar_one()) <= _MOST_CALLS:
        return None
    highest = select(func.max(conversations.c.lot)).where(conversations.c.task == task)
    return int(connection.execute(highest).scalar_one() or 0) * _MOST_CALLS // count
