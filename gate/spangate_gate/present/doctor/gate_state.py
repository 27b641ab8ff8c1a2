"""What the store knows of a gate, read without changing it."""

import math
from dataclasses import dataclass, field, replace

from spangate_core.records.verdicts import Coverage, Epoch, Phase, Scores
from spangate_core.store import Connection
from spangate_core.store.cases import slices
from spangate_core.store.cases.uses import Scope, why_missing
from spangate_core.store.gates import gates, leases, pairs
from spangate_core.store.spend import halts, ledger
from spangate_core.store.spend.ledger import Limit, Window
from spangate_gate.decide.rule import Rule
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import pool_of
from spangate_gate.gates.gate_money import GateMoney


@dataclass(frozen=True, slots=True, kw_only=True)
class GateState:
    """What the store knows of a gate. The defaults describe one that has never run."""

    record: gates.GateRecord | None = None
    scope: Scope | None = None
    #: If the gate names a use that no call has, which there are.
    missing_use: str | None = None
    running: bool = False
    epoch: Epoch | None = None
    #: As it applies to the epoch.
    rule: Rule | None = None
    #: Why the task's judge abstains.
    distrust: str | None = None
    scores: list[Scores] = field(default_factory=list)
    pending: int = 0
    #: The pairs that it could still draw.
    ready: int = 0
    coverage: Coverage = field(default_factory=Coverage)
    unknown_attribute: str | None = None
    calls_a_day: float = 0
    monthly_saving_usd: float | None = None
    #: The share of the task's recent calls that its ``where`` takes in.
    in_slice: float = 1
    #: Booked or reserved: by everything, and by this gate.
    spent: dict[Window, int] = field(default_factory=dict)
    own_spent: dict[Window, int] = field(default_factory=dict)
    #: On any model, whether or not this gate calls it.
    halted: list[halts.Halt] = field(default_factory=list)

    def left(self, limit: Limit) -> int:
        spent = self.spent if limit.gate is None else self.own_spent
        return limit.amount - spent.get(limit.window, 0)


def state_of(connection: Connection, declaration: Declaration, now: float) -> GateState:
    gate, record = declaration.gate, gates.get(connection, declaration.name)
    epoch, traffic = lifecycle.upcoming(connection, declaration, now)
    trust = lifecycle.trust_of(connection, declaration)
    attempt = lifecycle.attempt_of(connection, declaration, epoch)
    known = epoch.trust or (None if isinstance(trust, str) else trust)
    adopted = record.declaration == declaration.digest
    drawn = pairs.count(connection, epoch.id, Phase.TEST)
    scores = pairs.completed(connection, epoch.id, Phase.TEST, start=0)
    in_slice = slices.share_of_traffic(connection, declaration.scope(connection), gate.where)
    money = GateMoney(connection, declaration, now, traffic.coverage)
    return GateState(
        record=record if adopted else None,
        scope=declaration.scope(connection),
        missing_use=why_missing(connection, declaration.config, gate.task),
        running=adopted and leases.expiries(connection).get(declaration.name, 0) > now,
        epoch=epoch,
        rule=declaration.rule.of_epoch(replace(epoch, attempt=attempt, trust=known)),
        distrust=trust if isinstance(trust, str) else None,
        scores=scores,
        pending=drawn - len(scores),
        # Conversations that are still going on will have ended by the time that they matter.
        ready=len(pool_of(connection, declaration, epoch, traffic.covered, math.inf).slots),
        coverage=traffic.coverage,
        unknown_attribute=traffic.unknown_attribute,
        calls_a_day=money.calls_a_day * in_slice,
        monthly_saving_usd=money.monthly_usd(epoch.finding),
        in_slice=in_slice,
        spent=_spent(connection, now, None),
        own_spent=_spent(connection, now, declaration.name),
        halted=halts.in_force(connection),
    )


def _spent(connection: Connection, now: float, gate: str | None) -> dict[Window, int]:
    return {w: b.booked + b.reserved for w, b in ledger.balances(connection, now, gate).items()}
