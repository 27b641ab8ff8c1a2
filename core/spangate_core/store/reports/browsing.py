"""Bounded reads for someone who pages through a store. None returns a sealed case."""

from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from spangate_core.clock import HOUR, day_of
from spangate_core.records.cases import Partition
from spangate_core.store import schema
from spangate_core.store.cases import billing, cases
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import tallies
from spangate_core.store.engine.audit import Opening, about
from spangate_core.store.engine.sql import chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates.epochs import Declared

#: Calibration cases are left out too, or a labeller could look up which model answered.
OPEN = Partition.TRAIN, Partition.VALIDATION


def count_open(connection: Connection, task: str) -> int:
    counted = tallies.read_all(connection)[Tally.CASES]
    return sum(counted.get((task, partition), 0) for partition in OPEN)


def open_cases(connection: Connection, scope: Scope, after: str, limit: int) -> list[cases.Entry]:
    """Return train and validation cases by id."""
    task = scope.task
    column, own = schema.cases.c, count_open(connection, task)
    # SQLite would sort all of the task's cases. Where they are many, it is less work to walk the
    # ids in order, and an expression keeps it from the task's index.
    dense = own * own > limit * tallies.total(connection, Tally.CASES)
    owner = column.task + "" if dense and connection.dialect.name == "sqlite" else column.task
    query = select(schema.cases).where(owner == task, column.partition.in_(OPEN), column.id > after)
    if scope.keys is not None:
        query = query.where(scope.of_cases)
    return [*map(cases.entry_of, connection.execute(query.order_by(column.id).limit(limit)))]


def count_use(connection: Connection, scope: Scope) -> tuple[Counter[str], Counter[str]]:
    """Count its calls by why they are no cases, if so, and its cases by partition."""
    reason, partition = schema.calls.c.reason, schema.cases.c.partition
    calls = connection.execute(select(reason, func.count()).where(scope.of_calls).group_by(reason))
    reasons = Counter({name or "": count for name, count in calls})
    query = select(partition, func.count()).where(scope.of_cases).group_by(partition)
    return reasons, Counter({row[0]: row[1] for row in connection.execute(query)})


def calls_by_day(connection: Connection, scope: Scope, since: float, until: float) -> Counter[str]:
    found: Counter[str] = Counter()
    for hour, calls in billing.calls_by_hour(connection, scope, since, until).items():
        found[day_of(hour * HOUR)] += calls
    return found


def audit_log(
    connection: Connection, task: str | None, before: int, limit: int
) -> list[tuple[int, Opening]]:
    """Return entries with their numbers, newest first."""
    audit = schema.audit.c
    query = select(schema.audit).where(audit.id < before).order_by(audit.id.desc()).limit(limit)
    if task is not None:
        query = query.where(about(task))
    rows = (row._asdict() for row in connection.execute(query))
    return [(row.pop("id"), Opening(**row)) for row in rows]


def declarations(connection: Connection, digests: Iterable[str]) -> dict[str, Declared]:
    query = select(schema.declarations)
    return {
        row.digest: Declared(**row._asdict())
        for chunk in chunks(digests)
        for row in connection.execute(query.where(schema.declarations.c.digest.in_(chunk)))
    }
