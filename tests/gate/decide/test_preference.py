from dataclasses import replace

import numpy as np
import pytest

from benchmarks import false_passes
from benchmarks.false_passes import PROSE
from spangate_core.records.verdicts import Contest, Placing, Scores, Side
from spangate_gate.decide import preference
from spangate_gate.decide.evidence import Evidence
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.verdict import decide
from spangate_gate.explore.plan import gate_terms
from tests.support.betting import log_e_above, log_e_below

TIE = Scores(Side(1.0), Side(1.0))
SHORT = replace(PROSE, margin=0.05)
#: The judge's lean, the coin, the label, and the estimate at a scale of 4.
VECTORS = [
    (1, 0.2, 1, 1.75),
    (1, 0.2, -1, -4),
    (1, 0.5, None, 0.6),
    (0, 0.2, 1, 4),
    (0, 0.25, None, 0),
    (-0.5, 0.1, 0, 0.692308),
]


def differing(label=None, item="item", lean=None, coin=0.0):
    return Scores(Side(None), Side(1.0), contest=Contest(item, True, coin, lean, label))


def owed(count):
    return [differing(item=f"item {number}") for number in range(count)]


@pytest.mark.parametrize(("lean", "coin", "label", "estimate"), VECTORS)
def test_the_estimate(lean, coin, label, estimate):
    contest = Contest("item", True, coin, lean, label)
    assert preference.estimate(contest, 4, if_owed=-1) == pytest.approx(estimate, abs=1e-6)
    assert preference.is_asked(contest, 4) == (label is not None)


@pytest.mark.parametrize(
    ("scores", "scale", "margin", "above", "below"),
    [
        ([differing(y, lean=j, coin=u) for j, u, y, _ in VECTORS], 4, 0.1, -0.065660, -0.736467),
        ([TIE] * 194 + owed(6), 1, 0.05, 0.355402, -2.851495),
        ([TIE] * 194 + [differing(-1), differing(1)] * 3, 1, 0.05, 4.171190, -2.354009),
    ],
)
def test_the_evidence(scores, scale, margin, above, below):
    evidence = Evidence(scores, scale)
    assert log_e_above(evidence.lowest, -margin / scale) == pytest.approx(above, abs=1e-6)
    assert log_e_below(evidence.highest, -margin / scale) == pytest.approx(below, abs=1e-6)


@pytest.mark.parametrize(("scale", "to_pass", "to_clear"), [(1, 105, 8), (4, 429, 40)])
def test_ties_alone_pass_and_clear_a_slice(scale, to_pass, to_clear):
    rule, ties = (
        replace(SHORT, scale=scale, slices=("s",)),
        [replace(TIE, placing=Placing(0, ["s"]))],
    )
    assert decide(ties * 500, rule).pairs == to_pass
    states = [decide(ties * count, rule).slices["s"].state for count in (to_clear - 1, to_clear)]
    assert states == ["open", "cleared"]


def test_the_forecast():
    labels = enumerate([0] * 14 + [-1] * 4 + [1] * 2)
    given = [differing(label, f"given {number}") for number, label in labels]
    assert decide(given + owed(5), PROSE).reviews_likely == 343


def test_the_first_forecast_is_the_plans():
    assert decide(owed(5), PROSE).reviews_likely == gate_terms._pairs(0.25, 0.1) == 206


def test_a_label_that_the_coin_did_not_ask_for_is_ignored():
    unasked = Contest("item", True, 0.9, 1, label=-1)
    assert preference.estimate(unasked, 4, if_owed=-1) == 0.6


def test_reviewing_only_the_wins_gains_nothing():
    pairs = [differing(1, f"won {n}") if n % 2 else differing(None, f"lost {n}") for n in range(60)]
    every = [replace(p, contest=replace(p.contest, label=p.contest.label or -1)) for p in pairs]
    assert decide(pairs, PROSE).lower == decide(every, PROSE).lower


@pytest.mark.parametrize("test", [PROSE.test, OneLook.name])
def test_a_test_at_its_last_pair_waits_for_its_reviews(test):
    finding = decide([TIE] * 20 + owed(20), replace(PROSE, test=test, max_pairs=40))
    assert (finding.final, len(finding.owed), finding.unknown, finding.mean) == (False, 20, 0, 0)


def test_pairs_that_were_erased_before_their_review_are_unknown():
    finding = decide([differing(item=None)] * 6, PROSE)
    assert (finding.final, finding.owed) == (True, [])
    assert "6 erased" in finding.reason


@pytest.mark.parametrize("judge", ["biased", "useless", "contrary"])
def test_a_bad_judge_gives_no_false_passes(judge):
    rng, given = np.random.default_rng(2), (-0.1, false_passes.JUDGES[judge], 800)
    assert sum(false_passes.reviewed(rng, *given)[0] == "meets_gate" for _ in range(40)) <= 1
