"""Whether a pass still meets what it needed besides its score: cost, latency and the floor.

A verdict that is withdrawn for one of these comes back with it, and costs no attempt.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist, fmean, stdev

from spangate_core.records.verdicts import Epoch, Phase, Scores, Verdict
from spangate_core.store import Connection
from spangate_core.store.gates import pairs
from spangate_gate.decide.evidence import invoiced_cost
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats.proportions import wilson
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.traffic_costs import TrafficCosts

_FEWEST, _NEWEST = 20, 100
#: Strict, since the watch asks again after every pair.
_ALPHA = 1e-4


def breach_of(
    connection: Connection, declaration: Declaration, epoch: Epoch, now: float
) -> list[str]:
    """Return the verdict that takes the place of a pass, and why; or nothing."""
    rule, start = declaration.rule.of_epoch(epoch), max(epoch.watch.pairs - _NEWEST, 0)
    watched = pairs.completed(connection, epoch.id, Phase.WATCH, start)
    ratio = epoch.finding.cost_ratio if epoch.finding else None
    if rule.max_cost_ratio is not None and epoch.finding and ratio is not None:
        last = max(epoch.finding.pairs - _FEWEST, 0)
        tested = pairs.completed(connection, epoch.id, Phase.TEST, last)
        costs = TrafficCosts(declaration.config, now)
        ours, theirs = _price_changes(costs, rule, tested)
        today = ratio * ours / theirs if theirs else math.inf
        if (worst := max(today, _dearer(costs, rule, watched))) > rule.max_cost_ratio:
            over = f"{worst:.3g} times as much, over max_cost_ratio ({rule.max_cost_ratio:g})"
            return [Verdict.FAILS, f"It passed, but {rule.candidate} now costs {over}."]
    return _too_slow(rule, watched) or _under_the_floor(rule, watched)


def _price_changes(costs: TrafficCosts, rule: Rule, scores: list[Scores]) -> Iterator[float]:
    """Yield, for candidate and reference, today's price as a multiple of that of these pairs."""
    for role, model in ("candidate", rule.candidate), ("reference", rule.reference):
        sides = [side for each in scores if (side := getattr(each, role)).listed]
        if sides and (price := costs.configured(model)):
            yield sum(price.cost(e.usage) or 0 for e in sides) / sum(e.listed for e in sides)
        else:
            yield 1


def _dearer(costs: TrafficCosts, rule: Rule, watched: list[Scores]) -> float:
    """Return the watched pairs' cost ratio if that is clearly over the limit, and else 0."""
    priced = []
    for each in watched:
        ours, theirs = invoiced_cost(each.candidate), invoiced_cost(each.reference)
        if ours is not None and theirs is not None:
            own_change, other_change = _price_changes(costs, rule, [each])
            priced.append((ours * own_change, theirs * other_change))
    if len(priced) < _FEWEST or not (reference := sum(theirs for _, theirs in priced)):
        return 0
    excess = [ours - (rule.max_cost_ratio or 0) * theirs for ours, theirs in priced]
    chance = NormalDist().inv_cdf(1 - _ALPHA) * stdev(excess) / math.sqrt(len(excess))
    return sum(ours for ours, _ in priced) / reference if fmean(excess) > chance else 0


def _too_slow(rule: Rule, watched: list[Scores]) -> list[str]:
    """As in the test, a call without an answer counts as slow."""
    sides = (each.candidate for each in watched)
    seconds = [e.seconds for e in sides if e.seconds is not None or e.score == 0]
    if (limit := rule.max_p95_latency) is None or len(seconds) < _FEWEST:
        return []
    slow = sum(each is None or each > limit for each in seconds)
    if wilson(slow, len(seconds), _ALPHA)[0] <= 0.05:
        return []
    calls = f"{slow} of the last {len(seconds)} watched calls to {rule.candidate}"
    return [Verdict.FAILS, f"It passed, but {calls} were over max_p95_latency ({limit:g} s)."]


def _under_the_floor(rule: Rule, watched: list[Scores]) -> list[str]:
    """Two models that get worse together tie, so the change detector cannot see it."""
    scores = [each.reference.score for each in watched if each.reference.score is not None]
    floor = rule.floor(any(each.agreement for each in watched))
    if len(scores) < _FEWEST or wilson(sum(scores), len(scores), _ALPHA)[1] >= floor:
        return []
    return [
        Verdict.INSUFFICIENT_DATA,
        f"It passed, but on the last {len(scores)} watched pairs the reference scores "
        f"{fmean(scores):.2f}, under min_reference_score ({floor:.3g}). Both models may have got "
        "worse, or a check may have broken. `spangate experiment` shows the answers.",
    ]
