"""What an epoch's pairs show, by the test that its rule names. Pure."""

from collections.abc import Sequence

from spangate_core.records.verdicts import Finding, Scores
from spangate_gate.decide.betting import BettingTest
from spangate_gate.decide.interface import StatisticalTest
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.reasons import conclude
from spangate_gate.decide.rule import Rule

_TESTS: dict[str, StatisticalTest] = {each.name: each for each in (BettingTest(), OneLook())}


def named_test(name: str) -> StatisticalTest:
    return _TESTS[name]


def decide(scores: Sequence[Scores], rule: Rule) -> Finding:
    finding, stop = named_test(rule.test).read(scores[: rule.max_pairs], rule)
    return conclude(finding, stop, scores[: finding.pairs], rule)
