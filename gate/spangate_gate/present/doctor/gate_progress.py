"""How far off a gate's verdict is, by the rules that its runs will apply.

The pairs come from the gate's own test, run on an equal candidate that differs on one pair in ten.
That lies between the median and the 75th percentile of simulated runs. Until pairs are graded,
their cost is the recorded token counts at each model's price, which is too low for a model that
writes or reasons more than production's. Imported calls do not count as daily traffic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from spangate_core.clock import DAY, day_of
from spangate_core.config.section import suggest
from spangate_core.config.settings import Settings
from spangate_core.records.money import to_usd
from spangate_core.store.cases.billing import VOLUME_DAYS
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates import gates
from spangate_core.store.reports.survey import Survey
from spangate_core.store.spend.ledger import Window
from spangate_core.text import counted
from spangate_gate.decide.evidence import Evidence
from spangate_gate.decide.stats import sequential
from spangate_gate.gates.basis import passed
from spangate_gate.gates.coverage import hold_for, usable_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.pair_costs import PairCost
from spangate_gate.gates.schedule import next_run, runs_a_day
from spangate_gate.holds import Lack
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.present.doctor import forecast
from spangate_gate.present.doctor.gate_state import GateState
from spangate_gate.present.doctor.libraries import is_imported
from spangate_gate.present.doctor.readiness import check_halts, check_keys, check_money, told
from spangate_gate.replay.limits import limits_of

# Fewer pairs than this say less about the rest than the assumption does.
_TREND_PAIRS = 30
#: A candidate that is as good, and differs on one pair in ten.
_AS_GOOD = [0] * 4 + [-1] + [0] * 9 + [1] + [0] * 5
_LONGEST_TEST = 100_000


class GateProgress:
    def __init__(
        self,
        settings: Settings,
        declaration: Declaration,
        surveyed: Survey,
        standing: GateState,
        now: float,
    ) -> None:
        config, self._gate = settings.config, declaration.gate
        self._config, self._declaration, self._now = config, declaration, now
        self._survey, self._standing = surveyed, standing
        self._rule = standing.rule or declaration.rule
        self._threshold = self._rule.threshold / self._rule.scale
        scope = standing.scope or Scope(self._gate.task)
        self._task, of_task = scope.task, surveyed.recent.get(scope.task, [])
        self._recent = [each for each in of_task if scope.holds(scope.task, each.use)]
        self._in_use = len(self._recent) / (len(of_task) or 1)
        self._whole = [each for each in self._recent if not each.call.reason]
        # Recent cases of any partition stand for the sealed ones that are still to come.
        self._typical = [each.case for each in self._recent if each.case]
        self._cost = PairCost(settings, declaration, self._recent, standing.scores, now)
        self._reservation = self._cost.reservation()
        self._halts = self._cost.planner.halts_on(declaration.called, standing.halted)
        self._limits = limits_of(config.budget) + limits_of(self._gate.budget, declaration.name)
        self._live = [each for each in self._recent if not is_imported(each.call.library)]
        self._calls_a_day = standing.calls_a_day * self._live_share()

    def findings(self) -> list[Notice]:
        found = [
            *check_keys(self._cost),
            *check_halts(self._halts),
            *check_money(self._config, self._cost, self._limits, self._standing),
            *self._cases_and_forecast(),
        ]
        found += self._runs({each.code for each in found})
        order = list(Severity)
        return [
            replace(each, task=self._gate.task, gate=self._declaration.name)
            for each in sorted(found, key=lambda each: order.index(each.severity))
        ]

    def _cases_and_forecast(self) -> Iterator[Notice]:
        gate, epoch = self._gate, self._standing.epoch
        if gate.decided_by == "judge" and (self._standing.distrust or not self._standing.rule):
            seen = "Its judge abstains, so no pair is drawn and nothing is spent."
            fix = self._standing.distrust or f"Begin with `spangate judge prepare {gate.task}`."
            yield Notice(Code.GRADING_REFUSED, Severity.BLOCKER, seen, fix)
            return
        if self._standing.coverage.problem:
            yield self._uncovered()
            return
        pace = self._pace()
        if epoch and epoch.finding and epoch.closed_at is not None:
            seen = f"Decided: {epoch.finding.verdict}. {epoch.finding.reason}"
            if not passed(epoch):
                again = day_of(epoch.closed_at + gate.window)
                seen += f" It is tested again from {again}, or sooner if you change its terms."
            facts = {"verdict": epoch.finding.verdict}
            yield Notice(Code.DECIDED, Severity.NOTE, seen, facts=facts)
            if not passed(epoch):
                return
        else:
            yield from (lacks := list(self._lacks(pace)))
            if self._halts or any(each.severity is Severity.BLOCKER for each in lacks):
                return
            yield from self._estimate(pace)
        watched = self._cost.of_a_pair(watched=True)
        pace = replace(pace, usd_a_pair=None if watched is None else to_usd(watched))
        yield from forecast.describe_watch(gate, pace, self._standing.monthly_saving_usd)

    def _uncovered(self) -> Notice:
        coverage, attribute = self._standing.coverage, self._standing.unknown_attribute
        held = hold_for(coverage)
        seen, _, fix = told(held).partition(". ")
        if attribute:
            facts = {"attribute": attribute}
            return Notice(Code.UNKNOWN_ATTRIBUTE, Severity.BLOCKER, f"{seen}.", fix, facts=facts)
        code = Code.GRADING_REFUSED if held.cause is Lack.GRADING else Code.LOW_COVERAGE
        measured = {"coverage": coverage.share, "uncovered": coverage.missing}
        return Notice(code, Severity.BLOCKER, f"{seen}.", fix, facts=measured)

    def _lacks(self, pace: forecast.Pace) -> Iterator[Notice]:
        task, known = self._task, self._survey.calls
        if task not in known:
            seen, fix = f'No call has arrived for task "{task}".', "Send it traffic."
            if removed := sum(self._survey.of_task(Tally.RETIRED, task).values()):
                seen = f'Task "{task}" is empty: retention has removed {counted(removed, "call")}.'
                fix = "Send it traffic, and raise curation.retention to keep that for longer."
            elif known:
                fix = (
                    f"{suggest(task, known)} Otherwise give the task a `match`, or set the span "
                    "attribute spangate.task."
                )
            yield Notice(Code.TASK_WITHOUT_TRAFFIC, Severity.BLOCKER, seen, fix)
            return
        if missing := self._standing.missing_use:
            seen, _, fix = missing.rpartition('". ')
            yield Notice(Code.TASK_WITHOUT_TRAFFIC, Severity.BLOCKER, f'T{seen[1:]}".', fix)
            return
        found = self._typical
        usable, refusal = usable_of(found, self._declaration)
        if refusal and len(usable) < len(found):
            cause, _, fix = refusal.removesuffix(".").partition(". ")
            yield Notice(
                Code.GRADING_REFUSED,
                Severity.WARNING if usable or pace.ready else Severity.BLOCKER,
                f"{len(found) - len(usable):,} of {counted(len(found), 'case')} will not be drawn: "
                f"{cause}.",
                f"{fix or 'Name a model as the reference'}.",
            )
        elif not pace.ready and not pace.new_a_day:
            if not self._decision_share():
                cause, fix = "its `decision` share is 0", "Raise it under `partitions`."
            elif not self._whole:
                cause, fix = "its calls cannot be replayed", "Mend what is reported for the task."
            elif not self._calls_a_day:
                cause, fix = (
                    "it had no live call in the last 7 days",
                    "Send or import more traffic.",
                )
            else:
                cause = "its calls repeat earlier ones, were marked wrong or may not be judged"
                fix = "Send distinct requests, with corrections and without a ban on judging."
            seen = f'Task "{task}" has no unused sealed case, and none is coming: {cause}.'
            yield Notice(Code.SEALED_CASES, Severity.BLOCKER, seen, fix)

    def _estimate(self, pace: forecast.Pace) -> Iterator[Notice]:
        gate, done = self._gate, len(self._standing.scores)
        superiority = self._rule.superiority
        tied = None if superiority else self._pairs_to_pass([0])
        if done < _TREND_PAIRS and superiority:
            total = self._pairs_to_pass([min(gate.margin + 0.1, 1)])
            assumption = f"if {gate.candidate} gains 0.1 more than the margin on every pair"
        elif done < _TREND_PAIRS:
            total = self._pairs_to_pass(_AS_GOOD)
            assumption = f"if {gate.candidate} is as good and differs on one pair in ten"
        else:
            total = self._pairs_by_trend()
            assumption = f"if the rest are like the {done:,} so far, which is a rough guide"
        if total is None or total > gate.max_pairs:
            hopeless = not superiority and (tied is None or tied > gate.max_pairs)
            needs, case = (tied, "even if every pair ties") if hopeless else (total, assumption)
            amount = f"about {needs:,}" if needs else f"over {_LONGEST_TEST:,}"
            yield Notice(
                Code.MAX_PAIRS,
                Severity.WARNING,
                f"The test stops undecided at max_pairs ({gate.max_pairs:,}), and needs {amount} "
                f"pairs {case}.",
                "Raise max_pairs or widen margin. Once a pair is graded, either starts a stricter "
                "attempt.",
                facts={"pairs": needs},
            )
            total, assumption = gate.max_pairs, "if the test runs to max_pairs"

        def ahead(count: int) -> forecast.Forecast:
            return forecast.forecast(max(count - done, 1), gate, pace, self._now)

        if_tied = ahead(tied) if tied and done < _TREND_PAIRS and tied <= gate.max_pairs else None
        yield forecast.describe(gate, pace, ahead(total), assumption, if_tied)

    def _pairs_to_pass(self, pattern: Sequence[float]) -> int | None:
        gate, rule = self._gate, self._rule
        for length in (2000, _LONGEST_TEST):  # Most tests are short, and the long one is slow.
            differences = np.resize(pattern, length)
            if found := sequential.first_above(differences, self._threshold, rule.alpha):
                return max(found, gate.min_pairs)
        return None

    def _pairs_by_trend(self) -> int | None:
        standing, gate = self._standing, self._gate
        finding = standing.epoch and standing.epoch.finding
        more = finding.pairs_needed if finding else None
        if more is None:  # Not on course to pass. Failing is the same test, mirrored.
            losses = -Evidence(standing.scores, self._rule.scale).highest
            more = sequential.pairs_needed(losses, -self._threshold, self._rule.alpha)
        return None if more is None else max(len(standing.scores) + more, gate.min_pairs)

    def _runs(self, reported: set[Code]) -> Iterator[Notice]:
        record = self._standing.record
        if not self._standing.running:
            seen = "No daemon is running this gate as the config now declares it."
            fix = (
                "Start `spangate serve`. A running one reloads the config on save, or logs why not."
            )
            yield Notice(Code.GATE_NOT_RUNNING, Severity.WARNING, seen, fix)
        if record and record.hold_cause == Lack.HALT:  # It is reported already, or lifted since.
            return
        same: dict[str, set[Code]] = {
            Lack.PROVIDER: {Code.PROVIDER_KEY},
            Lack.BUDGET: {Code.NO_BUDGET, Code.BUDGET_TOO_SMALL},
            Lack.COVERAGE: {Code.LOW_COVERAGE, Code.UNKNOWN_ATTRIBUTE},
            Lack.GRADING: {Code.GRADING_REFUSED},
            Lack.CASES: {Code.TASK_WITHOUT_TRAFFIC, Code.SEALED_CASES, Code.ESTIMATE},
        }
        if record and record.hold and not reported & same.get(record.hold_cause or "", set()):
            seen, facts = "Its last run stopped short.", {"cause": record.hold_cause}
            yield Notice(Code.GATE_HELD, Severity.WARNING, seen, told(record.hold), facts=facts)

    def _pace(self) -> forecast.Pace:
        standing, declaration, now = self._standing, self._declaration, self._now
        live = usable_of([each.case for each in self._live if each.case], declaration)[0]
        coming = len({each.conversation for each in live})
        # The same calls that the hourly traffic counts.
        calls = sum(e.call.operation == "chat" and not e.call.error for e in self._live)
        record = standing.record or gates.GateRecord(declaration.name)
        due = next_run(declaration, record, record.last_run_at or now)
        cost = self._cost.of_a_pair()

        def room(nanos: int) -> float:
            # A pair starts while its worst case still fits. The nano-dollar absorbs rounding.
            if not cost or nanos < self._reservation:
                return to_usd(max(nanos - self._reservation, 0))
            return to_usd(((nanos - self._reservation) // cost + 1) * cost + 1)

        def tightest(window: Window) -> forecast.BudgetRoom:
            limits = [each for each in self._limits if each.window is window]
            whole, left = min(each.amount for each in limits), min(map(standing.left, limits))
            return forecast.BudgetRoom(room(whole), room(left))

        return forecast.Pace(
            ready=standing.ready + standing.pending,
            new_a_day=self._calls_a_day * coming / (calls or 1) * self._decision_share(),
            first_run_in_days=max(due - now, 0) / DAY,
            runs_a_day=runs_a_day(self._gate.schedule, now),
            usd_a_pair=None if cost is None else to_usd(cost),
            budget={each.window: tightest(each.window) for each in self._limits},
            capacity=self._capacity(),
        )

    def _capacity(self) -> forecast.Capacity | None:
        usable = {each.conversation for each in usable_of(self._typical, self._declaration)[0]}
        if not (sealed := len(usable) * self._decision_share() * self._standing.in_slice):
            return None
        return forecast.Capacity(
            limit=self._config.curation.max_cases_per_task,
            cases=self._survey.cases(self._task),
            sealed_a_case=sealed / len(self._typical) * self._in_use,
            retention_days=self._config.curation.retention / DAY,
        )

    def _live_share(self) -> float:
        """The hourly traffic counts imported calls too, and those are no rate of arrival."""
        since = self._now - VOLUME_DAYS * DAY
        calls = [each.call for each in self._recent if each.call.started_at >= since]
        live = [not is_imported(c.library) for c in calls if c.operation == "chat" and not c.error]
        return fmean(live or [0])

    def _decision_share(self) -> float:
        shares = self._declaration.task.partitions or self._config.curation.partitions
        return shares.decision / 100
