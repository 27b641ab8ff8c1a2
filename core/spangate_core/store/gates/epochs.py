"""Declarations and their epochs. Write to them only in ``Lane.GATES``."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from spangate_core.records.calibrations import Trust
from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import Basis, Cause, Epoch, Finding, Watch
from spangate_core.store.engine.sharing import shared
from spangate_core.store.engine.sql import among, upsert
from spangate_core.store.gates import columns
from spangate_core.store.schema import declarations, epochs


@dataclass(frozen=True, slots=True)
class Declared:
    digest: str
    at: float
    terms: JsonObject
    #: What the gate and its models were called then.
    names: dict[str, str]


def declare(
    connection: Connection, terms: JsonObject, names: dict[str, str], lineage: str, now: float
) -> Epoch:
    """Store a declaration if it is new, and return its current epoch."""
    if found := latest(connection, key := digest(terms)):
        return found[0]
    upsert(connection, declarations, [asdict(Declared(key, now, terms, names))])
    return _open(
        connection, declaration=key, lineage=lineage, number=1, cause=Cause.DECLARED, opened_at=now
    )


def declared(connection: Connection, prefix: str) -> list[Declared]:
    query = select(declarations).where(declarations.c.digest.startswith(prefix, autoescape=True))
    return [Declared(**row) for row in connection.execute(query).mappings()]


def open_next(
    connection: Connection, previous: Epoch, cause: Cause, revision: str | None, now: float
) -> Epoch:
    return _open(
        connection,
        declaration=previous.declaration,
        lineage=previous.lineage,
        number=previous.number + 1,
        cause=cause,
        revision=revision,
        opened_at=now,
    )


def narrow(connection: Connection, epoch: int, **terms: str | int | None) -> Epoch:
    """Set the ``revision`` or the ``size`` of an epoch that has drawn nothing yet."""
    connection.execute(update(epochs).where(epochs.c.id == epoch).values(terms))
    return get(connection, epoch)


def set_basis(connection: Connection, epoch: int, basis: Basis) -> Epoch:
    connection.execute(update(epochs).where(epochs.c.id == epoch).values(basis=asdict(basis)))
    note_amendment(connection, epoch)
    return get(connection, epoch)


def note_amendment(connection: Connection, epoch: int) -> None:
    """Tell whoever is running the test to read its pairs again."""
    counted = update(epochs).values(amendments=epochs.c.amendments + 1)
    connection.execute(counted.where(epochs.c.id == epoch))


def latest(connection: Connection, declaration: str, limit: int | None = 1) -> list[Epoch]:
    """Return a declaration's epochs, newest first."""
    if (known := _read_ahead(connection).get(declaration)) is not None:
        return known[:limit]
    query = select(epochs).where(epochs.c.declaration == declaration)
    rows = connection.execute(query.order_by(epochs.c.number.desc()).limit(limit))
    return [_epoch(row) for row in rows]


def read_ahead(connection: Connection, digests: Collection[str]) -> None:
    """Within ``shared_reads``, read at once all that ``latest`` will be asked for."""
    found: dict[str, list[Epoch]] = {each: [] for each in digests}
    query = select(epochs).where(among(connection, epochs.c.declaration, digests))
    for row in connection.execute(query.order_by(epochs.c.number.desc())):
        found[row.declaration].append(_epoch(row))
    _read_ahead(connection).update(found)


@shared
def _read_ahead(_connection: Connection) -> dict[str, list[Epoch]]:
    return {}


def get(connection: Connection, epoch: int) -> Epoch:
    return _epoch(connection.execute(select(epochs).where(epochs.c.id == epoch)).one())


def fresh_from(connection: Connection, lineage: str) -> int:
    """Return the newest epoch that an alarm or an expiry opened, or 0. All before it is stale."""
    causes = [cause for cause in Cause if cause.wants_fresh_cases]
    reopened = epochs.c.lineage == lineage, epochs.c.cause.in_(causes)
    return connection.scalar(select(func.max(epochs.c.id)).where(*reopened)) or 0


def alarmed_since(connection: Connection, epoch: Epoch, terms: JsonObject) -> bool:
    """Whether any gate on the same task and candidate has alarmed since this epoch was opened."""

    def about(each: JsonObject) -> tuple[str, str]:
        return each["task"], each["candidate"]["model"]

    return any(at > epoch.id and about(seen) == about(terms) for at, seen in _alarms(connection))


def refuted_since(
    connection: Connection, epoch: Epoch, terms: JsonObject, threshold: float
) -> bool:
    """Whether a later test of the same models on the same calls was shown to be below a pass."""
    later = (
        select(*epochs.c["finding", "finding_more"], declarations.c.terms)
        .join_from(epochs, declarations, epochs.c.declaration == declarations.c.digest)
        .where(
            epochs.c.lineage == epoch.lineage,
            epochs.c.id > epoch.id,
            epochs.c.closed_at.is_not(None),
        )
    )
    same = "candidate", "reference", "where", "assertions"
    return any(
        all(row.terms.get(key) == terms.get(key) for key in same)
        and columns.finding_in(row).upper < threshold
        for row in connection.execute(later).all()
    )


def last_alarm(connection: Connection, models: Collection[str]) -> int:
    """Return the newest epoch that an alarm opened with one of these model ids in it, or 0.

    An alarm does not tell which of its two models has changed.
    """
    involved = (
        epoch
        for epoch, terms in _alarms(connection)
        if terms["candidate"]["model"] in models or terms["reference"]["model"] in models
    )
    return max(involved, default=0)


@shared
def _alarms(connection: Connection) -> list[tuple[int, JsonObject]]:
    query = (
        select(epochs.c.id, declarations.c.terms)
        .join_from(epochs, declarations, epochs.c.declaration == declarations.c.digest)
        .where(epochs.c.cause == Cause.ALARM)
    )
    return [(row.id, row.terms) for row in connection.execute(query)]


def count_attempt(connection: Connection, epoch: Epoch, trust: Trust | None) -> Epoch:
    """Give an epoch its lineage's next attempt number, unless it has one."""
    last = select(func.max(epochs.c.attempt)).where(epochs.c.lineage == epoch.lineage)
    uncounted = epochs.c.id == epoch.id, epochs.c.attempt.is_(None)
    fixed = {"attempt": (connection.scalar(last) or 0) + 1, "trust": trust and asdict(trust)}
    connection.execute(update(epochs).where(*uncounted).values(fixed))
    return get(connection, epoch.id)


def save_finding(connection: Connection, epoch: int, finding: Finding, now: float) -> None:
    """Store what an open epoch shows. A final finding closes it for good."""
    values = columns.of_finding(finding) | {"closed_at": now if finding.final else None}
    still_open = epochs.c.id == epoch, epochs.c.closed_at.is_(None)
    connection.execute(update(epochs).where(*still_open).values(values))


def save_watch(connection: Connection, epoch: int, watch: Watch) -> None:
    connection.execute(update(epochs).where(epochs.c.id == epoch).values(watch=asdict(watch)))


def _open(connection: Connection, **values: object) -> Epoch:
    statement = insert(epochs).values(spent=0, **values)
    return _epoch(connection.execute(statement.returning(epochs)).one())


def _epoch(row: Row[*tuple[Any, ...]]) -> Epoch:
    nested: JsonObject = {
        "cause": Cause(row.cause),
        "finding": row.finding and columns.finding_in(row),
        "basis": row.basis and Basis.from_json(row.basis),
        "trust": row.trust and Trust(**row.trust),
        "watch": Watch(**row.watch or {}),
    }
    return Epoch(**{name: getattr(row, name) for name in Epoch.__annotations__} | nested)
