"""What each use costs and asks of a model: from the bill's sums and its newest few calls."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date

from spangate_core.clock import DAY, DAYS_A_MONTH, day_of
from spangate_core.config import Config, Gate
from spangate_core.prices.catalogue import Feature, ModelFacts
from spangate_core.records.calls import Call, Reason
from spangate_core.records.cases import is_trusted
from spangate_core.records.media import media_in
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Verdict
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls, cases, uses
from spangate_core.store.cases.billing import CallKind, Lines, Sums, Volume
from spangate_core.store.cases.open_calls import OPEN_PARTITIONS
from spangate_core.store.cases.uses import Scope
from spangate_core.store.gates import gates
from spangate_gate.gates.basis import holds_prose
from spangate_gate.gates.declaration import has_own_grader
from spangate_gate.gates.sampling import stride_for
from spangate_gate.gates.savings import covered_calls
from spangate_gate.gates.traffic_costs import COUNTED, TrafficCosts, retiring_model
from spangate_gate.grade.pairs import can_settle

_NEWEST_CALLS = 100
_LEAST_COVERAGE: float = Gate.model_fields["min_coverage"].default


@dataclass(frozen=True, slots=True, kw_only=True)
class Demand:
    task: str
    use: str
    #: Of the calls that have a price.
    volume: Volume
    #: What its dearest model's calls are filed under.
    served: CallKind
    monthly_usd: float | None
    ending: ModelFacts | None
    #: Why no gate could test it.
    obstacle: str | None
    #: Open calls that can be replayed. Their content must not be shown or stored.
    sample: list[Call]
    prose: bool
    needs_reviews: bool
    #: About how many pairs a gate could draw now, and how many more a day brings.
    sealed: float
    sealed_a_day: float
    #: The configured gates on it that have not failed, and the candidates of those that have.
    gates: list[str]
    failed: list[str]

    @property
    def name(self) -> str:
        return f"{self.task}/{self.use}"

    @property
    def tokens(self) -> Sums:
        lines = self.volume.lines.items()
        return Sums.total(s for kind, s in lines if not kind.reason and kind.pricing in COUNTED)

    @property
    def features(self) -> set[Feature]:
        requests = [each.request for each in self.sample]
        needed = {
            Feature.TOOLS: any(each.tools for each in requests),
            Feature.SCHEMAS: any("json_schema" in (e.response_format or {}) for e in requests),
            Feature.IMAGES: any(media_in(each.messages) for each in requests),
        }
        return {feature for feature, is_needed in needed.items() if is_needed}

    @property
    def longest_input(self) -> int:
        means = (s.input // s.calls for k, s in self.volume.lines.items() if s.calls and k.answered)
        return max([0, *means, *(each.usage.input_tokens or 0 for each in self.sample)])

    @property
    def effort(self) -> str | None:
        stated = Counter(str(e.request.params.get("reasoning_effort") or "") for e in self.sample)
        return max(stated, key=stated.__getitem__, default="") or None

    def ends_within(self, days: int, now: float) -> bool:
        retires = self.ending.retires if self.ending else None
        return retires is not None and (retires - date.fromisoformat(day_of(now))).days <= days


def demands_of(
    connection: Connection, config: Config, now: float, only: str | None = None
) -> list[Demand]:
    """Return the uses with recent calls, the dearest first. ``only`` may be ``TASK/USE``."""
    scopes = map(Scope, billing.tasks(connection))
    costs, found = TrafficCosts(config, now), []
    for scope in [uses.require(connection, config, only)] if only else scopes:
        if billing.has_stopped(connection, scope.task):
            continue
        volume = billing.volume(connection, scope.task, now).within(scope)
        kept_days = min(config.curation.retention / DAY, DAYS_A_MONTH)
        kept = _by_use(
            config, billing.lines(connection, scope.task, volume.until - kept_days * DAY)
        )
        stored = sum(sums.calls for lines in kept.values() for sums in lines.values())
        sampled = min(config.curation.max_cases_per_task / (stored or 1), 1)
        for use, lines in _by_use(config, volume.lines).items():
            own, held = replace(volume, lines=lines), covered_calls(kept[use]) * sampled
            found.append(_demand(connection, config, costs, use, own, held))
    return sorted(found, key=lambda each: (-(each.monthly_usd or 0), each.name))


def _by_use(config: Config, lines: Lines) -> defaultdict[str, Lines]:
    found: defaultdict[str, Lines] = defaultdict(dict)
    for kind, sums in lines.items():
        if kind.use and sums.calls:
            found[uses.name_of(config, kind.task, kind.use)][kind] = sums
    return found


def _demand(
    connection: Connection,
    config: Config,
    costs: TrafficCosts,
    use: str,
    volume: Volume,
    held: float,
) -> Demand:
    lines = volume.lines
    spent = {kind: costs.today(kind, sums) for kind, sums in lines.items()}
    served = max(lines, key=lambda kind: (not kind.reason, spent[kind] or 0, lines[kind].calls))
    known = [each for each in spent.values() if each is not None]
    name, scope = f"{served.task}/{use}", Scope(served.task, uses.keys_of(config, served.task, use))
    task = config.task(name)
    newest = calls.page(
        connection, scope, calls.before_last(connection, scope, _NEWEST_CALLS), _NEWEST_CALLS
    )
    opened = (e.filed for e in newest if not e.sealed and e.filed.partition in OPEN_PARTITIONS)
    sample = [each for each in opened if each.case]
    prose = 2 * sum(holds_prose(each.call.output or {}) for each in sample) > len(sample)
    entries = cases.entries(connection, {each.case or "" for each in sample}).values()
    trusted = sum(is_trusted(each.provenance) for each in entries) >= 0.95 * (len(entries) or 1)
    stride = stride_for(Counter(each.filed.conversation for each in newest).values())
    pairs_a_call = (task.partitions or config.curation.partitions).decision / 100 / stride
    failed = {
        key: gates.get(connection, key).verdict == Verdict.FAILS
        for key, gate in config.gates.items()
        if gate.task == name
    }
    return Demand(
        task=served.task,
        use=use,
        volume=replace(volume, lines={k: s for k, s in lines.items() if costs.served(k)}),
        served=served,
        monthly_usd=to_usd(sum(known)) * volume.to_a_month if known else None,
        ending=retiring_model(served),
        obstacle=_obstacle(lines, served, costs),
        sample=[each.call for each in sample],
        prose=prose,
        needs_reviews=not (has_own_grader(task) or (trusted and can_settle(task, prose=prose))),
        sealed=held * pairs_a_call,
        sealed_a_day=covered_calls(lines) / volume.days * pairs_a_call,
        gates=[key for key in failed if not failed[key]],
        failed=[config.gates[key].candidate for key in failed if failed[key]],
    )


def _obstacle(lines: Lines, served: CallKind, costs: TrafficCosts) -> str | None:
    answered = {kind: sums for kind, sums in lines.items() if kind.answered} or lines
    reasons = Counter[str]()
    for kind, sums in answered.items():
        reasons[kind.reason] += sums.calls
    share = reasons.pop("", 0) / sum(sums.calls for sums in answered.values())
    if share < _LEAST_COVERAGE:
        seen = "None of its calls can be replayed."
        if share:
            seen = (
                f"Only {int(100 * share)}% of its calls can be replayed, and a verdict must "
                f"speak for {_LEAST_COVERAGE:.0%}."
            )
        return f"{seen} {Reason(reasons.most_common(1)[0][0]).advice}"
    if served.pricing not in COUNTED:
        return "Its calls have no token counts, so no saving can be worked out."
    if costs.served(served) is None:
        return f"{served.model} has no known price. `spangate doctor` shows what to add."
    return None
