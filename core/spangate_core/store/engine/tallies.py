"""Running totals, kept in the transaction that they count, so that no report scans a table."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import StrEnum

from sqlalchemy import Connection, func, select

from spangate_core.store.engine.sql import add_to
from spangate_core.store.schema import tallies

Labels = tuple[str, str]


class Tally(StrEnum):
    """Each has two labels, which are empty where none is named."""

    #: Only the sum means anything.
    SPOOL_BYTES = "spool_bytes"  # a stripe
    OUTBOX_BYTES = "outbox_bytes"  # destination
    SET_ASIDE = "set_aside"  # stage
    TAKEN_BACK = "taken_back"  # stage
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
    CACHE_DROPS = "cache_drops"  # a digest of the address and the model id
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


def still_aside(found: Mapping[Tally, Mapping[Labels, int]]) -> int:
    """Of ``read_all``: what was set aside, and has not come through on a second try."""
    return sum(found[Tally.SET_ASIDE].values()) - sum(found[Tally.TAKEN_BACK].values())


def read_all(connection: Connection) -> defaultdict[Tally, dict[Labels, int]]:
    found: defaultdict[Tally, dict[Labels, int]] = defaultdict(dict)
    for row in connection.execute(select(tallies).order_by(*tallies.primary_key)):
        found[row.name][row.first, row.second] = row.value
    return found
