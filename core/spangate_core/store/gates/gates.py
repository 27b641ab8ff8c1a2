"""What belongs to a gate's name and outlives its declarations: runs and changes of verdict."""

from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, RowMapping, bindparam, select, update

from spangate_core.records.verdicts import Coverage, Verdict
from spangate_core.store.engine.sharing import is_sharing, shared
from spangate_core.store.engine.sql import among, upsert
from spangate_core.store.schema import gates


@dataclass(frozen=True, slots=True)
class GateRecord:
    name: str
    #: The verdict last published.
    verdict: str = Verdict.INSUFFICIENT_DATA
    changes: int = 0
    changed_at: float | None = None
    last_run_at: float | None = None
    #: The declaration in force.
    declaration: str | None = None
    #: What stopped the last run, such as a spent budget.
    hold: str | None = None
    hold_cause: str | None = None
    #: Runs asked for through the API, and how many of those a finished run has answered.
    requested: int = 0
    served: int = 0
    #: As the last run found it.
    coverage: Coverage | None = None


_NAMED = select(gates).where(gates.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> GateRecord:
    if is_sharing(connection):
        return by_name(connection).get(name) or GateRecord(name)
    row = connection.execute(_NAMED, {"name": name}).mappings().first()
    return _record(row) if row else GateRecord(name)


@shared
def by_name(connection: Connection) -> dict[str, GateRecord]:
    return {row["name"]: _record(row) for row in connection.execute(select(gates)).mappings()}


def _record(row: RowMapping) -> GateRecord:
    return GateRecord(**{**row, "coverage": row["coverage"] and Coverage(**row["coverage"])})


def save(connection: Connection, record: GateRecord) -> None:
    row = asdict(record)
    upsert(connection, gates, [row], lambda new: {key: new[key] for key in row if key != "name"})


def request_run(connection: Connection, name: str) -> int:
    """Ask for a run, and return what ``served`` will have reached once it is done."""
    stored = get(connection, name)
    save(connection, replace(stored, requested=stored.requested + 1))
    return stored.requested + 1


_ASKED_FOR = select(gates.c.name).where(gates.c.requested > gates.c.served)


def asked_for(connection: Connection) -> set[str]:
    """Return the gates with a request for a run that no finished run has answered."""
    return set(connection.scalars(_ASKED_FOR))


def wake(connection: Connection, names: list[str], cause: str) -> None:
    """Ask for a run of those gates that are held for ``cause``."""
    held = among(connection, gates.c.name, names), gates.c.hold_cause == cause
    connection.execute(update(gates).where(*held).values(requested=gates.c.requested + 1))


def declarations(connection: Connection) -> dict[str, str]:
    """Return the declaration in force under each name."""
    query = select(gates.c.name, gates.c.declaration).where(gates.c.declaration.is_not(None))
    return {row.name: row.declaration for row in connection.execute(query)}
