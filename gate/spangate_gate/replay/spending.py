"""What Spangate has spent, and what each budget has left."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from spangate_core.config import Budget, Config
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.spend import halts, ledger
from spangate_core.store.spend.ledger import Line, Window
from spangate_gate.replay.limits import crossed, limits_of

#: What the ledger can be broken down by.
KEYS: dict[str, Callable[[Line], str]] = {
    "day": lambda line: line.day,
    "gate": lambda line: line.account.gate,
    "model": lambda line: line.account.model,
    "purpose": lambda line: line.account.purpose,
}


@dataclass(frozen=True, slots=True)
class Allowance:
    limit_usd: float
    spent_usd: float
    #: After what is reserved for calls in flight.
    remaining_usd: float


@dataclass(frozen=True, slots=True)
class SpendItem:
    day: str
    gate: str
    model: str
    purpose: str
    calls: int
    usd: float


@dataclass(frozen=True, slots=True)
class Halted:
    model: str
    at: float
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Spending:
    """Its fields are the keys of ``spend --json``."""

    total_usd: float
    reserved_usd: float
    #: The part of the total whose real cost is unknown, and was booked at its worst case.
    assumed_usd: float
    budgets: dict[str, Allowance]
    gate_budgets: dict[str, dict[str, Allowance]]
    by_day: dict[str, float]
    by_gate: dict[str, float]
    by_model: dict[str, float]
    by_purpose: dict[str, float]
    items: list[SpendItem]
    halts: list[Halted]


def spending(connection: Connection, config: Config, now: float, since: str = "") -> Spending:
    """``since`` is the first day of the breakdowns. Totals and budgets are always whole."""
    standing, lines = ledger.Balances(connection, now), ledger.lines(connection)
    chosen = [line for line in lines if line.day >= since]

    def by(key: str) -> dict[str, float]:
        return {name: usd for (name,), (_, usd) in sums(chosen, [key]).items()}

    own = {name: allowances(standing, gate.budget, name) for name, gate in config.gates.items()}
    return Spending(
        total_usd=to_usd(standing.balance(Window.TOTAL).booked),
        reserved_usd=to_usd(standing.balance(Window.TOTAL).reserved),
        assumed_usd=to_usd(sum(line.assumed for line in lines)),
        budgets=allowances(standing, config.budget),
        gate_budgets={name: each for name, each in own.items() if each},
        by_day=by("day"),
        by_gate=by("gate"),
        by_model=by("model"),
        by_purpose=by("purpose"),
        items=[
            SpendItem(
                e.day, e.account.gate, e.account.model, e.account.purpose, e.calls, to_usd(e.cost)
            )
            for e in chosen
        ],
        halts=[Halted(each.model, each.at, each.reason) for each in halts.in_force(connection)],
    )


def crossings(connection: Connection, config: Config, now: float) -> list[str]:
    """Say which budgets are crossed in their present window, and by how much."""
    own = [limit for name, gate in config.gates.items() for limit in limits_of(gate.budget, name)]
    return list(crossed([*limits_of(config.budget), *own], ledger.Balances(connection, now)))


def allowances(
    standing: ledger.Balances, budget: Budget, gate: str | None = None
) -> dict[str, Allowance]:
    found = {}
    for limit in limits_of(budget):
        used = standing.balance(limit.window, gate)
        left = max(limit.amount - used.booked - used.reserved, 0)
        found[limit.window.value] = Allowance(*map(to_usd, (limit.amount, used.booked, left)))
    return found


def sums(lines: Iterable[Line], keys: list[str]) -> dict[tuple[str, ...], tuple[int, float]]:
    """Return calls and dollars for each combination of ``keys``, in their order."""
    found: dict[tuple[str, ...], tuple[int, int]] = {}
    for line in lines:
        group = tuple(KEYS[key](line) for key in keys)
        calls, cost = found.get(group, (0, 0))
        found[group] = calls + line.calls, cost + line.cost
    return {group: (calls, to_usd(cost)) for group, (calls, cost) in sorted(found.items())}
