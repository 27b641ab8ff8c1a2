"""How long and how much until a verdict: the arithmetic, and its words. Pure.

There are three waits, and the longest binds.

- Traffic: the pairs still lacking, over the new sealed conversations of a day. Once a task is at
  ``max_cases_per_task``, new ones only replace old ones, a limit's worth in each retention.
- Schedule: the wait for the next run, and the runs that ``pairs_per_run`` makes necessary.
- Budget: the renewals that each cap needs if no other gate spends. A pair starts only while its
  reservation fits.

The time that calls take and cached answers are left out. So are sealed cases that retention removes
before a gate draws them, which make the real wait longer.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from spangate_core.clock import DAY, DAYS_A_MONTH
from spangate_core.config import Gate
from spangate_core.records.money import format_usd
from spangate_core.store.spend.ledger import Window
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.present.wording import period_of


class Bound(StrEnum):
    TRAFFIC = "traffic"
    SCHEDULE = "schedule"
    BUDGET = "budget"


@dataclass(frozen=True, slots=True)
class BudgetRoom:
    """What a budget window can pay for: afresh, and before it next renews."""

    whole_usd: float
    left_usd: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Capacity:
    """What ``curation.max_cases_per_task`` leaves a gate to draw."""

    limit: int
    #: The cases that the task has now.
    cases: int
    #: Sealed conversations that the gate can use, for each case of the task.
    sealed_a_case: float
    retention_days: float

    @property
    def sealed(self) -> float:
        return self.limit * self.sealed_a_case

    @property
    def free(self) -> float:
        return max(self.limit - self.cases, 0) * self.sealed_a_case

    @property
    def turnover_a_day(self) -> float:
        """A full sample of steady traffic is replaced once in a retention, a young one sooner."""
        return self.sealed / self.retention_days

    def limit_for(self, more: int) -> int:
        """Return a round limit that is nearly sure to hold ``more`` sealed conversations."""
        # Which are sealed is chance, so three standard deviations are added. The tenth is for
        # ``sealed_a_case``, which is itself taken from a sample.
        cases = self.cases + math.ceil(1.1 * (more + 3 * math.sqrt(more)) / self.sealed_a_case)
        step: int = 10 ** max(len(str(cases)) - 2, 0)
        return math.ceil(cases / step) * step


@dataclass(frozen=True, slots=True, kw_only=True)
class Pace:
    """How fast a gate can get through pairs."""

    #: Sealed conversations that it could draw now, and how many more arrive.
    ready: int
    new_a_day: float
    first_run_in_days: float
    runs_a_day: float
    usd_a_pair: float | None
    budget: dict[Window, BudgetRoom]
    capacity: Capacity | None = None

    def binding_capacity(self, pairs: int) -> Capacity | None:
        """Return it if it fills before these pairs are in, and then holds the rest back."""
        if (held := self.capacity) is None or pairs <= self.ready + held.free:
            return None
        # Without live traffic it binds what is imported.
        return None if 0 < self.new_a_day <= held.turnover_a_day else held


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    pairs: int
    #: ``None`` is unknown.
    usd: float | None
    #: ``None`` is never, as things stand.
    days: float | None
    bound_by: Bound
    days_by_bound: dict[str, float | None]


def forecast(pairs: int, gate: Gate, pace: Pace, now: float) -> Forecast:
    usd = None if pace.usd_a_pair is None else pairs * pace.usd_a_pair
    runs = math.ceil(pairs / gate.pairs_per_run)
    waits = (_days_to_pay(usd or 0, window, room, now) for window, room in pace.budget.items())
    days = {
        Bound.SCHEDULE: pace.first_run_in_days + max(runs - 1, 0) / pace.runs_a_day,
        Bound.TRAFFIC: _days_to_arrive(pairs, pace),
        Bound.BUDGET: max(waits, default=0),
    }
    bound = max(days, key=days.__getitem__)
    finite = {name.value: None if math.isinf(n) else float(n) for name, n in days.items()}
    return Forecast(pairs=pairs, usd=usd, days=finite[bound], bound_by=bound, days_by_bound=finite)


def _days_to_arrive(pairs: int, pace: Pace) -> float:
    if (short := pairs - pace.ready) <= 0:
        return 0
    if not pace.new_a_day:
        return math.inf
    if held := pace.binding_capacity(pairs):
        return held.free / pace.new_a_day + (short - held.free) / held.turnover_a_day
    return short / pace.new_a_day


def _days_to_pay(usd: float, window: Window, room: BudgetRoom, now: float) -> float:
    if usd <= room.left_usd:
        return 0
    if window is Window.TOTAL or room.whole_usd <= 0:
        return math.inf
    renewals = math.ceil((usd - room.left_usd) / room.whole_usd)
    if window is Window.DAILY:
        return renewals - now % DAY / DAY
    start = datetime.fromtimestamp(now - now % DAY, UTC).replace(day=1)
    next_month = (start + timedelta(days=32)).replace(day=1)
    return (next_month.timestamp() - now) / DAY + (renewals - 1) * DAYS_A_MONTH


def describe(
    gate: Gate, pace: Pace, likely: Forecast, assumption: str, tied: Forecast | None
) -> Notice:
    seen = f"A verdict takes about {_amounts(likely)}, {assumption}."
    if tied and tied.pairs < likely.pairs:
        seen += f" If every pair ties: {_amounts(tied)}."
    gain = (
        f"gains about {_rate(pace.new_a_day)} a day, going by the last 7 days"
        if pace.new_a_day
        else "live traffic brought no more in the last 7 days"
    )
    seen += f" It has {counted(pace.ready, 'sealed conversation')} to draw, and {gain}."
    match likely.bound_by:
        case Bound.TRAFFIC:
            limit = "Traffic sets the pace."
            fix = "Send or import more traffic, raise the task's `decision` share, or widen margin."
        case Bound.BUDGET:
            limit = "The budget sets the pace, even if no other gate draws on it."
            fix = "Raise the budget to decide sooner."
        case Bound.SCHEDULE:
            limit = (
                f"The schedule sets the pace: {counted(gate.pairs_per_run, 'pair')} a run, "
                f"every {period_of(1 / pace.runs_a_day).removeprefix('1 ')}."
            )
            fix = "Raise pairs_per_run, or run more often, to decide sooner."
    if likely.days == 0:
        limit = "The next run can decide it."
    slow = likely.days is None or likely.days * DAY > gate.window
    advice = fix if likely.days is None or likely.days >= 1 else None
    if held := pace.binding_capacity(likely.pairs):
        holds = (
            f"holds only about {counted(held.sealed, 'sealed conversation')} at a time, so the "
            "rest can come only in place of those."
        )
        if likely.bound_by is Bound.TRAFFIC and (pace.new_a_day or not held.free):
            limit = f"curation.max_cases_per_task sets the pace: it {holds}"
        else:
            limit += f" curation.max_cases_per_task {holds}"
        enough = held.limit_for(likely.pairs - pace.ready)
        if likely.bound_by is Bound.TRAFFIC and pace.new_a_day:  # More traffic would not help.
            fix = "Or raise the task's `decision` share, or widen margin."
        slow, advice = True, f"Raise curation.max_cases_per_task to about {enough:,}. {fix}"
    return Notice(
        Code.ESTIMATE,
        Severity.WARNING if slow else Severity.NOTE,
        f"{seen} {limit}",
        advice,
        facts=asdict(likely)
        | {
            "if_tied": tied and asdict(tied),
            "ready": pace.ready,
            "new_a_day": pace.new_a_day,
            "usd_a_pair": pace.usd_a_pair,
        },
    )


def describe_watch(gate: Gate, pace: Pace, saving_usd: float | None) -> Iterator[Notice]:
    """``saving_usd`` is what the switch would save in a month."""
    if not gate.watch_pairs_per_run:
        seen = "Nothing watches a pass: with watch_pairs_per_run at 0, it stands for good."
        yield Notice(Code.WATCH_COST, Severity.NOTE, seen, facts={"pairs": 0, "usd": 0.0})
        return
    if pace.usd_a_pair is None:
        return
    scheduled = gate.watch_pairs_per_run * pace.runs_a_day
    scarce = 0 < pace.new_a_day < scheduled
    pairs = round((pace.new_a_day if scarce else scheduled) * DAYS_A_MONTH)
    usd = pairs * pace.usd_a_pair
    basis = "every new sealed conversation" if scarce else f"{gate.watch_pairs_per_run:,} a run"
    seen = (
        f"The watch after a pass costs {'about' if pace.new_a_day else 'at most'} "
        f"{_dollars(usd)} a month: {counted(pairs, 'pair')}, {basis}."
    )
    months = {Window.DAILY: DAYS_A_MONTH, Window.MONTHLY: 1}
    excess = [
        f"the {window} budget allows"
        for window, room in pace.budget.items()
        if window in months and usd > room.whole_usd * months[window]
    ][:1]
    if saving_usd is not None and usd > max(saving_usd, 0):
        excess.append(f"the switch would save ({_dollars(saving_usd)} a month)")
    yield Notice(
        Code.WATCH_COST,
        Severity.WARNING if excess else Severity.NOTE,
        f"{seen} That is more than {' and than '.join(excess)}." if excess else seen,
        "Lower watch_pairs_per_run, or run less often." if excess else None,
        facts={"pairs": pairs, "usd": usd},
    )


def _amounts(each: Forecast) -> str:
    cost = "an unknown cost" if each.usd is None else _dollars(each.usd)
    if each.days is None:
        return f"{counted(each.pairs, 'more pair')} and {cost}, which is out of reach"
    wait = f"{period_of(each.days)}, " if each.days * DAY >= 60 else ""
    return f"{wait}{counted(each.pairs, 'more pair')} and {cost}"


def _dollars(usd: float) -> str:
    """An estimate has no use for fractions of a cent, unless that is all there is."""
    return f"${usd:,.2f}" if usd >= 0.01 else format_usd(usd)


def _rate(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
