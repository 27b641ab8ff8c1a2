"""A gate's status in words, the same in a terminal, in CI and on a page."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from spangate_core.clock import DAY, HOUR, iso
from spangate_core.records.money import format_usd
from spangate_core.records.verdicts import QualityMetric, Verdict
from spangate_core.text import counted
from spangate_gate.gates.savings import Saving
from spangate_gate.gates.status import GateStatus


def is_met(gate: GateStatus) -> bool:
    return gate.verdict is Verdict.MEETS_GATE and gate.holds


def headline(gate: GateStatus) -> str:
    verdict = gate.verdict.replace("_", " ")
    return verdict if gate.holds else f"no verdict that holds (it was: {verdict})"


def facts(gate: GateStatus) -> Iterable[tuple[str, str]]:
    yield "why", gate.reason
    if (mean := gate.difference.mean) is not None:
        bounds = gate.difference.lower, gate.difference.upper
        digits = max(digits_apart(bound, gate.threshold) for bound in bounds)
        interval = f"[{gate.difference.lower:+.{digits}f}, {gate.difference.upper:+.{digits}f}]"
        level = f"{100 * (1 - 2 * gate.alpha):.4g}% interval"
        yield "difference", f"{mean:+.3f}, {level} {interval}; must be above {gate.threshold:.3g}"
        yield "scores", f"{_scores(gate)} (quality metric: {gate.quality_metric})"
        needed = 0 if gate.final else gate.pairs_needed
        more = f", roughly {needed:,} more to pass" if needed else ""
        watched = f", and {gate.watch_pairs:,} watched since" if gate.watch_pairs else ""
        yield "pairs", f"{gate.pairs:,}{more}{watched}"
        if gate.both_failed_ratio:
            yield "both failed", f"{gate.both_failed_ratio:.1%} of pairs"
        if gate.field_losses:
            worst = Counter(gate.field_losses).most_common(5)  # The API's maps keep no order.
            yield "wrong fields", ", ".join(f"{name or 'all'} ({n:,})" for name, n in worst)
        if gate.cost_ratio is not None:
            yield "cost", f"{gate.cost_ratio:.3g} times that of {gate.reference}"
        if gate.p95_latency_seconds is not None:
            yield "p95 latency", seconds(gate.p95_latency_seconds)
    if gate.coverage is not None:
        missed = ", ".join(f"{calls:,} {cause}" for cause, calls in gate.uncovered.items())
        covered = f"{int(1000 * gate.coverage) / 10:g}% of its recent calls"
        yield "coverage", f"{covered}; left out: {missed}" if missed else covered
    if gate.slices:
        yield (
            "slices",
            ", ".join(f"{name} {each.state}" for name, each in sorted(gate.slices.items())),
        )
    if gate.revision:
        yield "revision", gate.revision
    if (gate.attempt or 1) > 1:
        yield "attempt", f"{gate.attempt}, so alpha is {gate.alpha:.3g}"
    if gate.next_run_at and not gate.final:
        yield "next run", iso(round(gate.next_run_at))
    yield "spend", format_usd(gate.spend_usd)
    if (saving := gate.projected_monthly_savings_usd) is not None:
        yield "projected saving", _saving(gate, saving)
    if gate.saving_basis and saving:
        yield "basis", basis_of(gate.saving_basis)
    if gate.watch_monthly_usd:
        when = "" if gate.watched else " after a pass"
        yield "watch", f"costs about {format_usd(gate.watch_monthly_usd)} a month{when}"
    if gate.realised_savings_usd:
        yield "saved so far", net_saving(gate.realised_savings_usd, gate.spend_usd)


def net_saving(saved: float, spent: float) -> str:
    return (
        f"{format_usd(saved - spent)} ({format_usd(saved)} off the bill, "
        f"less {format_usd(spent)} that Spangate spent)"
    )


def _saving(gate: GateStatus, usd: float) -> str:
    if usd < 0:
        return f"none: it would cost {format_usd(-usd)} a month more"
    if not usd and gate.saving_basis and gate.saving_basis.monthly_usd > 0:
        return f"none, since {gate.candidate} is not good enough"
    return f"{format_usd(usd)} a month{'' if is_met(gate) else ', but not shown to be safe'}"


def basis_of(saving: Saving) -> str:
    costs = f"{_a_call(saving.before_usd)} a call now and {_a_call(saving.after_usd)} after"
    if saving.after_uncached_usd > saving.after_usd:
        uncached = _a_call(saving.after_uncached_usd)
        costs += f" ({saving.cached_share:.0%} of input cached; {uncached} with no cache)"
    calls = counted(saving.calls_a_month, "call")
    return f"{calls} a month at {costs}, from {period_of(saving.days_observed)} of traffic"


def _a_call(usd: float) -> str:
    """Three digits, so that the saving can be worked out from them."""
    return f"${Decimal(f'{usd:.3g}'):f}"


def _scores(gate: GateStatus) -> str:
    if gate.quality_metric is QualityMetric.PREFERENCE:
        owed = f", {gate.reviews_owed:,} owed" if gate.reviews_owed else ""
        given = (
            counted(gate.reviews, "blind review") if gate.reviews or owed else "no review needed"
        )
        return f"{given}{owed}, at a margin of {gate.margin:g}"
    sides = (gate.candidate, gate.candidate_score), (gate.reference, gate.reference_score)
    return ", ".join(f"{n} {'unknown' if s is None else f'{s:.3f}'}" for n, s in sides)


def amount(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 0.01 else format_usd(usd)


def period_of(days: float) -> str:
    seconds = days * DAY
    for unit, size in ("day", DAY), ("hour", HOUR), ("minute", 60):
        if seconds >= 2 * size or round(seconds) == size:
            return counted(seconds / size, unit)
    return counted(seconds, "second")


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f} s" if value >= 1 else f"{1000 * value:.0f} ms"


def digits_apart(bound: float, threshold: float) -> int:
    """A test stops as soon as its bound clears the threshold, where three decimals show a tie."""
    return next((n for n in range(3, 7) if round(bound, n) != round(threshold, n)), 3)
