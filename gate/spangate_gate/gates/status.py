"""A gate's state as the command line and the metrics report it."""

import math
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlencode

import orjson

from spangate_core.records.digest import digest
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import (
    Cause,
    Coverage,
    Epoch,
    Finding,
    QualityMetric,
    SliceResult,
    Verdict,
)
from spangate_core.store import Connection
from spangate_core.store.engine.sharing import shared_reads
from spangate_core.store.gates import epochs, gates
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Window
from spangate_core.text import counted
from spangate_gate.gates import lifecycle
from spangate_gate.gates.basis import passed
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.gate_money import GateMoney
from spangate_gate.gates.savings import Saving

SUPERSEDED = "The gate was last run under another declaration than this config gives."
_SECONDS_A_REVIEW, _SECONDS_FOR_PROSE = 20, 40
_SAID_DAYS = 365
_FAILED = Verdict.FAILS, Verdict.NO_RELIABLE_IMPROVEMENT
_LAPSED = {
    Cause.DECLARED: "It was decided in another way, or by other code, than is now asked for.",
    Cause.EXPIRY: "This has expired.",
    Cause.ALARM_ELSEWHERE: "The candidate has raised a regression alarm or failed a test since.",
    Cause.REVISION: "Another revision has taken over the task's traffic since.",
}


@dataclass(frozen=True, slots=True)
class Difference:
    """Candidate minus reference."""

    mean: float | None
    lower: float
    upper: float


@dataclass(frozen=True, slots=True, kw_only=True)
class GateStatus:
    """Its fields are the keys of ``status --json``; ``docs/commands.md`` explains them."""

    task: str
    candidate: str
    reference: str
    verdict: Verdict
    reason: str
    final: bool
    expired: bool
    superseded: bool
    hold: str | None
    hold_cause: str | None
    quality_metric: QualityMetric
    pairs: int
    pairs_needed: int | None
    coverage: float | None
    #: The recent calls that the test leaves out, by cause.
    uncovered: dict[str, int]
    slices: dict[str, SliceResult]
    reviews: int
    reviews_owed: int
    reviews_likely: int | None
    judge_forecast: float | None
    watched: bool
    difference: Difference
    mode: str
    margin: float
    threshold: float
    alpha: float
    attempt: int | None
    declaration: str
    revision: str | None
    candidate_score: float | None
    reference_score: float | None
    candidate_failures: int
    both_failed_ratio: float
    unknown_ratio: float
    field_losses: dict[str, int]
    cost_ratio: float | None
    p95_latency_seconds: float | None
    candidate_versions: list[str]
    reference_versions: list[str]
    watch_pairs: int
    regression_alarm: bool
    spend_usd: float
    projected_monthly_savings_usd: float | None
    saving_basis: Saving | None
    watch_monthly_usd: float | None
    watch_days_left: float | None
    retiring: str | None
    realised_savings_usd: float | None
    switched_ratio: float
    verdict_changes: int
    verdict_changed_at: float | None
    last_run_at: float | None
    next_run_at: float | None
    last_pair_at: float | None

    @property
    def holds(self) -> bool:
        return not (self.expired or self.superseded)

    @property
    def version_changes(self) -> int:
        return len(self.candidate_versions[1:] + self.reference_versions[1:])


def gate_statuses(
    connection: Connection, declarations: Collection[Declaration], now: float
) -> dict[str, GateStatus]:
    """Return them by name. What gates have in common, such as a task's traffic, is read once."""
    with shared_reads(connection):
        epochs.read_ahead(connection, [each.digest for each in declarations])
        return {each.name: gate_status(connection, each, now) for each in declarations}


def gate_status(
    connection: Connection, declaration: Declaration, now: float, coverage: Coverage | None = None
) -> GateStatus:
    """``coverage`` takes the place of what the last run found."""
    shown, finding = lifecycle.shown(connection, declaration, coverage)
    return status_from(connection, declaration, shown, finding, now, coverage)


def status_from(
    connection: Connection,
    declaration: Declaration,
    shown: list[Epoch],
    finding: Finding,
    now: float,
    coverage: Coverage | None = None,
) -> GateStatus:
    """``shown`` has the current epoch first and the finding's own last."""
    gate, record = declaration.gate, gates.get(connection, declaration.name)
    own = shown[-1] if shown else None
    rule = declaration.rule.of_epoch(own) if own else declaration.rule
    history = epochs.latest(connection, declaration.digest, limit=None)
    watch_pairs = sum(epoch.watch.pairs for epoch in shown)
    unknown = finding.unknown + sum(epoch.watch.unknown for epoch in shown)
    versions = _versions(history)
    in_force = record.declaration == declaration.digest
    scheduled = declaration.test.anytime
    hold = record.hold if in_force and (scheduled or not finding.final) else None
    superseded = scheduled and not (in_force or record.declaration is None)
    outdated = (
        lifecycle.outdated(connection, declaration, own, now) if own and finding.final else None
    )

    # After an alarm, a new version is the likely cause. A verdict speaks only of its own.
    told = _versions(shown[-1:]) if finding.final else versions
    reason = " ".join([finding.reason, *_remarks(declaration, own, finding, told)])
    if outdated and own is shown[0]:  # Once the next test has begun, the finding says so itself.
        reason += f" {_LAPSED[outdated]}"
    coverage = coverage or lifecycle.coverage_of(record, declaration)
    # While an expired verdict is shown, it is the next test that waits.
    current = shown[0].finding if shown and not coverage.problem else None
    if current and current.owed:
        reason += f" {_ask_for_reviews(declaration, shown[0], current)}"
    if superseded:
        reason = f"{SUPERSEDED} By this config: {reason}"
    waits = "The watch waits" if finding.verdict is Verdict.MEETS_GATE else "Waiting"

    money = GateMoney(connection, declaration, now, coverage, versions.get("candidate", []))
    measured = finding.tokens or finding.saving_per_call is not None
    saving, last_run = money.monthly_usd(finding) if measured else None, record.last_run_at
    failed = finding.verdict in _FAILED
    alarmed, unwatched = _alarmed(history), own and lifecycle.unwatched(declaration, own)
    booked = ledger.balances(connection, now, record.name)[Window.TOTAL].booked
    watched = bool(own and passed(own) and not unwatched)
    # A pass that has broken a condition is still watched.
    idle = unwatched or (failed and not watched)
    watching = 0 if idle else money.watch_a_month(finding, own.basis if own else None)
    days_left = money.watch_days_left(watching) if watched and watching else None
    if days_left is not None and days_left < _SAID_DAYS and not hold:
        reason += f" {running_out(days_left)}"
    if (retiring := money.retiring()) and failed:
        reason += f" {retiring}, so it still needs a successor: run `spangate plan`."
    return GateStatus(
        task=gate.task,
        candidate=gate.candidate,
        reference=gate.reference,
        verdict=finding.verdict,
        reason=f"{reason} {waits}: {hold}" if hold and hold not in reason else reason,
        final=finding.final,
        expired=outdated is not None,
        superseded=superseded,
        hold=hold,
        hold_cause=record.hold_cause if hold else None,
        quality_metric=finding.quality_metric,
        pairs=finding.pairs,
        pairs_needed=finding.pairs_needed,
        coverage=coverage.share,
        uncovered=coverage.missing,
        slices=finding.slices,
        reviews=finding.reviews,
        reviews_owed=len(current.owed) if current else 0,
        reviews_likely=current.reviews_likely if current and current.owed else None,
        judge_forecast=None if finding.final else finding.forecast,
        watched=watched,
        difference=Difference(finding.mean, finding.lower, finding.upper),
        mode=gate.mode,
        margin=rule.margin,
        threshold=rule.threshold,
        alpha=rule.alpha,
        attempt=own.attempt if own else None,
        declaration=declaration.digest,
        revision=(own and own.revision) or None,
        candidate_score=finding.candidate_score,
        reference_score=finding.reference_score,
        candidate_failures=finding.candidate_failures,
        both_failed_ratio=finding.both_failed / (finding.pairs or 1),
        unknown_ratio=unknown / (finding.pairs + watch_pairs or 1),
        field_losses=finding.field_losses,
        cost_ratio=finding.cost_ratio,
        p95_latency_seconds=finding.p95_latency,
        candidate_versions=versions.get("candidate", []),
        reference_versions=versions.get("reference", []),
        watch_pairs=watch_pairs,
        regression_alarm=alarmed,
        # A renamed gate's tests have their costs before its next run moves the ledger's lines.
        spend_usd=to_usd(max(booked, sum(epoch.spent for epoch in history))),
        projected_monthly_savings_usd=_unless(failed or alarmed, saving),
        saving_basis=money.saving(finding) if measured else None,
        watch_monthly_usd=watching,
        watch_days_left=days_left,
        retiring=retiring,
        realised_savings_usd=_unless(failed and not watched, _realised(money, history)),
        switched_ratio=money.switched_ratio(),
        verdict_changes=record.changes,
        verdict_changed_at=record.changed_at,
        last_run_at=last_run,
        next_run_at=gate.schedule.after(last_run) if scheduled and last_run else None,
        last_pair_at=max((e.last_pair_at for e in shown if e.last_pair_at), default=None),
    )


def running_out(days: float) -> str:
    when = f"in about {counted(math.floor(days), 'day')}" if days >= 1 else "within a day"
    return (
        f"The watch will use up total_usd {when}, and the pass lapses a `window` after that. "
        "Raise total_usd, or set monthly_usd in its place."
    )


def _ask_for_reviews(declaration: Declaration, epoch: Epoch, finding: Finding) -> str:
    owed, task = len(finding.owed), declaration.gate.task
    each = _SECONDS_FOR_PROSE if epoch.basis and epoch.basis.prose else _SECONDS_A_REVIEW
    command = f"spangate review {shlex.quote(task)}"
    asked = (
        f"To go on, review {counted(owed, 'answer')}, about "
        f"{counted(math.ceil(owed * each / 60), 'minute')}: run `{command}`, "
        f"or open {declaration.pages}/review?{urlencode({'task': task})} ."
    )
    if finding.reviews_likely in (None, owed):
        return asked
    likely = counted(finding.reviews_likely or 0, "more review")
    return f"{asked} If the models are equally good, about {likely} will settle it."


def _versions(history: list[Epoch]) -> dict[str, list[str]]:
    """By role, the models that the providers have named, in the order of first sight."""
    seen: dict[str, list[str]] = {}
    for epoch in reversed(history):
        own = epoch.watch.versions or (epoch.finding.versions if epoch.finding else {})
        for role, names in own.items():
            seen[role] = list(dict.fromkeys([*seen.get(role, []), *names]))
    return seen


def _remarks(
    declaration: Declaration, epoch: Epoch | None, finding: Finding, versions: dict[str, list[str]]
) -> list[str]:
    """What a reader should know beside the verdict, though it does not change it."""
    remarks = [
        f"The provider has changed the {role}'s version from {names[-2]} to {names[-1]}."
        for role, names in versions.items()
        if len(names) > 1
    ]
    # Shape is expected to be right every time, and its verdict has a caveat of its own.
    flawless = finding.candidate_score == finding.reference_score == 1
    scored = finding.quality_metric not in (QualityMetric.CONFORMANCE, QualityMetric.PREFERENCE)
    if flawless and finding.verdict is Verdict.MEETS_GATE and scored:
        remarks.append(
            "No answer of either model lost a point: check that the graders can fail one."
        )
    if where := declaration.terms.get("where"):
        remarks.append(f"This is only about the calls where {orjson.dumps(where).decode()}.")
    if finding.forecast is not None and not finding.final:
        remarks.append(f"The judge's forecast, which is no verdict, is {finding.forecast:+.2f}.")
    if (
        epoch
        and finding.verdict is Verdict.MEETS_GATE
        and (why := lifecycle.unwatched(declaration, epoch))
    ):
        remarks.append(f"This pass is not watched: {why}.")
    trust = epoch and epoch.trust
    if finding.final and trust and digest(declaration.terms["candidate"]) not in trust.models:
        remarks.append("The judge was calibrated on other models' answers than the candidate's.")
    return remarks


def _alarmed(history: list[Epoch]) -> bool:
    """From an alarm until a new pass."""
    alarms = Cause.ALARM, Cause.ALARM_ELSEWHERE
    telling = (each for each in history if passed(each) or each.cause in alarms)
    newest = next(telling, None)
    return newest is not None and not passed(newest)


def _realised(money: GateMoney, history: list[Epoch]) -> float | None:
    """The candidate's calls since the first pass, at the lengths that the last measured."""
    passes = [each for each in history if passed(each)]
    if not passes or not (finding := passes[0].finding):
        return None
    return money.realised(finding, passes[-1].closed_at or 0)


def _unless(failed: bool, usd: float | None) -> float | None:
    """A model that is not good enough saves nothing. What it costs more is still shown."""
    return min(usd, 0.0) if failed and usd is not None else usd
