"""Tasks: their traffic, their models side by side, and their A/B tests."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from http import HTTPStatus

import orjson

from spangate_core.clock import DAY, day_of
from spangate_core.config import Config
from spangate_core.records.calls import model_family
from spangate_core.records.cases import Partition
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls, uses
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Labels, Tally
from spangate_core.store.reports import browsing
from spangate_gate.explore.abtest import reading
from spangate_gate.explore.abtest.result import AbResult
from spangate_gate.explore.compare import comparison
from spangate_gate.explore.compare.comparison import Comparison, NothingToCompare
from spangate_gate.explore.forecast import with_judge
from spangate_gate.gates.traffic_costs import TrafficCosts
from spangate_gate.web.parameters import Named, OfTask, Page, Paging, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site

_DAYS = 30
_SAMPLED_CALLS, _MOST_KINDS = 200, 20
_PLACEHOLDER = re.compile(rb"<([A-Z][A-Z0-9_]{0,63})_[0-9a-f]{12}>")


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskView:
    name: str
    #: Those that the store holds, and all that were ever recorded, which the cost is of.
    calls: int
    recorded_calls: int = 0
    cases: dict[str, int]
    #: Calls, by why they are not cases.
    not_replayable: dict[str, int]
    #: What the application spent, on all but the unpriced calls.
    cost_usd: float = 0
    unpriced_calls: int = 0


@dataclass(frozen=True, slots=True)
class Served:
    model: str
    calls: int
    cost_usd: float
    unpriced_calls: int


@dataclass(frozen=True, slots=True)
class Redactions:
    """Placeholders in the newest calls outside the seal, wherever they were redacted."""

    sampled_calls: int
    by_kind: dict[str, int]


@dataclass(frozen=True, slots=True)
class TaskDetail:
    task: TaskView
    calls_by_day: dict[str, int]
    models: list[Served]
    redactions: Redactions
    #: The stored calls of each use of a whole task. `TASK/USE` names one wherever a task is asked.
    uses: dict[str, int]
    #: The same, with the calls that have since been removed.
    recorded_by_use: dict[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class AbTestView:
    name: str
    #: By arm.
    outcomes: dict[str, int]
    min_outcomes: int
    #: Is ``None`` until it is final, since anything more would be an early read.
    result: AbResult | None


class AbTests(OfTask, Paging):
    pass


async def tasks(site: Site, asked: Paging) -> Page[TaskView]:
    """Each task's calls, cases and cost, busiest first."""
    config, now = site.config, site.clock()

    def query(connection: Connection) -> list[TaskView]:
        costs, views = TrafficCosts(config, now), _tasks(connection, config).values()
        return [_with_cost(view, _served(connection, costs, Scope(view.name))) for view in views]

    return page_of(await site.quick.read(query), asked)


async def task(site: Site, asked: Named) -> TaskDetail:
    """One task's volume by day, its cost by model, and what was redacted."""
    config, now, name = site.config, site.clock(), asked.name

    def query(connection: Connection) -> TaskDetail:
        view = require_task(connection, config, name)
        scope = uses.scope_of(connection, config, name)
        daily = browsing.calls_by_day(connection, scope, now - _DAYS * DAY, now + DAY)
        models = _served(connection, TrafficCosts(config, now), scope)
        by_day = {day: daily[day] for day in days_until(now, _DAYS)}
        by_use = uses.count_calls(connection, config, name) if scope.keys is None else {}
        recorded = Counter[str]()
        for kind, sums in billing.within(scope, billing.lines(connection, scope.task)).items():
            recorded[uses.name_of(config, scope.task, kind.use)] += sums.calls
        redactions, ever = _redactions(connection, scope), dict(recorded.most_common())
        return TaskDetail(_with_cost(view, models), by_day, models, redactions, by_use, ever)

    return await site.quick.read(query)


async def compared(site: Site, asked: OfTask, *, wait: bool = True) -> Comparison:
    """As `compare --json`, on the answers as last graded. Its `evidence` is left empty."""
    settings, now = site.settings(), site.clock()

    def query(connection: Connection) -> Comparison:
        try:
            wanted = comparison.ComparisonRequest(task=asked.task)
            config = with_judge(connection, settings.config, asked.task, now)
            return replace(comparison.compare(connection, config, wanted, now), evidence={})
        except NothingToCompare as error:
            raise HttpError(HTTPStatus.NOT_FOUND, str(error)) from None

    await site.quick.read(require_task, settings.config, asked.task)
    return await site.memo.get((settings, asked.task), lambda: site.slow.read(query), wait=wait)


async def abtests(site: Site, asked: AbTests) -> Page[AbTestView]:
    """A task's A/B tests from the config: their progress, and each result once it is final."""

    def query(connection: Connection, config: Config) -> list[AbTestView]:
        require_task(connection, config, asked.task)
        found = []
        for name, test in config.abtests.items():
            if uses.is_within(test.task, asked.task):
                so_far = reading.standing(connection, test)
                counts = (so_far.a.outcomes, so_far.b.outcomes) if so_far else (0, 0)
                found.append(
                    AbTestView(
                        name=name,
                        outcomes=dict(zip((test.a, test.b), counts, strict=True)),
                        min_outcomes=(so_far or test).min_outcomes,
                        result=so_far if so_far and so_far.final else None,
                    )
                )
        return found

    return page_of(await site.quick.read(query, site.config), asked)


def require_task(connection: Connection, config: Config, name: str) -> TaskView:
    if (scope := uses.scope_of(connection, config, name)).keys is not None:
        if missing := uses.why_missing(connection, config, name):
            raise HttpError(HTTPStatus.NOT_FOUND, f"The {missing}")
        reasons, cases = browsing.count_use(connection, scope)
        return TaskView(
            name=name,
            calls=reasons.total(),
            cases={part.value: cases[part] for part in Partition},
            not_replayable={reason: count for reason, count in reasons.most_common() if reason},
        )
    if (found := _tasks(connection, config).get(name)) is None:
        raise HttpError(HTTPStatus.NOT_FOUND, "There is no task of that name.")
    return found


def days_until(now: float, count: int) -> list[str]:
    return [day_of(now - ago * DAY) for ago in reversed(range(count))]


def _tasks(connection: Connection, config: Config) -> dict[str, TaskView]:
    counted = tallies.read_all(connection)
    cases, reasons = (_by_task(counted[each]) for each in (Tally.CASES, Tally.NOT_REPLAYABLE))
    held = Counter({name: count for (name, _), count in counted[Tally.CALLS].items() if count})
    named = [e.task for e in config.gates.values()] + [e.task for e in config.abtests.values()]
    held.update(
        {uses.scope_of(connection, config, each).task: 0 for each in [*config.tasks, *named]}
    )
    return {
        name: TaskView(
            name=name,
            calls=count,
            cases={part.value: cases[name][part] for part in Partition},
            not_replayable=dict(reasons[name].most_common()),
        )
        for name, count in held.most_common()
    }


def _served(connection: Connection, costs: TrafficCosts, scope: Scope) -> list[Served]:
    counts, cost, unpriced = Counter[str](), Counter[str](), Counter[str]()
    for kind, sums in billing.lines(connection, scope.task).items():
        if not scope.holds(kind.task, kind.use):
            continue
        model = model_family(kind.model)
        counts[model] += sums.calls
        cost[model] += costs.recorded(kind, sums) or 0
        unpriced[model] += sums.calls if costs.lacks_cost(kind, sums) else 0
    return [Served(m, count, to_usd(cost[m]), unpriced[m]) for m, count in counts.most_common()]


def _with_cost(view: TaskView, models: list[Served]) -> TaskView:
    cost, unpriced = sum(m.cost_usd for m in models), sum(m.unpriced_calls for m in models)
    recorded = sum(each.calls for each in models)
    return replace(view, recorded_calls=recorded, cost_usd=cost, unpriced_calls=unpriced)


def _by_task(counted: dict[Labels, int]) -> defaultdict[str, Counter[str]]:
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (name, label), count in counted.items():
        if count:
            found[name][label] = count
    return found


def _redactions(connection: Connection, scope: Scope) -> Redactions:
    """A collector's counters are its own and not by task, and miss what a sidecar redacted."""
    start = calls.before_last(connection, scope, _SAMPLED_CALLS)
    listed = calls.page(connection, scope, start, _SAMPLED_CALLS)
    sampled = [each.filed.call for each in listed if not each.sealed]
    texts = (orjson.dumps([call.request, call.output]) for call in sampled)
    kinds = Counter(kind.decode().lower() for t in texts for kind in _PLACEHOLDER.findall(t))
    return Redactions(len(sampled), dict(kinds.most_common(_MOST_KINDS)))
