"""Turn where a test stopped into a verdict, with its reason and what would settle it. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from spangate_core.config import RECORDED
from spangate_core.records.verdicts import (
    JUDGE_ABSTAINED,
    Finding,
    QualityMetric,
    Scores,
    SliceResult,
    Verdict,
)
from spangate_core.text import counted
from spangate_gate.decide.interface import Stop
from spangate_gate.decide.rule import Rule

NO_PAIRS = "No pair has been graded yet."
_FEWEST_MISSED, _FEW = 3, 0.02
_TRY_OTHERS = "Try another prompt or model on open cases, with `spangate experiment`."
_NO_COST = (
    "max_cost_ratio cannot be checked: too many costs are unknown. "
    "It needs a reference with a price above 0, and replies that report their usage."
)
_NO_LATENCY = (
    "max_p95_latency cannot be checked: over 5% of its calls got no answer. "
    "If they timed out, raise the provider's timeout."
)
_CAVEATS = {
    QualityMetric.AGREEMENT: " Scores measure agreement with recorded answers, not correctness.",
    QualityMetric.JUDGE: " A judge alone gave the scores: a style that it favours can pass.",
    QualityMetric.CONFORMANCE: " Scores measure shape only: any well-formed answer passes.",
}


def conclude(finding: Finding, stop: Stop | None, scores: Sequence[Scores], rule: Rule) -> Finding:
    needed = finding.pairs_needed
    verdict, reason = Verdict.INSUFFICIENT_DATA, finding.reason
    match stop:
        case None if finding.waits_for_slices:
            reason, needed = _waits_for_slices(finding, rule), None
        case None:
            # While a guard blocks the pass, at least one more pair is needed to lift it.
            needed = None if needed is None else max(needed, 1)
        case Stop.ABOVE if why := _tied_by_redaction(scores):
            reason, needed = why, None
        case Stop.ABOVE:
            verdict, reason = _passed(finding, rule)
            needed = 0
        case Stop.WORSE:
            verdict, reason, needed = Verdict.FAILS, _worse(finding, scores, rule), 0
        case Stop.SLICE:
            verdict, reason, needed = Verdict.FAILS, _worse_on_slices(finding, rule), 0
        case Stop.SHORT:
            verdict, needed = Verdict.NO_RELIABLE_IMPROVEMENT, 0
            reason = (
                f"{rule.candidate} is not {_better(rule)}: the pairs rule that much out. "
                f"More of them would not change this. {_TRY_OTHERS}"
            )
        case Stop.UNKNOWN:
            (verdict, reason), needed = _unknown(scores), None
        case Stop.FLOOR:
            reason, needed = _low_reference(finding, scores, rule), None
        case Stop.LIMIT:
            verdict = Verdict.NO_RELIABLE_IMPROVEMENT if rule.superiority else verdict
    return replace(
        finding, verdict=verdict, reason=reason, final=stop is not None, pairs_needed=needed
    )


def _reference(rule: Rule) -> str:
    return "production's answers" if rule.reference == RECORDED else rule.reference


def _tied_by_redaction(scores: Sequence[Scores]) -> str | None:
    """Models differ from production now and then, but not alike on most of such calls."""
    telling = [pair.missed_alike for pair in scores if pair.missed_alike is not None]
    missed = sum(telling)
    if missed < _FEWEST_MISSED or 2 * missed <= len(telling) or missed <= _FEW * len(scores):
        return None
    return (
        f"On {missed:,} of {counted(len(telling), 'pair')} with redacted values, both models "
        "missed the answer that production gave, so their ties show nothing. The task may need "
        "those values. Leave those calls out with `where`, or add the kind to "
        "redaction.allow.kinds and test on new traffic."
    )


def _better(rule: Rule) -> str:
    by = f" by more than {rule.margin:g}" if rule.margin else ""
    return f"better than {_reference(rule)}{by}"


def _worse_by(rule: Rule) -> str:
    by = "" if rule.superiority else f" by more than {rule.margin:g}"
    return f"worse than {_reference(rule)}{by}"


def _caveat(finding: Finding, rule: Rule) -> str:
    caveat = _CAVEATS.get(finding.quality_metric, "")
    if rule.judge_factor < 1 and not rule.superiority:
        caveat += f" For the judge's error, the margin was tightened to {-rule.threshold:.3g}."
    return caveat


def _passed(finding: Finding, rule: Rule) -> tuple[Verdict, str]:
    quality = f"{rule.candidate} is " + (
        _better(rule) if rule.superiority else f"not {_worse_by(rule)}"
    )
    unmet = _unmet(finding, rule)
    if not unmet:
        return Verdict.MEETS_GATE, f"{quality}.{_caveat(finding, rule)}{_untested(finding)}"
    # All at once: finding them one by one would cost an attempt each.
    reasons = " Also, ".join(reason for _, reason in unmet)
    return unmet[0][0], f"{quality}, but {reasons}"


def _unmet(finding: Finding, rule: Rule) -> list[tuple[Verdict, str]]:
    cost, latency, unmet = finding.cost_ratio, finding.p95_latency, []
    if rule.max_cost_ratio is not None:
        if cost is None:
            unmet.append((Verdict.INSUFFICIENT_DATA, _NO_COST))
        elif cost > rule.max_cost_ratio:
            over = f"{cost:.3g} times as much, over max_cost_ratio ({rule.max_cost_ratio:g})"
            unmet.append((Verdict.FAILS, f"it costs {over}. It takes a cheaper model or prompt."))
    if rule.max_p95_latency is not None:
        if latency is None:
            unmet.append((Verdict.INSUFFICIENT_DATA, _NO_LATENCY))
        elif latency > rule.max_p95_latency:
            over = f"is {latency:.3g} s, over max_p95_latency ({rule.max_p95_latency:g} s)"
            cure = "It takes a faster model or host."
            unmet.append((Verdict.FAILS, f"its p95 latency {over}. {cure}"))
    return unmet


def _worse(finding: Finding, scores: Sequence[Scores], rule: Rule) -> str:
    lost = [pair.candidate for pair in scores if pair.candidate.score is not None]
    failures = _counted(side.failure for side in lost)
    unanswered = f" It gave no usable answer to some pairs: {failures}." if failures else ""
    usual = _usual_fault(note for side in lost for note in side.notes)
    caveat, slices = _caveat(finding, rule), _slices(finding, "worse")
    where = f" It is worse on {slices}." if slices else ""
    return f"{rule.candidate} is {_worse_by(rule)}.{unanswered}{usual}{where}{caveat} {_TRY_OTHERS}"


def _slices(finding: Finding, state: str) -> str:
    def seen(each: SliceResult) -> str:
        mean = f"{each.mean:+.2f} on " if each.mean is not None and state != "untested" else ""
        return mean + counted(each.pairs, "pair")

    return ", ".join(f"{n} ({seen(e)})" for n, e in finding.slices.items() if e.state == state)


def _worse_on_slices(finding: Finding, rule: Rule) -> str:
    return (
        f"{rule.candidate} is worse than {_reference(rule)} on {_slices(finding, 'worse')}. "
        "Keep those calls where they are, and leave them out of the gate with `where`."
    )


def _waits_for_slices(finding: Finding, rule: Rule) -> str:
    return f"{rule.candidate} passes on the whole. Still to check: {_slices(finding, 'open')}."


def _untested(finding: Finding) -> str:
    names = _slices(finding, "untested")
    return (
        f" Untested, with too few pairs: {names}. This pass does not cover them." if names else ""
    )


def _unknown(scores: Sequence[Scores]) -> tuple[Verdict, str]:
    causes = [
        next(filter(None, (side.failure for side in sides if side.score is None)), None)
        for sides in ((pair.reference, pair.candidate) for pair in scores)
    ]
    causes += [
        "erased" for p in scores if p.contest and (p.contest.item, p.contest.label) == (None, None)
    ]
    seen = f"Over 5% of pairs have an unknown score: {_counted(causes)}."
    if 2 * causes.count(JUDGE_ABSTAINED) > sum(map(bool, causes)):
        return Verdict.JUDGE_ABSTAINED, (
            f"{seen} Give the judge's model a higher max_tokens, or choose another, and calibrate."
        )
    cure = " Truncated answers need a higher max_tokens." if "truncated" in causes else ""
    return Verdict.INSUFFICIENT_DATA, f"{seen} Mend that and test again.{cure}"


def _low_reference(finding: Finding, scores: Sequence[Scores], rule: Rule) -> str:
    sides = [pair.reference for pair in scores]
    usual = _usual_fault(note for side in sides for note in (*side.notes, side.failure))
    return (
        f"The reference scores {finding.reference_score or 0:.2f}, under min_reference_score "
        f"({_floor(scores, rule):.3g}), so a tie would show nothing.{usual} "
        "Check the assertions and expected answers; if the task is that hard, set a lower floor."
    )


def at_the_limit(finding: Finding, rule: Rule, where: str, cure: str) -> str:
    pairs, more = finding.pairs, finding.pairs_needed
    claim = _better(rule) if rule.superiority else f"within {rule.margin:g} of {_reference(rule)}"
    seen = f"At {where}, {rule.candidate} is neither shown to be {claim}, nor shown not to be."
    if finding.guarded_lower is not None and finding.lower > rule.threshold:
        seen += (
            f" Allowing for losses not yet seen, the lower bound is {finding.guarded_lower:+.3f}."
        )
    if more is None:
        return f"{seen} On these figures more pairs would not pass it. {_TRY_OTHERS}"
    total = pairs + max(more, 1)
    return f"{seen} It might take roughly {total:,} pairs in all. {cure}, as a stricter attempt."


def so_far(finding: Finding, scores: Sequence[Scores], rule: Rule) -> str:
    if not finding.pairs:
        return NO_PAIRS
    if finding.reference_score is not None and finding.reference_score < _floor(scores, rule):
        return _low_reference(finding, scores, rule)
    return f"Undecided after {counted(finding.pairs, 'pair')}; more will settle it."


def _floor(scores: Sequence[Scores], rule: Rule) -> float:
    return rule.floor(any(pair.agreement for pair in scores))


def _usual_fault(notes: Iterable[str | None]) -> str:
    usual = Counter(filter(None, notes)).most_common(1)
    if not usual:
        return ""
    check, _, why = usual[0][0].partition(": ")
    if check == "matches_expected":
        detail = "" if why == "another value" else f" ({why})"
        return f" Most often its answer is not the expected one{detail}."
    if why:
        return f" Most often it fails the {check} check ({why})."
    return f" Most often it gives no usable answer ({check})."


def _counted(causes: Iterable[str | None]) -> str:
    return ", ".join(f"{n} {cause}" for cause, n in Counter(filter(None, causes)).most_common())
