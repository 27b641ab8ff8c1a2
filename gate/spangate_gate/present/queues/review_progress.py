"""How far a task's reviews have come, and what its gates do when none is owed."""

from dataclasses import dataclass
from typing import Literal

from spangate_core.config import Config
from spangate_core.records.verdicts import Epoch, QualityMetric, Verdict
from spangate_core.store import Connection
from spangate_core.store.gates import epochs, gates, leases
from spangate_core.text import counted
from spangate_gate.gates import lifecycle, reviewing
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.known import declaration_of, gate_names
from spangate_gate.holds import Lack

State = Literal["decided", "owed", "replaying", "waiting"]


@dataclass(frozen=True, slots=True, kw_only=True)
class GateOutlook:
    """It holds no running evidence, which would tell a reviewer whose answers they have chosen."""

    name: str
    state: State
    verdict: Verdict
    #: The verdict's reason, or what the gate waits for.
    words: str
    decided_at: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Outlook:
    task: str
    #: Those given so far, to the gates that are owed more.
    reviews: int
    reviews_owed: int
    #: Roughly how many more will settle the task's gates, if the models are equally good.
    reviews_likely: int
    #: Those that people decide.
    gates: list[GateOutlook]

    @property
    def replaying(self) -> bool:
        return any(gate.state == "replaying" for gate in self.gates)

    @property
    def left(self) -> str:
        ready = f"{self.reviews_owed:,} ready now"
        return f"About {counted(self.reviews_likely, 'review')} to go, {ready}"


def outlook_of(connection: Connection, config: Config, now: float, task: str) -> Outlook:
    owed = reviewing.owed(connection, config, now, task)
    found = (
        _gate(connection, declaration_of(connection, config, name), now)
        for name in gate_names(connection, config, task)
    )
    tests = {each.epoch: each.gate for each in owed}
    findings = (epochs.get(connection, epoch).finding for epoch in tests)
    return Outlook(
        task=task,
        reviews=sum(each.reviews for each in findings if each),
        reviews_owed=len(owed),
        reviews_likely=sum(reviewing.likely_left(connection, g, e) for e, g in tests.items()),
        gates=[gate for gate in found if gate],
    )


def _gate(connection: Connection, declaration: Declaration, now: float) -> GateOutlook | None:
    shown, finding = lifecycle.shown(connection, declaration)
    if finding.quality_metric is not QualityMetric.PREFERENCE:
        return None
    name, epoch = declaration.name, shown[0] if shown else None
    if epoch and lifecycle.outdated(connection, declaration, epoch, now):
        if not declaration.test.anytime:
            return None
    elif epoch and epoch.closed_at is not None and finding.final:
        return GateOutlook(
            name=name,
            state="decided",
            verdict=finding.verdict,
            words=finding.reason,
            decided_at=epoch.closed_at,
        )
    state, words = _undecided(connection, declaration, epoch, now)
    return GateOutlook(name=name, state=state, verdict=Verdict.INSUFFICIENT_DATA, words=words)


def _undecided(
    connection: Connection, declaration: Declaration, epoch: Epoch | None, now: float
) -> tuple[State, str]:
    record = gates.get(connection, declaration.name)
    if owed := reviewing.owed_to(connection, declaration, now):
        return "owed", f"It waits for {counted(len(owed), 'review')}."
    if problem := lifecycle.coverage_of(record, declaration).problem:
        return "waiting", f"Nothing is replayed: {problem}"
    if not declaration.test.anytime:
        return "waiting", "Run the same `spangate gate` or `spangate eval` again to go on."
    if leases.expiries(connection).get(declaration.name, 0) <= now:
        return "waiting", "It needs more pairs, and no daemon is running. Start `spangate serve`."
    if record.hold and record.hold_cause != Lack.REVIEWS and record.requested == record.served:
        return "waiting", f"Waiting: {record.hold}"
    newest = (epoch and epoch.last_pair_at) or 0
    if record.requested > record.served or not record.last_run_at or newest > record.last_run_at:
        return "replaying", "More answers are being replayed. This takes a moment."
    return "waiting", "It needs more pairs, which its next scheduled run draws."
