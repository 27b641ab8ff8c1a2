"""A bounded, repeatable sample of a task's unsealed cases."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from spangate_core.records.cases import Case, Partition
from spangate_core.store import schema
from spangate_core.store.cases import cases
from spangate_core.store.cases.uses import Scope


def unsealed(
    connection: Connection,
    task: Scope | str,
    partitions: Collection[Partition],
    limit: int,
    only_tools: Collection[str] | None = None,
) -> list[Case]:
    """Return cases that may be judged, and whose answer has not been withdrawn.

    With ``only_tools``, leave out those whose recorded answer calls any other tool.
    """
    assert Partition.DECISION not in partitions, "only a gate reads sealed cases"
    column = schema.cases.c
    # An id is a hash, so the first ids are a fair sample.
    query = (
        select(schema.cases)
        .where(Scope.of(task).of_cases, column.partition.in_(partitions), column.judging)
        .order_by(column.id)
        .limit(limit)
    )
    if only_tools is not None:
        query = query.where(column.tool.in_(["", *only_tools]))
    standings = cases.standings(connection, [*map(cases.entry_of, connection.execute(query))])
    loaded = cases.load(connection, [each.entry.id for each in standings if not each.withdrawn])
    return [loaded[each] for each in sorted(loaded)]
