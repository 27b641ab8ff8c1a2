"""The whole state of a store, as the command line and the API report it."""

from dataclasses import dataclass

from spangate_core.config import Config
from spangate_core.records.cases import Partition
from spangate_core.store import Connection
from spangate_core.store.engine import audit, tallies
from spangate_core.store.engine.sharing import shared_reads
from spangate_core.store.engine.tallies import Labels, Tally
from spangate_core.store.intake import fragments
from spangate_gate.gates.declaration import declarations_of
from spangate_gate.gates.status import GateStatus, gate_statuses
from spangate_gate.present.overview.figures import Overview, overview_of

_OPENINGS = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """Its fields are the keys of ``status --json``."""

    calls: int
    calls_by_task: dict[str, int]
    cases: dict[str, dict[str, int]]
    not_replayable: dict[str, dict[str, int]]
    removed: dict[str, dict[str, int]]
    spool_bytes: int
    open_traces: int
    set_aside: int
    gates: dict[str, GateStatus]
    openings: list[audit.Opening]
    overview: Overview


def status_of(connection: Connection, config: Config, now: float) -> Status:
    found = tallies.read_all(connection)
    calls = {task: count for (task, _), count in found[Tally.CALLS].items() if count}
    with shared_reads(connection):
        gates = gate_statuses(connection, declarations_of(config).values(), now)
        overview = overview_of(connection, config, now, gates)
    return Status(
        calls=sum(calls.values()),
        calls_by_task=calls,
        cases={
            task: {part.value: found[Tally.CASES].get((task, part), 0) for part in Partition}
            for task in calls
        },
        not_replayable=_by_task(found[Tally.NOT_REPLAYABLE]),
        removed=_by_task(found[Tally.RETIRED]),
        spool_bytes=sum(found[Tally.SPOOL_BYTES].values()),
        open_traces=fragments.count_traces(connection),
        set_aside=tallies.still_aside(found),
        gates=gates,
        overview=overview,
        openings=audit.latest(connection, _OPENINGS),
    )


def _by_task(counts: dict[Labels, int]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for (task, label), count in counts.items():
        if count:
            found.setdefault(task, {})[label] = count
    return found
