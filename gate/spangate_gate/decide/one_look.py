"""The test of ``gate`` and ``eval``: a bootstrap that is read once, when all pairs are in. Pure."""

import math
from collections.abc import Sequence
from dataclasses import replace

from spangate_core.records.verdicts import Finding, Scores, Verdict
from spangate_gate.decide import reasons
from spangate_gate.decide.evidence import measure, metric_of, natural
from spangate_gate.decide.interface import Guards, Stop, earliest
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import bootstrap
from spangate_gate.decide.stats.bootstrap import TOLERANCE

_CURE = "A look cannot be repeated, but a scheduled gate can go on"


class OneLook:
    name = "one_look"
    anytime = False
    # A look at more pairs would be a second look, so its size does not make another declaration.
    declares: tuple[str, ...] = ()
    # Its pairs are few, and cannot make up for many fewer reviews.
    thinning = 2

    def read(self, scores: Sequence[Scores], rule: Rule) -> tuple[Finding, Stop | None]:
        guards = Guards(scores, rule, rule.max_pairs)
        # Giving up early can never become a pass, so it costs the one look nothing.
        pairs, stop = earliest(guards.futile, len(scores))
        if stop and pairs < rule.max_pairs:
            return replace(measure(scores[:pairs], rule), mean=None), stop
        if not scores or len(scores) < rule.max_pairs:
            return _unfinished(scores, rule), None

        evidence, given = guards.evidence, (rule.alpha, rule.seed)
        threshold = rule.threshold / rule.scale
        lower = bootstrap.guarded_lower(evidence.lowest, *given)
        upper = bootstrap.guarded_upper(evidence.highest, *given)
        blocked = guards.blocking(pairs)
        if lower > threshold + TOLERANCE and not blocked:
            stop = Stop.ABOVE
        elif upper < min(threshold, 0) - TOLERANCE:
            stop = Stop.WORSE
        elif upper < threshold - TOLERANCE:
            stop = Stop.SHORT
        else:
            stop = blocked or (None if evidence.owed.any() else Stop.LIMIT)
        mean = float(evidence.lowest.mean())
        room = mean - threshold  # The interval narrows with the root of the pairs.
        finding = replace(
            measure(scores, rule),
            lower=natural(bootstrap.lower_bound(evidence.lowest, *given), rule),
            upper=natural(bootstrap.upper_bound(evidence.highest, *given), rule),
            guarded_lower=natural(lower, rule),
            pairs_needed=math.ceil(pairs * ((mean - lower) / room) ** 2) - pairs
            if stop and room > TOLERANCE
            else None,
        )
        where = f"{pairs:,} pairs"
        reason = (
            reasons.at_the_limit(finding, rule, where, _CURE) if stop else f"All {where} are in."
        )
        return replace(finding, reason=reason), stop

    def has_expired(self, age: float, window: float, *, lasts: bool) -> bool:
        # An unfinished look ages too, or one last pair would give the old ones a new date. One
        # that is dated far ahead is of unknown age, and CI must not go on trusting it.
        return abs(age) >= window


def _unfinished(scores: Sequence[Scores], rule: Rule) -> Finding:
    """Nothing else is shown, or whether to go on could be decided by it."""
    progress = (
        f"{len(scores):,} of {rule.max_pairs:,} pairs are in. Nothing is shown until all are."
    )
    return Finding(
        verdict=Verdict.INSUFFICIENT_DATA,
        reason=progress if rule.max_pairs else reasons.NO_PAIRS,
        quality_metric=metric_of(scores, rule),
        pairs=len(scores),
        pairs_needed=rule.max_pairs - len(scores) or None,
    )
