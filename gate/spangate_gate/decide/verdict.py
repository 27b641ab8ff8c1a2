"""What an epoch's pairs show. Pure.

The test stops at the first pair at which any stopping rule holds, so the verdict does not depend
on how the pairs were split among runs, or on how many more were in flight.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spangate_core.records.verdicts import Finding, Scores, Verdict
from spangate_gate.decide.evidence import MAX_UNKNOWN_SHARE, Evidence, measure, metric_of
from spangate_gate.decide.reasons import Stop, conclude
from spangate_gate.decide.rule import ONE_LOOK, Rule
from spangate_gate.decide.stats import bootstrap, sequential
from spangate_gate.decide.stats.bootstrap import TOLERANCE

# One early unknown is not yet "over 5%": the share is taken of at least this many pairs.
_UNKNOWN_BASE = 100


class _Guards:
    """After each pair: what must hold for a pass, and when going on is pointless."""

    def __init__(self, scores: Sequence[Scores], rule: Rule) -> None:
        self.evidence = evidence = Evidence(scores)
        self.seen = seen = np.arange(1, len(scores) + 1)
        agreement = np.cumsum([pair.agreement for pair in scores]) > 0
        floors = np.where(agreement, rule.floor(True), rule.floor(False))
        unknown, known = np.cumsum(evidence.unknown), np.cumsum(~np.isnan(evidence.reference))
        self.at_floor = np.nancumsum(evidence.reference) >= floors * known - TOLERANCE
        self.mostly_known = unknown <= MAX_UNKNOWN_SHARE * seen
        base = rule.max_pairs if rule.test == ONE_LOOK else np.maximum(seen, _UNKNOWN_BASE)
        self.futile = {
            Stop.UNKNOWN: _first(unknown > MAX_UNKNOWN_SHARE * base),
            Stop.FLOOR: _first_under_floor(evidence, floors, rule.alpha),
        }


def decide(scores: Sequence[Scores], rule: Rule) -> Finding:
    scores = scores[: rule.max_pairs]
    test = _one_look if rule.test == ONE_LOOK else _sequential
    finding, stop = test(scores, rule, _Guards(scores, rule))
    return conclude(finding, stop, scores[: finding.pairs], rule)


def _sequential(
    scores: Sequence[Scores], rule: Rule, guards: _Guards
) -> tuple[Finding, Stop | None]:
    evidence, threshold, alpha = guards.evidence, rule.threshold, rule.alpha

    def first_below(value: float) -> int | None:
        return sequential.first_below(evidence.highest, value, alpha, min_pairs=rule.min_pairs)

    may_pass = guards.at_floor & guards.mostly_known & (guards.seen >= rule.min_pairs)
    pairs, stop = _earliest(
        {
            Stop.ABOVE: _first_pass(evidence, may_pass, threshold, alpha),
            Stop.WORSE: first_below(min(threshold, 0)),
            Stop.SHORT: first_below(threshold) if threshold > 0 else None,
            **guards.futile,
            Stop.LIMIT: _first(guards.seen >= rule.max_pairs),
        },
        len(scores),
    )
    lowest, highest = evidence.lowest[:pairs], evidence.highest[:pairs]
    needed = sequential.pairs_needed(lowest, threshold, alpha)
    finding = replace(
        measure(scores[:pairs], rule),
        pairs_needed=None if needed is None else max(needed, rule.min_pairs - pairs),
        lower=sequential.lower_bound(lowest, alpha),
        upper=sequential.upper_bound(highest, alpha),
    )
    if stop is Stop.LIMIT:
        stop = _blocked(guards, pairs) or stop
    return finding, stop


def _one_look(scores: Sequence[Scores], rule: Rule, guards: _Guards) -> tuple[Finding, Stop | None]:
    # Giving up early can never become a pass, so it costs the one look nothing.
    pairs, stop = _earliest(guards.futile, len(scores))
    if stop and pairs < rule.max_pairs:
        return replace(measure(scores[:pairs], rule), mean=None), stop
    if not scores or len(scores) < rule.max_pairs:
        # Nothing else is shown, or whether to go on could be decided by it.
        return Finding(
            verdict=Verdict.INSUFFICIENT_DATA,
            reason="",
            quality_metric=metric_of(scores, rule),
            pairs=len(scores),
            pairs_needed=rule.max_pairs - len(scores) or None,
        ), None
    evidence, threshold, given = guards.evidence, rule.threshold, (rule.alpha, rule.seed)
    lower = bootstrap.guarded_lower(evidence.lowest, *given)
    upper = bootstrap.guarded_upper(evidence.highest, *given)
    blocked = _blocked(guards, pairs)
    if lower > threshold + TOLERANCE and not blocked:
        stop = Stop.ABOVE
    elif upper < min(threshold, 0) - TOLERANCE:
        stop = Stop.WORSE
    elif upper < threshold - TOLERANCE:
        stop = Stop.SHORT
    else:
        stop = blocked or Stop.LIMIT
    mean = float(evidence.lowest.mean())
    room = mean - threshold  # The interval narrows with the root of the pairs.
    return replace(
        measure(scores, rule),
        lower=bootstrap.lower_bound(evidence.lowest, *given),
        upper=bootstrap.upper_bound(evidence.highest, *given),
        guarded_lower=lower,
        pairs_needed=math.ceil(pairs * ((mean - lower) / room) ** 2) - pairs
        if room > TOLERANCE
        else None,
    ), stop


def _earliest(stops: dict[Stop, int | None], otherwise: int) -> tuple[int, Stop | None]:
    """At the same pair, the first in ``stops`` wins."""
    reached = [(pairs, stop) for stop, pairs in stops.items() if pairs is not None]
    return min(reached, key=lambda each: each[0], default=(otherwise, None))


def _blocked(guards: _Guards, pairs: int) -> Stop | None:
    if not guards.mostly_known[pairs - 1]:
        return Stop.UNKNOWN
    return None if guards.at_floor[pairs - 1] else Stop.FLOOR


def _first(holds: NDArray[np.bool_]) -> int | None:
    return int(holds.argmax()) + 1 if holds.any() else None


def _first_pass(
    evidence: Evidence, may_pass: NDArray[np.bool_], threshold: float, alpha: float
) -> int | None:
    pairs: int | None = 0
    while pairs is not None and (allowed := _first(may_pass[pairs:])):
        pairs = sequential.first_above(evidence.lowest, threshold, alpha, min_pairs=pairs + allowed)
        if pairs is not None and may_pass[pairs - 1]:
            return pairs
    return None


def _first_under_floor(evidence: Evidence, floors: NDArray[np.float64], alpha: float) -> int | None:
    stretched = 2 * np.nan_to_num(evidence.reference, nan=1) - 1  # The test takes [-1, 1].
    for floor in np.unique(floors):
        applies = np.flatnonzero(floors == floor)
        start, end = int(applies[0]) + 1, int(applies[-1]) + 1
        if pairs := sequential.first_below(stretched[:end], 2 * floor - 1, alpha, min_pairs=start):
            return pairs
    return None
