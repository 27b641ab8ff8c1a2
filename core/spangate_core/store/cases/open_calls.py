"""How often the conversations outside the seal sent each request.

Those conversations are a fair sample of all, so these counts weigh cases as traffic does.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from spangate_core.records.calls import Reason
from spangate_core.records.cases import Case, Partition
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases, labels
from spangate_core.store.cases.cases import Entry, LabelledCase
from spangate_core.store.cases.uses import Scope

OPEN_PARTITIONS = Partition.TRAIN, Partition.VALIDATION
#: A request that this many open conversations sent is no secret, wherever its case is.
_COMMON_FROM = 5


@dataclass(frozen=True, slots=True)
class OpenCalls:
    #: The calls of each case that may be judged, and the first tool that its answer calls.
    by_case: dict[str, int]
    tools: dict[str, str]
    #: The cases of other partitions that are common here. Read them only through ``borrow``.
    borrowed: frozenset[str]
    #: All calls that a model answered, whether they can be replayed or not.
    total: int


def count(connection: Connection, scope: Scope, partitions: Collection[Partition]) -> OpenCalls:
    assert Partition.DECISION not in partitions, "only a gate reads the decision partition"
    call, case = schema.calls.c, schema.cases.c
    answered = func.coalesce(call.reason, "").not_in([Reason.NOT_CHAT, Reason.CALL_FAILED])
    senders = func.count(call.conversation.distinct())
    sent = (
        select(call.case_id, func.count().label("calls"), senders.label("senders"))
        .where(scope.of_calls, call.partition.in_(partitions), answered)
        .group_by(call.case_id)
        .subquery()
    )
    query = select(sent, case.partition, case.judging, case.tool)
    rows = connection.execute(
        query.outerjoin_from(sent, schema.cases, case.id == sent.c.case_id)
    ).all()
    usable = [row for row in rows if row.judging]
    common = (row for row in usable if row.senders >= _COMMON_FROM)
    return OpenCalls(
        by_case={row.case_id: row.calls for row in usable},
        tools={row.case_id: row.tool for row in usable},
        borrowed=frozenset(row.case_id for row in common if row.partition not in partitions),
        total=sum(row.calls for row in rows),
    )


def borrow(connection: Connection, ids: Iterable[str]) -> list[LabelledCase]:
    """Return cases as their open calls alone make them: with no sealed call, answer or label."""
    stored, call = cases.entries(connection, ids), schema.calls.c
    labelled, found = labels.of_cases(connection, stored, OPEN_PARTITIONS), []
    for case, entry in stored.items():
        query = select(call.id).where(call.case_id == case, call.partition.in_(OPEN_PARTITIONS))
        first = connection.scalars(query.order_by(call.stated.desc(), call.id).limit(1))
        for filed in calls.at(connection, first) if entry.permissions.judging else ():
            own = replace(Entry.of(filed), permissions=entry.permissions)
            found.append(cases.standing_of(own, labelled.get(case, [])))
    return found


def load(connection: Connection, ids: Collection[str], borrowed: frozenset[str]) -> dict[str, Case]:
    """Leave out a case that new sorting rules have merged into a sealed one since it was listed."""
    entries = cases.entries(connection, set(ids) - borrowed).values()
    found = cases.standings(
        connection, [e for e in entries if e.partition is not Partition.DECISION]
    )
    if wanted := borrowed.intersection(ids):
        found += borrow(connection, wanted)
    return cases.labelled_content(connection, found)
