"""Each change of a gate's verdict, with the finding as it stood then."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, insert, select

from spangate_core.records.verdicts import Finding, Verdict
from spangate_core.store.gates import columns
from spangate_core.store.schema import verdict_changes


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    gate: str
    #: Counts a gate's changes from 1.
    number: int
    at: float
    previous: Verdict
    declaration: str
    finding: Finding


def add(connection: Connection, change: Change) -> None:
    connection.execute(insert(verdict_changes), asdict(change) | columns.of_finding(change.finding))


def page(connection: Connection, gate: str, before: int, limit: int) -> list[Change]:
    """Return the changes numbered under ``before``, newest first."""
    number = verdict_changes.c.number
    query = select(verdict_changes).where(verdict_changes.c.gate == gate, number < before)
    return [
        Change(
            gate=gate,
            number=row.number,
            at=row.at,
            previous=Verdict(row.previous),
            declaration=row.declaration,
            finding=columns.finding_in(row),
        )
        for row in connection.execute(query.order_by(number.desc()).limit(limit))
    ]
