"""The bill by use, and each gate's saving shared out over the uses that it covers.

A call can move to only one model. So of the gates on a use the best counts, and never their sum.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from spangate_core.clock import DAY, HOUR
from spangate_core.config import Config
from spangate_core.records.calls import model_family
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.cases import billing, uses
from spangate_core.store.cases.billing import CallKind, Lines
from spangate_core.store.engine.sharing import shared_reads
from spangate_core.store.spend import ledger
from spangate_gate.explore.plan.planning import screened_rows
from spangate_gate.explore.plan.rows import PlanRow
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.known import declaration_of, gate_names
from spangate_gate.gates.status import GateStatus, gate_statuses
from spangate_gate.gates.traffic_costs import TrafficCosts, end_of
from spangate_gate.present.overview import words
from spangate_gate.present.overview.words import NextStep, UseState
from spangate_gate.replay.plan import halts_to_mend

_ORDER = list(UseState)
_UNDER_WAY = UseState.NEEDS_REVIEWS, UseState.STUCK, UseState.TESTING
#: A smaller share of the bill is not worth anyone's next step.
_WORTH_A_PLAN = 0.02
_PASSED = UseState.SAFE, UseState.SWITCHED


@dataclass(frozen=True, slots=True, kw_only=True)
class UseSummary:
    """Amounts are dollars a month."""

    task: str
    #: ``TASK/USE``, or the task's name where it has one use.
    name: str
    #: The model that serves most of its calls; empty without any.
    model: str
    #: ``None`` where no call has a price.
    spend_usd: float | None
    safe_usd: float
    cut_usd: float
    testing_usd: float
    state: UseState
    words: str
    #: The gate that the state comes from, if any.
    gate: str | None
    next_step: NextStep


@dataclass(frozen=True, slots=True, kw_only=True)
class Overview:
    """Its fields are the keys of ``overview`` in ``status --json``."""

    spend_usd: float
    safe_usd: float
    cut_usd: float
    testing_usd: float
    #: Whether some calls have no price, so that the spend is more.
    partly_unpriced: bool
    #: Over all time: what moved calls have saved, and what Spangate has paid for.
    saved_usd: float
    spent_usd: float
    next_step: NextStep
    #: Dearest first.
    uses: list[UseSummary]

    @property
    def figures(self) -> dict[str, float]:
        return {key: getattr(self, f"{key}_usd") for key in words.FIGURES}


@dataclass(slots=True)
class _UseTraffic:
    task: str
    use: str
    #: Its last week, which monthly figures go by, and its latest hour or day.
    week: Lines = field(default_factory=dict)
    lately: Lines = field(default_factory=dict)
    #: The week's calls and known costs, for a month.
    monthly_calls: float = 0
    monthly_usd: dict[CallKind, float] = field(default_factory=dict)
    offers: list["_Offer"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Offer:
    """What one gate means for one use."""

    gate: str
    status: GateStatus
    family: str
    #: If all the use's calls that the gate covers were on its candidate.
    usd: float | None
    #: The share of those calls that is now, and that was over the week.
    moved: float
    moved_in_week: float

    @property
    def state(self) -> UseState:
        return words.state_of(self.status, self.moved)

    @property
    def saving(self) -> float:
        return max(self.usd or 0, 0)


def overview_of(
    connection: Connection,
    config: Config,
    now: float,
    known: Mapping[str, GateStatus] | None = None,
) -> Overview:
    """``known`` has the statuses that the caller has read already."""
    with shared_reads(connection):
        declared = [declaration_of(connection, config, n) for n in gate_names(connection, config)]
        unread = [each for each in declared if each.name not in (known or {})]
        statuses = {**(known or {}), **gate_statuses(connection, unread, now)}
        by_task = {
            task: _traffic_of(connection, config, task, now) for task in billing.tasks(connection)
        }
        realised: dict[tuple[str, str], dict[frozenset[str] | None, float]] = defaultdict(dict)
        for each in declared:
            status, scope = statuses[each.name], each.scope(connection)
            own = realised[scope.task, each.candidate_family]
            own[scope.keys] = max(own.get(scope.keys, 0), status.realised_savings_usd or 0)
            # Nothing is waited for from a single look that is unfinished or has lapsed.
            if each.test.anytime or (status.final and status.holds):
                _share_out(each, status, _covered(by_task, config, scope, each.gate.task))
        screened = screened_rows(connection, now)
        halt = words.halt_step(halts_to_mend(connection, config, now))
        spent = ledger.balances(connection, now)[ledger.Window.TOTAL].booked
    every = [each for own in by_task.values() for each in own.values()]
    found = [_summary(each, screened, alone=len(by_task[each.task]) == 1) for each in every]
    found.sort(key=lambda each: (-(each.spend_usd or 0), each.name))
    budget, has_calls = words.budget_step(statuses.values()), any(each.week for each in every)
    return Overview(
        spend_usd=sum(each.spend_usd or 0.0 for each in found),
        safe_usd=sum(each.safe_usd for each in found),
        cut_usd=sum(each.cut_usd for each in found),
        testing_usd=sum(each.testing_usd for each in found),
        partly_unpriced=any(
            kind.answered and kind not in each.monthly_usd for each in every for kind in each.week
        ),
        # A gate on the whole task counts the same calls as those on its uses.
        saved_usd=sum(max(own.pop(None, 0.0), sum(own.values())) for own in realised.values()),
        spent_usd=to_usd(spent),
        next_step=_next_step(found, budget, halt) if has_calls else words.CONNECT,
        uses=found,
    )


def _traffic_of(
    connection: Connection, config: Config, task: str, now: float
) -> dict[str, _UseTraffic]:
    if billing.has_stopped(connection, task):
        return {}
    volume, costs = billing.volume(connection, task, now), TrafficCosts(config, now)
    found: dict[str, _UseTraffic] = {}
    for use, lines in _by_use(config, volume.lines).items():
        found[use] = own = _UseTraffic(task, use, lines, lines)
        own.monthly_calls = volume.to_a_month * sum(sums.calls for sums in lines.values())
        for kind, sums in lines.items():
            if (cost := costs.today(kind, sums)) is not None:
                own.monthly_usd[kind] = to_usd(cost) * volume.to_a_month
    # So that a switch or a rollback shows within the hour, and within the day for a quiet use.
    for span in DAY, HOUR:
        for use, lines in _by_use(config, billing.lines(connection, task, now - span)).items():
            if use in found:
                found[use].lately = lines
    return found


def _by_use(config: Config, lines: Lines) -> dict[str, Lines]:
    found: dict[str, Lines] = defaultdict(dict)
    for kind, sums in lines.items():
        found[uses.name_of(config, kind.task, kind.use)][kind] = sums
    return found


def _covered(
    by_task: dict[str, dict[str, _UseTraffic]], config: Config, scope: uses.Scope, name: str
) -> list[_UseTraffic]:
    """A gate without traffic gets a row too, or nobody would see that it waits."""
    own = by_task.setdefault(scope.task, {})
    if scope.keys is None:
        names = list(own) or [""]
    else:
        named = {uses.name_of(config, scope.task, key) for key in scope.keys}
        names = sorted(named & own.keys()) or [name.rpartition("/")[2]]
    return [own.setdefault(use, _UseTraffic(scope.task, use)) for use in names]


def _share_out(declaration: Declaration, status: GateStatus, covered: list[_UseTraffic]) -> None:
    """Each use gets the part of the saving that it has of the cost before any switch."""
    basis, usd = status.saving_basis, status.projected_monthly_savings_usd
    replied = {model_family(name) for name in status.candidate_versions}
    dearer = basis.before_usd / basis.after_usd if basis and basis.after_usd else 1
    # The calls outside a `where` are not meant to move.
    calls = sum(each.monthly_calls for each in covered)
    in_slice = basis.calls_a_month / calls if declaration.gate.where and basis and calls else 1

    def is_moved(kind: CallKind) -> bool:
        return declaration.has_moved(kind, replied)

    def moved(lines: Lines) -> float:
        answered = {kind: sums.calls for kind, sums in lines.items() if kind.answered}
        ours = sum(count for kind, count in answered.items() if is_moved(kind))
        return min(ours / (sum(answered.values()) * in_slice or 1), 1)

    weights = [
        sum(c * (dearer if is_moved(k) else 1) for k, c in each.monthly_usd.items() if not k.reason)
        for each in covered
    ]
    if not any(weights):
        weights = [each.monthly_calls or 1 for each in covered]
    for each, weight in zip(covered, weights, strict=True):
        # A test says nothing of a use none of whose calls can be replayed.
        if len(covered) == 1 or any(not kind.reason for kind in each.week):
            part = None if usd is None else usd * weight / sum(weights)
            family, shares = declaration.candidate_family, map(moved, (each.lately, each.week))
            each.offers.append(_Offer(declaration.name, status, family, part, *shares))


def _summary(traffic: _UseTraffic, screened: Mapping[str, PlanRow], *, alone: bool) -> UseSummary:
    name = traffic.task if alone or not traffic.use else f"{traffic.task}/{traffic.use}"
    spend = sum(traffic.monthly_usd.values()) if traffic.monthly_usd else None
    passed = [each for each in traffic.offers if each.state in _PASSED]
    # Two gates with one candidate see the same calls move.
    in_use = {each.family: each for each in sorted(passed, key=lambda each: each.saving)}
    cut = sum(each.saving * each.moved for each in in_use.values())

    def further(offer: _Offer) -> float:
        # For a week, a saving is still priced against the model that others have since replaced.
        others = (each for family, each in in_use.items() if family != offer.family)
        stale = sum(each.saving * max(each.moved - each.moved_in_week, 0) for each in others)
        return max(offer.saving * (1 - offer.moved) - stale, 0)

    safe = max(map(further, passed), default=0.0)
    row = screened.get(f"{traffic.task}/{traffic.use}")
    under_way = (_as_planned(each, row) for each in traffic.offers if each.state in _UNDER_WAY)
    tested = max(map(further, under_way), default=0)
    # Once a use has moved, another pass is news only if it saves more.
    switched = any(each.state is UseState.SWITCHED for each in passed)
    telling = (o for o in traffic.offers if not switched or o.state != UseState.SAFE or further(o))
    lead = min(telling, key=lambda o: (_ORDER.index(o.state), -further(o)), default=None)
    if lead:
        state, step = lead.state, words.gate_step(lead.state, lead.gate, lead.status)
        said = words.sentence(state, lead.status, lead.usd, lead.moved)
    elif row:
        state, said, step = words.screened(row)
    elif any(not kind.reason for kind in traffic.week):
        state, step = UseState.UNTESTED, words.plan_step(spend)
        said = state.title_words
    else:
        state, step = UseState.UNTESTABLE, words.doctor_step(name)
        said = f"{state.title_words}: its calls cannot be replayed"
    main = max(traffic.lately, key=lambda kind: traffic.lately[kind].calls, default=CallKind(""))
    if ends := end_of(main):
        state, said, step = words.retiring(state, said, step, ends)
    return UseSummary(
        task=traffic.task,
        name=name,
        model=main.model,
        spend_usd=spend,
        safe_usd=safe,
        cut_usd=float(cut),
        testing_usd=max(tested - safe, 0.0),
        state=state,
        words=said,
        gate=lead.gate if lead else None,
        next_step=step,
    )


def _as_planned(offer: _Offer, row: PlanRow | None) -> _Offer:
    """Until a gate has measured its saving, the plan's figure for its candidate stands."""
    if offer.status.pairs or offer.usd is not None or not row or row.is_a_guess:
        return offer
    same = row.proposal is not None and model_family(row.proposal) == offer.family
    return replace(offer, usd=row.monthly_saving_usd) if same else offer


def _next_step(found: list[UseSummary], budget: NextStep | None, halt: NextStep | None) -> NextStep:
    def having(*states: UseState) -> list[UseSummary]:
        return [each for each in found if each.state in states]

    def steps() -> Iterator[NextStep]:
        yield from (each.next_step for each in having(UseState.ROLL_BACK))
        waiting = having(UseState.NEEDS_REVIEWS, UseState.STUCK)
        yield from _by_stake([*(each for each in having(UseState.SAFE) if each.safe_usd), *waiting])
        yield from filter(None, [budget])
        running = _by_stake(having(UseState.TESTING))
        yield from (step for step in running if step.command)
        yield from (each.next_step for each in having(UseState.WORTH_TESTING))
        yield from filter(None, [halt])  # Another plan would only meet it again.
        untested = having(UseState.UNTESTED)
        usd, whole = (sum(each.spend_usd or 0 for each in part) for part in (untested, found))
        if untested and usd >= _WORTH_A_PLAN * whole:
            yield words.plan_step(usd)
        yield from running
        yield from (each.next_step for each in having(UseState.SAFE))
        if len(having(UseState.UNTESTABLE)) == len(found):
            yield found[0].next_step

    return next(steps(), words.NOTHING)


def _by_stake(found: Iterable[UseSummary]) -> list[NextStep]:
    """A gate on several uses has all of theirs at stake. What may yet fail counts half."""
    stakes: dict[NextStep, float] = defaultdict(float)
    for each in found:
        sure = each.state is UseState.SAFE
        stakes[each.next_step] += each.safe_usd if sure else each.testing_usd / 2
    return sorted(stakes, key=lambda step: -stakes[step])
