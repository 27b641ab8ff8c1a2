"""The application's cost by task, use and model, from the sums that curation keeps."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from spangate_core.clock import HOUR, day_of
from spangate_core.config import Config
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.cases import billing, uses
from spangate_core.store.cases.billing import Lines, Pricing, Sums, Volume
from spangate_core.store.cases.uses import Scope
from spangate_gate.gates.traffic_costs import COUNTED, TrafficCosts, retiring_model


class _RowKey(NamedTuple):
    task: str
    use: str | None
    model: str


@dataclass(frozen=True, slots=True)
class Untestable:
    """Calls that cannot be replayed, for one reason."""

    calls: int
    usd: float | None
    monthly_usd: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class BillRow:
    """Its fields are the keys of a row of ``bill --json``; ``docs/money.md`` explains them."""

    task: str
    use: str | None
    model: str
    provider: str | None
    response_models: list[str]
    tiers: dict[str, int]
    calls: int
    input_tokens: int | None
    cached_input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cached_share: float | None
    usd: float | None
    monthly_calls: float
    monthly_usd: float | None
    calls_without_price: int
    calls_without_usage: int
    replayable_share: float | None
    not_replayable: dict[str, Untestable]
    retires: date | None
    successor: str | None


@dataclass(frozen=True, slots=True)
class Observed:
    """The traffic that a task's monthly figures go by."""

    days: float
    until: str
    stopped: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Statement:
    """Its fields are the keys of ``bill --json``."""

    first_day: str | None
    last_day: str | None
    calls: int
    total_usd: float
    monthly_usd: float
    unpriced_calls: int
    #: Dearest first.
    rows: list[BillRow]
    observed: dict[str, Observed]


def statement_of(
    connection: Connection,
    config: Config,
    now: float,
    *,
    task: str | None = None,
    since: float = 0,
    until: float | None = None,
) -> Statement:
    """By default it covers every task, and all that was ever recorded.

    ``task`` may be ``TASK/USE``.
    """
    # The bill also knows the tasks whose calls are all gone.
    known = billing.tasks(connection)
    if task is None or task in known:
        scopes = [Scope(name) for name in known if task in (None, name)]
    else:
        scopes = [uses.require(connection, config, task)]
    costs, rows, observed, hours = TrafficCosts(config, now), list[BillRow](), {}, list[int]()
    last = now if until is None else until - 1
    for scope in scopes:
        name = scope.task
        if (ends := billing.hours_of(connection, name, since, last)) is None:
            continue
        hours += ends
        volume = billing.volume(connection, name, last)
        stopped = until is None and billing.has_stopped(connection, name)
        observed[name] = Observed(volume.days, day_of(volume.until - HOUR), stopped)
        recent = _by_row(config, {} if stopped else volume.lines)
        ever = billing.within(scope, billing.lines(connection, name, since, until))
        for key, lines in _by_row(config, ever).items():
            rows.append(_row(key, lines, Volume(recent[key], volume.days), costs))
    rows.sort(key=lambda row: (-(row.monthly_usd or 0), -(row.usd or 0), -row.calls, row.model))
    return Statement(
        first_day=day_of(min(hours) * HOUR) if hours else None,
        last_day=day_of(max(hours) * HOUR) if hours else None,
        calls=sum(row.calls for row in rows),
        total_usd=round(sum(row.usd or 0.0 for row in rows), 9),
        monthly_usd=sum(row.monthly_usd or 0.0 for row in rows),
        unpriced_calls=sum(row.calls_without_price + row.calls_without_usage for row in rows),
        rows=rows,
        observed=observed,
    )


def _by_row(config: Config, lines: Lines) -> defaultdict[_RowKey, Lines]:
    found: defaultdict[_RowKey, Lines] = defaultdict(dict)
    for kind, sums in lines.items():
        use = uses.name_of(config, kind.task, kind.use) if kind.use else None
        found[_RowKey(kind.task, use, kind.model)][kind] = sums
    return found


def _row(key: _RowKey, lines: Lines, recent: Volume, costs: TrafficCosts) -> BillRow:
    def amounts(reason: str | None = None) -> tuple[float | None, float | None]:
        ever, lately = (
            [line for line in each.items() if reason in (None, line[0].reason)]
            for each in (lines, recent.lines)
        )
        usd = _usd(costs.recorded(*line) for line in ever)
        monthly = _usd(costs.today(*line) for line in lately) if lately or usd is None else 0.0
        return usd, monthly and monthly * recent.to_a_month

    counted = [sums for kind, sums in lines.items() if kind.pricing in COUNTED]
    tokens, (usd, monthly) = Sums.total(counted), amounts()
    unpriced = _calls_by("pricing", {k: s for k, s in lines.items() if costs.lacks_cost(k, s)})
    reasons = _calls_by("reason", {k: s for k, s in lines.items() if k.pricing != Pricing.CARRIED})
    latest = recent.lines or lines
    ends = filter(None, map(retiring_model, latest))
    end = min(ends, key=lambda facts: facts.retires or date.max, default=None)
    return BillRow(
        **key._asdict(),
        provider=next(filter(None, _calls_by("provider", latest)), None),
        response_models=[*filter(None, _calls_by("response_model", lines))],
        tiers={tier or "standard": count for tier, count in _calls_by("tier", lines).items()},
        calls=Sums.total(lines.values()).calls,
        input_tokens=tokens.input if counted else None,
        cached_input_tokens=tokens.cached if counted else None,
        output_tokens=tokens.output if counted else None,
        reasoning_tokens=tokens.reasoning if counted else None,
        cached_share=tokens.cached / tokens.input if tokens.input else None,
        usd=usd,
        monthly_calls=Sums.total(recent.lines.values()).calls * recent.to_a_month,
        monthly_usd=monthly,
        calls_without_price=unpriced.total() - unpriced[Pricing.NO_USAGE],
        calls_without_usage=unpriced[Pricing.NO_USAGE],
        replayable_share=reasons[""] / reasons.total() if reasons.total() else None,
        not_replayable={
            reason: Untestable(count, *amounts(reason))
            for reason, count in reasons.items()
            if reason
        },
        retires=end.retires if end else None,
        successor=end.successor if end else None,
    )


def _calls_by(part: str, lines: Lines) -> Counter[str]:
    """The most frequent comes first."""
    counted = Counter[str]()
    for kind, sums in lines.items():
        counted[getattr(kind, part)] += sums.calls
    return Counter(dict(counted.most_common()))


def _usd(costs: Iterable[int | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return to_usd(sum(known)) if known else None
