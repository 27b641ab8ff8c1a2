"""What an epoch's pairs show, by the test that its rule names. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from spangate_core.records.verdicts import Finding, Scores
from spangate_gate.decide import preference
from spangate_gate.decide.betting import BettingTest
from spangate_gate.decide.interface import StatisticalTest, Stop
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.reasons import conclude
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.slices import guard

_TESTS: dict[str, StatisticalTest] = {each.name: each for each in (BettingTest(), OneLook())}


def named_test(name: str) -> StatisticalTest:
    return _TESTS[name]


def decide(scores: Sequence[Scores], rule: Rule) -> Finding:
    whole = [pair for pair in scores if not pair.placing.extra][: rule.max_pairs]
    finding, stop = named_test(rule.test).read(whole, rule)
    counted, waiting = whole[: finding.pairs], [] if stop else whole
    # A test that shows nothing yet must not show its slices either.
    slices = guard(scores, rule) if finding.mean is not None else {}
    states = {each.state for each in slices.values()}
    if "worse" in states and stop in (None, Stop.ABOVE, Stop.LIMIT):
        stop, waiting = Stop.SLICE, []
    elif "open" in states and stop is Stop.ABOVE:
        unsettled = {name for name, each in slices.items() if each.state == "open"}
        stop, waiting = None, [p for p in scores if not unsettled.isdisjoint(p.placing.slices)]
        finding = replace(finding, waits_for_slices=True)
    finding = replace(
        finding,
        pairs_read=len(scores),
        slices=slices,
        reviews=preference.reviews_given(scores, rule.scale),
        owed=preference.owed_items(waiting, rule.scale),
    )
    return conclude(finding, stop, counted, rule)
