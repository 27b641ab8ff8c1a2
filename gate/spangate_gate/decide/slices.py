"""The guard on slices: a pass waits until each is shown not to be grossly worse. Pure.

Two betting tests run on a slice's own pairs, and the first to cross closes it. A slice at
``_GROSS`` is cleared with probability at most alpha, and slices within the margin cause a block
with probability at most alpha in all.
"""

from collections import defaultdict
from collections.abc import Sequence

from spangate_core.records.verdicts import Scores, SliceResult
from spangate_gate.decide.evidence import Evidence, natural
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import sequential

_GROSS = -0.5
# A test of superiority has no margin below 0 to go by.
_USUAL_MARGIN = 0.05


def by_slice(scores: Sequence[Scores]) -> defaultdict[str, list[Scores]]:
    found: defaultdict[str, list[Scores]] = defaultdict(list)
    for pair in scores:
        for name in pair.placing.slices:
            found[name].append(pair)
    return found


def guard(scores: Sequence[Scores], rule: Rule) -> dict[str, SliceResult]:
    found = by_slice(scores)
    return {name: _result(name, found[name], rule) for name in rule.slices}


def _result(name: str, scores: list[Scores], rule: Rule) -> SliceResult:
    evidence = Evidence(scores, rule.scale)
    threshold = -_USUAL_MARGIN if rule.superiority else rule.threshold
    gross = min(_GROSS, threshold) / rule.scale
    cleared = sequential.first_above(evidence.lowest, gross, rule.alpha)
    worse = sequential.first_below(
        evidence.highest, threshold / rule.scale, rule.alpha / len(rule.slices)
    )
    mean = natural(evidence.likely.mean(), rule) if scores else None
    if worse and (not cleared or worse <= cleared):
        return SliceResult("worse", len(scores), mean)
    if cleared:
        return SliceResult("cleared", len(scores), mean)
    # One that looks gross on its few pairs is not waved through for want of more.
    suspect = len(scores) > 1 and evidence.lowest.mean() < gross
    waived = name in rule.untested and not (suspect or evidence.owed.any())
    return SliceResult("untested" if waived else "open", len(scores), mean)
