"""The bootstrap against SciPy, and the error rates that its guard is there for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks import error_rates
from benchmarks.error_rates import RULE, one_look
from spangate_core.records.verdicts import Verdict
from spangate_gate.decide.stats import bootstrap

GRADED = np.repeat([-1, -0.5, -0.25, 0, 0.25, 1], [9, 7, 12, 150, 14, 8])


@pytest.mark.parametrize("alpha", [0.025, 0.005])
def test_the_plain_interval_is_scipys(alpha):
    theirs = stats.bootstrap(
        (GRADED,), np.mean, confidence_level=1 - 2 * alpha, method="percentile", rng=1
    )
    ours = bootstrap.lower_bound(GRADED, alpha, 1), bootstrap.upper_bound(GRADED, alpha, 1)
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.005)


def test_a_stored_verdict_recomputes_in_any_order():
    bounds = [
        bound(GRADED[::-1], alpha, 7)
        for alpha in (0.025, 0.001)
        for bound in (bootstrap.lower_bound, bootstrap.guarded_lower, bootstrap.guarded_upper)
    ]
    assert bounds == pytest.approx(
        [-0.06375, -0.075495, 0.035891, -0.08875, -0.113971, 0.07598], abs=1e-6
    )


@pytest.mark.parametrize(
    ("margin", "differ", "size", "plain"),
    [
        (0.05, 0.05, 20, 0.358),
        (0.05, 0.05, 50, 0.077),
        (0.05, 0.05, 100, 0.037),
        (0.05, 0.05, 300, 0.034),
        (0.05, 0.1, 20, 0.210),
        (0.05, 0.25, 20, 0.048),
        (0.02, 0.02, 20, 0.668),
        (0.02, 0.02, 100, 0.133),
        (0.02, 0.02, 300, 0.060),
    ],
)
def test_the_guard_stops_the_plain_bootstraps_false_passes(margin, differ, size, plain):
    given = replace(RULE, margin=margin), size, -margin, differ
    assert one_look(*given, guarded=False) == pytest.approx(plain, abs=0.001)
    assert one_look(*given) < {20: 0.0015, 50: 0.0045, 100: 0.0115, 300: 0.0175}[size]


def test_the_guard_grows_with_a_stricter_alpha():
    rule = RULE.on_attempt(5)
    assert 0 < one_look(rule, 1000, -0.05, 0.05) <= rule.alpha


def test_the_fewest_pairs_are_the_first_that_clear():
    fewest = bootstrap.fewest_pairs(0, -0.05, 0.025, 1)
    bounds = [bootstrap.guarded_lower(np.zeros(n), 0.025, 1) for n in (fewest - 1, fewest)]
    assert bounds[0] <= -0.05 < bounds[1]
    assert bootstrap.fewest_pairs(0, 0, 0.025, 1) is None


def test_reading_every_25_pairs_gives_what_the_simulations_one_read_does():
    kinds = error_rates.pairs(np.random.default_rng(3), 1000, 0, 0.1)
    reads = (error_rates.scheduled(kinds[:seen], RULE) for seen in range(25, 1001, 25))
    first = next(read for read in reads if read[0] is not Verdict.INSUFFICIENT_DATA)
    assert first == error_rates.scheduled(kinds, RULE)
