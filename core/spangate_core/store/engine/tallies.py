"""Running totals, kept in the transaction that they count, so that no report scans a table."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import StrEnum

from sqlalchemy import Connection, func, select

from spangate_core.clock import DAY, HOUR
from spangate_core.records.calls import Reason, model_family
from spangate_core.store.engine.sql import add_to
from spangate_core.store.schema import billing, calls, tallies, traffic

Labels = tuple[str, str]


class Tally(StrEnum):
    """Each has two labels, which are empty where none is named."""

    SPOOL_BYTES = "spool_bytes"
    OUTBOX_BYTES = "outbox_bytes"  # destination
    SET_ASIDE = "set_aside"  # stage
    #: The calls that a task holds now, which sorting, retention and erasure change.
    CALLS = "calls"  # task
    #: The calls ever filed under a task. It never falls.
    CURATED = "curated"  # task
    RETIRED = "retired"  # task, cause
    RETIRED_WITHOUT_CONTENT = "retired_without_content"  # task
    FEEDBACK = "feedback"  # result
    NOT_REPLAYABLE = "not_replayable"  # task, reason
    CASES = "cases"  # task, partition
    #: These two are for the metrics. They never fall, so sorting does not move them.
    TRAFFIC_COST = "traffic_cost"  # task, model
    UNPRICED_CALLS = "unpriced_calls"  # task, model
    SPEND_AHEAD = "spend_ahead"  # the day that it was found, its last day


def add(connection: Connection, amounts: Mapping[tuple[Tally, str, str], int]) -> None:
    rows = [
        {"name": name, "first": first, "second": second, "value": amount}
        for (name, first, second), amount in sorted(amounts.items())
    ]
    add_to(connection, tallies, rows)


def total(connection: Connection, name: Tally) -> int:
    query = select(func.sum(tallies.c.value)).where(tallies.c.name == name)
    return int(connection.scalar(query) or 0)


def by_first_label(connection: Connection, name: Tally) -> dict[str, int]:
    return {first: value for (first, _), value in read(connection, name).items()}


def read(connection: Connection, name: Tally) -> dict[Labels, int]:
    rows = connection.execute(select(tallies).where(tallies.c.name == name))
    return {(row.first, row.second): row.value for row in rows}


def cases_over(connection: Connection, limit: int) -> dict[str, int]:
    """Return by how many cases each task exceeds ``limit``, if it does."""
    held = Counter[str]()
    for (task, _), count in read(connection, Tally.CASES).items():
        held[task] += count
    return {task: count - limit for task, count in held.items() if count > limit}


def read_all(connection: Connection) -> defaultdict[Tally, dict[Labels, int]]:
    found: defaultdict[Tally, dict[Labels, int]] = defaultdict(dict)
    for row in connection.execute(select(tallies).order_by(*tallies.primary_key)):
        found[row.name][row.first, row.second] = row.value
    return found


def calls_a_day(connection: Connection, task: str, now: float) -> float:
    return sum(daily_traffic(connection, task, now, 7).values())


def daily_traffic(connection: Connection, task: str, now: float, days: float) -> dict[str, float]:
    """Return calls a day by model, over the last ``days`` or since the traffic began.

    Less than a day counts as a whole one, so that a first burst is not scaled up.
    """
    start = int((now - days * DAY) // HOUR)
    first = connection.scalar(select(func.min(billing.c.hour)).where(billing.c.task == task))
    elapsed = max(now - max(first or 0, start) * HOUR, DAY)
    counted = traffic_since(connection, task, start * HOUR)
    return {model: calls * DAY / elapsed for model, calls in counted.items()}


def traffic_since(connection: Connection, task: str, since: float) -> dict[str, int]:
    """Return calls by model, from the start of the hour that holds ``since``."""
    found = Counter[str]()
    answered = billing.c.reason.not_in([Reason.NOT_CHAT, Reason.CALL_FAILED])
    for table, counts in (billing, answered), (traffic, traffic.c.calls > 0):
        query = select(table.c.model, func.sum(table.c.calls)).group_by(table.c.model)
        recent = table.c.task == task, table.c.hour >= int(since // HOUR), counts
        for model, count in connection.execute(query.where(*recent)):
            found[model_family(model)] += int(count)
    return found


def traffic_after(connection: Connection, task: str, moment: float) -> Counter[str]:
    """The same from the very moment, for which the rest of its hour is counted call by call."""
    next_hour = (moment // HOUR + 1) * HOUR
    query = select(calls.c.model, func.count()).where(
        calls.c.task == task,
        calls.c.started_at >= moment,
        calls.c.started_at < next_hour,
        calls.c.reason.is_distinct_from(Reason.CALL_FAILED),
    )
    counted = Counter(traffic_since(connection, task, next_hour))
    for model, count in connection.execute(query.group_by(calls.c.model)):
        counted[model] += count
    return counted
