"""The test of a scheduled gate, which is valid however often it is read. Pure.

It stops at the first pair at which any stopping rule holds, so the verdict does not depend on how
the pairs were split among runs, or on how many more were in flight.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spangate_core.records.verdicts import Finding, Scores
from spangate_gate.decide import preference, reasons
from spangate_gate.decide.evidence import Evidence, measure, natural
from spangate_gate.decide.interface import Guards, Stop, earliest, first
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import sequential

# One early unknown is not yet "over 5%".
_UNKNOWN_BASE = 100
#: With fewer reviews than this, the forecast assumes them: as many wins as losses, some ties.
_TREND_REVIEWS = 20
_EQUAL, _EQUAL_PROSE = (-1, 1, 0, 1, -1), (0, 0, -1, 0, 0, 0, 1, 0)


class BettingTest:
    name = "sequential"
    anytime = True
    declares: tuple[str, ...] = "min_pairs", "max_pairs"
    thinning = 4

    def read(self, scores: Sequence[Scores], rule: Rule) -> tuple[Finding, Stop | None]:
        guards = Guards(scores, rule, _UNKNOWN_BASE)
        evidence, threshold, alpha = guards.evidence, rule.threshold / rule.scale, rule.alpha

        def first_below(value: float) -> int | None:
            return sequential.first_below(evidence.highest, value, alpha, min_pairs=rule.min_pairs)

        stops = {
            Stop.ABOVE: _first_pass(guards, rule),
            Stop.WORSE: first_below(min(threshold, 0)),
            Stop.SHORT: first_below(threshold) if threshold > 0 else None,
            **guards.futile,
            Stop.LIMIT: None if evidence.owed.any() else first(guards.seen >= rule.max_pairs),
        }
        pairs, stop = earliest(stops, len(scores))
        lowest, highest = evidence.lowest[:pairs], evidence.highest[:pairs]
        needed = sequential.pairs_needed(evidence.likely[:pairs], threshold, alpha)
        finding = replace(
            measure(scores[:pairs], rule),
            pairs_needed=None if needed is None else max(needed, rule.min_pairs - pairs),
            lower=natural(sequential.lower_bound(lowest, alpha), rule),
            upper=natural(sequential.upper_bound(highest, alpha), rule),
            reviews_likely=None if stop else _reviews_likely(scores, evidence, rule),
        )
        if stop is Stop.LIMIT:
            where, cure = f"max_pairs ({pairs:,})", "Raise max_pairs to go on"
            reason = reasons.at_the_limit(finding, rule, where, cure)
            return replace(finding, reason=reason, pairs_needed=None), guards.blocking(
                pairs
            ) or stop
        return replace(finding, reason=reasons.so_far(finding, scores, rule)), stop

    def has_expired(self, age: float, window: float, *, lasts: bool) -> bool:
        return age >= window and not lasts


def _first_pass(guards: Guards, rule: Rule) -> int | None:
    may_pass = guards.at_floor & guards.mostly_known & (guards.seen >= rule.min_pairs)
    given = guards.evidence.lowest, rule.threshold / rule.scale, rule.alpha
    pairs: int | None = 0
    while pairs is not None and (allowed := first(may_pass[pairs:])):
        pairs = sequential.first_above(*given, min_pairs=pairs + allowed)
        if pairs is not None and may_pass[pairs - 1]:
            return pairs
    return None


def _reviews_likely(scores: Sequence[Scores], evidence: Evidence, rule: Rule) -> int | None:
    if (waiting := first(evidence.owed)) is None:
        return None
    given, known = (rule.threshold / rule.scale, rule.alpha), waiting - 1
    if (reviews := preference.reviews_given(scores[:known], rule.scale)) >= _TREND_REVIEWS:
        more = sequential.pairs_needed_if_equal(evidence.lowest[:known], *given)
        return None if more is None else max(math.ceil(more * reviews / known), 1)
    prose = 2 * sum(pair.contest is not None for pair in scores) > len(scores)
    owed, assumed = (np.resize(each, rule.max_pairs) for each in (evidence.owed, evidence.likely))
    assumed[owed] = np.resize(_EQUAL_PROSE if prose else _EQUAL, owed.sum())
    pairs = sequential.likely_above(assumed, *given)
    return max(int(owed[:pairs].sum()), 1) if pairs else None
