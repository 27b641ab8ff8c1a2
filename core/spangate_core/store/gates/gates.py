"""What belongs to a gate's name and outlives its declarations: runs and changes of verdict."""

from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, select

from spangate_core.records.verdicts import Coverage, Verdict
from spangate_core.store.engine.sql import upsert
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


def get(connection: Connection, name: str) -> GateRecord:
    row = connection.execute(select(gates).where(gates.c.name == name)).mappings().first()
    if row is None:
        return GateRecord(name)
    return GateRecord(**{**row, "coverage": row["coverage"] and Coverage(**row["coverage"])})


def save(connection: Connection, record: GateRecord) -> None:
    row = asdict(record)
    upsert(connection, gates, [row], lambda new: {key: new[key] for key in row if key != "name"})


def request_run(connection: Connection, name: str) -> int:
    """Ask for a run, and return what ``served`` will have reached once it is done."""
    stored = get(connection, name)
    save(connection, replace(stored, requested=stored.requested + 1))
    return stored.requested + 1


def wake(connection: Connection, names: list[str], cause: str) -> None:
    """Ask for a run of those gates that are held for ``cause``."""
    for name in names:
        if get(connection, name).hold_cause == cause:
            request_run(connection, name)


def declarations(connection: Connection) -> dict[str, str]:
    """Return the declaration in force under each name."""
    query = select(gates.c.name, gates.c.declaration).where(gates.c.declaration.is_not(None))
    return {row.name: row.declaration for row in connection.execute(query)}
