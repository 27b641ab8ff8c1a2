"""A gate that looks once: claim sealed cases, grade them all, and decide for good."""

import random
from dataclasses import dataclass, replace

from spangate_core.clock import Clock
from spangate_core.config.settings import Settings
from spangate_core.records.calibrations import Trust
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Coverage, Epoch, Phase, Verdict
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.engine import audit
from spangate_core.store.gates import epochs, pairs
from spangate_core.store.reports import survey
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import bootstrap
from spangate_gate.decide.verdict import decide
from spangate_gate.gates import lifecycle
from spangate_gate.gates.basis import passed
from spangate_gate.gates.conditions import breach_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import Pool, described, draw, nothing_to_draw, pool_of, uneven
from spangate_gate.gates.lease import Lease
from spangate_gate.gates.pair_costs import PairCost
from spangate_gate.gates.run import Run
from spangate_gate.gates.status import GateStatus, gate_status, status_from
from spangate_gate.gates.traffic import Traffic
from spangate_gate.grade import assertions
from spangate_gate.grade.assertions.quiet import silent
from spangate_gate.grade.threads import in_thread
from spangate_gate.grade.weak_checks import check_grading, read_open
from spangate_gate.holds import Held, Lack
from spangate_gate.notices import Notice, Severity
from spangate_gate.replay.replayer import Replayer

_DISCORDANCES = 0.0, 0.1, 0.25
_RECENT_CALLS = 500


@dataclass(frozen=True, slots=True)
class Resolution:
    #: The share of pairs on which the two models differ.
    discordance: float
    #: The least true difference, candidate minus reference, that passes four times in five.
    difference: float


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleTestEstimate:
    sealed_conversations: int
    pairs: int
    #: ``None`` where the recorded calls have no token counts.
    likely_usd: float | None
    worst_case_usd: float
    passes_from: list[Resolution]


@dataclass(frozen=True, slots=True)
class SingleTestOutcome:
    status: GateStatus
    #: Whether the verdict was there before this look was asked for.
    stored: bool = False
    estimate: SingleTestEstimate | None = None
    #: What stopped it short of a verdict.
    held: Held | None = None
    #: What the task's open cases show to be wrong with its graders.
    warnings: tuple[str, ...] = ()
    #: As measured just now, where nothing was graded.
    coverage: Coverage | None = None


@dataclass(frozen=True, slots=True)
class _Plan:
    """A look that has pairs to grade."""

    epoch: Epoch
    attempt: int
    rule: Rule
    trust: Trust | None
    traffic: Traffic
    #: What it would draw from, until its pairs are claimed.
    pool: Pool | None
    pending: int


class SingleTest:
    def __init__(
        self, settings: Settings, declaration: Declaration, store: Database, clock: Clock
    ) -> None:
        """The gate's ``max_pairs`` is the most that the look takes."""
        self._settings = settings
        self._declaration = declaration
        self._store = store
        self._clock = clock
        self._run: Run | None = None
        self._pending = 0

    @property
    def progress(self) -> tuple[int, int]:
        return self._run.graded if self._run else 0, self._pending

    async def preview(self) -> SingleTestOutcome:
        """Open nothing, and change nothing."""
        outcome = await self._store.read(self._preview)
        if outcome.estimate is None:
            return outcome
        return replace(outcome, warnings=_worded(await self._rehearse()))

    async def take(self, replayer: Replayer, actor: str, rng: random.Random) -> SingleTestOutcome:
        """Raises ``Held`` before anything is opened, if it could call no model or grade nothing."""
        declaration, store = self._declaration, self._store
        # No lease: two at once grade the same pairs, pay once, and the first verdict stored stands.
        lease, held = Lease(store, declaration.name, fence=None), None
        doubts: list[Notice] = []
        await lease.commit(lifecycle.recheck, declaration, self._clock())
        if isinstance(plan := await store.read(self._plan), _Plan):
            replayer.require_ready(*declaration.called)
            doubts = await self._rehearse()
            if plan.pool:
                replayer.cap.require_room((await store.read(self._cost)).reservation())
                _require_working(doubts, declaration)
        else:
            if plan.coverage:
                await lease.commit(
                    lifecycle.note_coverage, declaration, plan.coverage, self._clock()
                )
            if not plan.stored:
                return plan
        assertions.Grader(declaration.task)  # Before the claim, since a grader may be broken.
        self._run = Run(self._settings.config, declaration, lease, replayer, self._clock)
        if isinstance(
            plan := await store.commit(Lane.GATES, self._claim, actor, rng), SingleTestOutcome
        ):
            return plan
        self._pending = plan.pending
        try:
            await self._run.to_the_end(plan.epoch, plan.traffic, plan.trust, rng)
        except Held as error:
            held = error
        await lease.commit(lifecycle.finish, declaration, held, 0, self._clock())
        status = await store.read(gate_status, declaration, self._clock())
        return SingleTestOutcome(
            status, held=None if status.final else held, warnings=_worded(doubts)
        )

    async def _rehearse(self) -> list[Notice]:
        """Try the graders on open cases, where a fault costs no attempt."""
        name, gate = self._declaration.name, self._declaration.gate
        config = self._settings.config.model_copy(update={"gates": {name: gate}})
        recorded = await self._store.read(read_open, config, gate.task)
        with silent():
            found = await in_thread(list, check_grading(config, gate.task, recorded))
        return [each for each in found if each.severity is not Severity.NOTE]

    def _cost(self, connection: Connection) -> PairCost:
        recent = survey.recent(connection, self._declaration.scope(connection), _RECENT_CALLS)
        return PairCost(self._settings, self._declaration, recent, [], self._clock())

    def _preview(self, connection: Connection) -> SingleTestOutcome:
        plan, declaration, now = self._plan(connection), self._declaration, self._clock()
        if isinstance(plan, SingleTestOutcome):
            return plan
        cost, rule = self._cost(connection), plan.rule
        likely, given = cost.of_a_pair(), (rule.alpha, rule.seed)
        estimate = SingleTestEstimate(
            sealed_conversations=len(plan.pool.slots) if plan.pool else 0,
            pairs=plan.pending,
            likely_usd=None if likely is None else to_usd(likely * plan.pending),
            worst_case_usd=to_usd(cost.worst_of_a_pair() * plan.pending),
            passes_from=[
                Resolution(
                    share, rule.threshold + bootstrap.resolution(rule.max_pairs, share, *given)
                )
                for share in _DISCORDANCES
            ],
        )
        if not plan.pool:
            return SingleTestOutcome(gate_status(connection, declaration, now), estimate=estimate)
        reason = "Nothing is opened or decided without --paid."
        return SingleTestOutcome(
            self._unopened(connection, rule, plan.attempt, plan.traffic, reason), estimate=estimate
        )

    def _claim(
        self, connection: Connection, actor: str, rng: random.Random
    ) -> _Plan | SingleTestOutcome:
        """One transaction, so that of two at once only one draws."""
        plan, declaration, now = self._plan(connection), self._declaration, self._clock()

        def log(action: str, what: str) -> None:
            gate, detail = declaration.gate, f"{what}: {described(declaration)}"
            opening = audit.Opening(
                at=now, actor=actor, action=action, subject=gate.task, reason=gate.reason
            )
            audit.record(connection, replace(opening, detail=detail))

        if isinstance(plan, SingleTestOutcome):
            if plan.stored:
                log("repeat", f"the stored verdict, {plan.status.verdict}; nothing opened")
            return plan
        epoch = lifecycle.adopt(connection, declaration, now)
        epoch = lifecycle.take_in(connection, declaration, epoch, plan.traffic, now)
        if not plan.pool:
            log("continue", f"{plan.pending:,} claimed pairs still to grade")
            return replace(plan, epoch=epoch)
        epoch = epochs.narrow(connection, epoch.id, size=plan.pending)
        log("gate", f"{plan.pending:,} sealed cases")
        draw(connection, declaration, epoch, plan.pool, plan.pending, rng, now)
        return replace(plan, epoch=epoch)

    def _plan(self, connection: Connection) -> _Plan | SingleTestOutcome:
        declaration, now = self._declaration, self._clock()
        if isinstance(trust := lifecycle.trust_of(connection, declaration), str):
            return SingleTestOutcome(gate_status(connection, declaration, now))
        epoch, traffic = lifecycle.upcoming(connection, declaration, now)
        problem = traffic.coverage.problem
        if epoch.closed_at is not None and not (problem and passed(epoch)):
            status = gate_status(connection, declaration, now, traffic.coverage)
            # Without --paid, a change of price is not stored.
            if passed(epoch) and (breach := breach_of(connection, declaration, epoch, now)):
                status = replace(status, verdict=Verdict(breach[0]), reason=breach[1])
            return SingleTestOutcome(status, stored=True, coverage=traffic.coverage)
        attempt = lifecycle.attempt_of(connection, declaration, epoch)
        known = replace(epoch, attempt=attempt, trust=epoch.trust or trust)
        rule = declaration.rule.of_epoch(known)

        def refused(reason: str, needed: int | None = None) -> SingleTestOutcome:
            status = self._unopened(
                connection, rule, attempt, traffic, f"Refused unopened: {reason}"
            )
            return SingleTestOutcome(
                replace(status, pairs_needed=needed), coverage=traffic.coverage
            )

        if problem:
            return refused(problem)
        if epoch.size:
            pending = len(pairs.pending(connection, epoch.id, Phase.TEST))
            return _Plan(epoch, attempt, rule, trust, traffic, None, pending)
        pool = pool_of(connection, declaration, epoch, traffic.covered, now)
        if not pool.slots:
            return refused(str(nothing_to_draw(connection, declaration, epoch, traffic, now)))
        sized = replace(rule, max_pairs=min(len(pool.slots), declaration.gate.max_pairs))
        # The best to be hoped for: a candidate that need only be as good is not counted on to win.
        best, threshold = rule.superiority / rule.scale, rule.threshold / rule.scale
        given = rule.alpha, rule.seed
        if (
            bootstrap.guarded_lower([best] * sized.max_pairs, *given)
            <= threshold + bootstrap.TOLERANCE
        ):
            fewest = bootstrap.fewest_pairs(best, threshold, *given)
            return refused(_too_few(sized, len(pool.slots), fewest) + uneven(traffic), fewest)
        return _Plan(epoch, attempt, sized, trust, traffic, pool, sized.max_pairs)

    def _unopened(
        self, connection: Connection, rule: Rule, attempt: int, traffic: Traffic, reason: str
    ) -> GateStatus:
        """Has none of the figures of a verdict that has lapsed."""
        declaration = self._declaration
        last = lifecycle.shown(connection, declaration)[1]
        earlier = f"The last verdict, {last.verdict}, no longer holds. " if last.final else ""
        blank = decide([], rule)
        return replace(
            status_from(connection, declaration, [], blank, self._clock()),
            reason=earlier + reason,
            hold=None,
            hold_cause=None,
            attempt=attempt,
            alpha=rule.alpha,
            threshold=rule.threshold,
            margin=rule.margin,
            coverage=traffic.coverage.share,
        )


def _worded(doubts: list[Notice]) -> tuple[str, ...]:
    return tuple(f"{each.seen} {each.fix}" for each in doubts)


def _require_working(doubts: list[Notice], declaration: Declaration) -> None:
    for each in doubts:
        if each.severity is Severity.BLOCKER:
            broke, tried = each.facts["unknown"], each.facts["cases"]
            raise Held(
                Lack.GRADING,
                f"a check broke on {broke:,} of {tried:,} train or validation cases "
                f"({each.facts['cause']}), so the look could only waste an attempt. "
                f"`spangate experiment {declaration.gate.task} recorded` shows more.",
            )


def _too_few(rule: Rule, available: int, fewest: int | None) -> str:
    seen = (
        f"on {rule.max_pairs:,} sealed conversations {rule.candidate} could not "
        f"pass even if it {'won' if rule.superiority else 'tied'} every pair."
    )
    if fewest is None:
        return f"{seen} Change the margin."
    cure = "Raise --pairs" if available >= fewest else "Send more traffic"
    return f"{seen} It takes {fewest:,}, and more where the two differ. {cure}, or ease the margin."
