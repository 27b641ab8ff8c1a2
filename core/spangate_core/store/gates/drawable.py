"""A task's recent calls as a gate's rule may see them. No content leaves this file."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from sqlalchemy import Connection, and_, bindparam, exists, false, func, or_, select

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
_NO_FACETS: JsonObject = {}


@dataclass(slots=True)
class TrafficCall:
    """Gates share these, so change only a copy."""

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
    most: int,
) -> list[TrafficCall]:
    """Return the answered chat calls curated from ``since``, in order and of all partitions.

    Of more than ``most``, return a random sample of whole conversations that is just over it.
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
        .where(call.id.in_(bindparam("ids", expanding=True)))
        .order_by(call.id)
    )
    parts = chunks(sorted(_sample(connection, scope, since, most)))
    # Much of the memory would go to copies of the same names.
    same = functools.cache(str)
    found, judged, opened = [], set(), dict[str, float]()
    for row in chain.from_iterable(connection.execute(query, {"ids": ids}).all() for ids in parts):
        found.append(
            _described(row, describe(bodies.call_of(row)) if describe else _NO_FACETS, same)
        )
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


def _described(row: Any, facets: JsonObject, same: Callable[[str], str]) -> TrafficCall:
    model, conversation = same(row.model), same(row.conversation)
    case: Drawable | str = row.reason or NOT_PERMITTED
    if row.judging:
        served_by = row.served_by if row.served_by == NO_MODEL or not model else model
        given = Provenance(row.provenance), served_by, row.prose
        case = Drawable(row.case_id, conversation, *given, tool=same(row.tool))
    return TrafficCall(
        row.id,
        (row.trace_id, row.span_id),
        conversation,
        row.use and same(row.use),
        same(row.revision),
        row.curated_at,
        (model, row.answered_by and same(row.answered_by)),
        case,
        row.partition == row.side == Partition.DECISION,
        row.idle_at,
        None,
        facets,
    )


def _sample(connection: Connection, scope: Scope, since: float, most: int) -> set[int]:
    """Return the ids of the sample's calls, at a cost that hardly grows with the store.

    A lot is a hash of the conversation, so those with the lowest are a random sample. They can be
    found from the scope's calls, at a step for each, or from the task's lots, at ``most`` steps for
    the scope's share of the task. The database cannot know which is shorter, so the other way's
    columns are put in expressions, for which it has no index.
    """
    call, talk = calls.c, conversations.c
    held = tallies.by_first_label(connection, Tally.CALLS).get(scope.task, 0)
    even = max(math.isqrt(most * held), most) + 1
    own = [scope.of_calls, call.id >= _first_since(connection, since, even)]
    listed = select(call.id).where(*own).limit(even).subquery()
    count = connection.execute(select(func.count()).select_from(listed)).scalar_one()
    if count < even:
        lot, name, ours = talk.lot + 0, call.conversation + "", own
    else:
        lot, name, ours = talk.lot, call.conversation, [call.task + "" == scope.task]
        ours += [] if scope.keys is None else [(call.use + "").in_(sorted(scope.keys))]
    query = (
        select(call.id, lot)
        .join_from(calls, conversations, and_(talk.task == scope.task, talk.id == name))
        .where(
            *ours,
            call.curated_at + 0 >= since,
            or_(call.reason.is_(None), call.reason.not_in([Reason.NOT_CHAT, Reason.CALL_FAILED])),
            lot > SPARED,  # That is kept, but is no part of the fair sample.
        )
    )
    lowest = connection.execute(query.order_by(lot).limit(most + 1)).all()
    if len(lowest) <= most:
        return {position for position, _ in lowest}
    # The last conversation is taken whole. To leave it out would favour the short ones.
    rest = query.where(lot == lowest[-1][1])
    return {position for position, _ in chain(lowest, connection.execute(rest))}


def _first_since(connection: Connection, since: float, most: int) -> int:
    """Return the lowest id of the calls curated from ``since``, or 0 if they are too many."""
    newer = select(calls.c.id).where(calls.c.curated_at >= since).limit(most).subquery()
    count, first = connection.execute(select(func.count(), func.min(newer.c.id))).one()
    if not count:
        return 1 + (connection.scalar(select(func.max(calls.c.id))) or 0)
    return int(first) if count < most else 0
