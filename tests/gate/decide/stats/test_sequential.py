import math

import numpy as np
import pytest

from spangate_gate.decide.stats.sequential import (
    first_above,
    first_below,
    lower_bound,
    pairs_needed,
    upper_bound,
)
from tests.support.betting import log_e_above, log_e_below

ALPHA = 0.025
TARGET = math.log(1 / ALPHA)


def binary(losses, ties, wins):
    return [-1] * losses + [0] * ties + [1] * wins


def graded(seed, mean=None):
    """Return differences that are not just -1, 0 and 1."""
    random = np.random.default_rng(seed)
    mean = random.uniform(-0.3, 0.3) if mean is None else mean
    return random.normal(mean, 0.4, random.integers(100, 200)).clip(-1, 1)


@pytest.mark.parametrize(
    ("counts", "margin", "alpha", "above", "below", "lower", "upper", "needed"),
    [
        ((0, 20, 0), 0.05, 0.025, 0.5603, -0.4450, -0.2323, 0.2323, 85),
        ((0, 120, 0), 0.05, 0.025, 4.3380, -1.7677, -0.0438, 0.0438, 0),
        ((15, 370, 15), 0.05, 0.025, 4.6215, -3.1760, -0.0451, 0.0451, 0),
        ((30, 165, 5), 0.05, 0.025, -2.9978, 2.8902, -0.2225, -0.0418, None),
        ((10, 270, 20), 0.02, 0.05, 3.1739, -2.9666, -0.0187, 0.0900, 0),
        ((4, 70, 26), 0, 0.005, 7.8341, -3.3601, 0.0392, 0.4117, 0),
    ],
)
def test_known_values(counts, margin, alpha, above, below, lower, upper, needed):
    differences = binary(*counts)

    assert round(log_e_above(differences, -margin), 4) == above
    assert round(log_e_below(differences, -margin), 4) == below
    assert round(lower_bound(differences, alpha), 4) == lower
    assert round(upper_bound(differences, alpha), 4) == upper
    assert pairs_needed(differences, -margin, alpha) == needed


@pytest.mark.parametrize(("margin", "pairs"), [(0.05, 105), (0.02, 267)])
def test_identical_models_pass_after_a_fixed_number_of_pairs(margin, pairs):
    assert first_above([0] * 300, -margin, ALPHA) == pairs
    assert first_above([0] * (pairs - 1), -margin, ALPHA) is None
    assert first_below([0] * 300, -margin, ALPHA) is None
    assert pairs_needed([0], -margin, ALPHA) == pairs - 1


def test_no_pairs_show_nothing():
    assert log_e_above([], -0.05) == log_e_below([], -0.05) == 0
    assert (lower_bound([], ALPHA), upper_bound([], ALPHA)) == (-1, 1)
    assert first_above([], -0.05, ALPHA) is None
    assert first_below([], -0.05, ALPHA) is None
    assert pairs_needed([], -0.05, ALPHA) is None


def test_a_bound_without_a_root_is_the_end_of_the_range():
    assert lower_bound([-1] * 50, ALPHA) == -1
    assert upper_bound([1] * 50, ALPHA) == 1


def test_overwhelming_evidence_does_not_overflow():
    # Only the boldest of the ten bets still counts.
    expected = 100_000 * math.log(1.95) - math.log(10)

    assert log_e_above(np.ones(100_000), 0) == pytest.approx(expected)


def test_the_minimum_delays_a_decision():
    assert first_above([0] * 300, -0.05, ALPHA, min_pairs=105) == 105
    assert first_above([0] * 300, -0.05, ALPHA, min_pairs=200) == 200
    assert first_above([0] * 300, -0.05, ALPHA, min_pairs=301) is None
    assert first_below([-1] * 300, -0.05, ALPHA, min_pairs=200) == 200


def test_a_crossing_that_is_lost_before_the_minimum_does_not_count():
    differences = [0] * 110 + [-1] * 20

    assert first_above(differences, -0.05, ALPHA) == 105
    assert first_above(differences, -0.05, ALPHA, min_pairs=120) is None


def test_pairs_needed_sees_past_a_dip_in_the_projection():
    # The bold bets are losing, so the evidence falls before the cautious ones lift it.
    differences = binary(4, 12, 4)
    assert log_e_above(differences * 2, -0.05) < log_e_above(differences, -0.05)

    repeats = math.ceil(pairs_needed(differences, -0.05, ALPHA) / len(differences))

    assert log_e_above(differences * repeats, -0.05) < TARGET
    assert log_e_above(differences * (repeats + 1), -0.05) >= TARGET


def test_pairs_needed_gives_up_beyond_100_000():
    assert 80_000 < pairs_needed([0], -0.00006, ALPHA) < 100_000
    assert pairs_needed([0], -0.00005, ALPHA) is None


@pytest.mark.parametrize(("margin", "discordance"), [(0.05, 0.05), (0.05, 0.25), (0.02, 0.02)])
def test_looking_after_every_pair_keeps_both_error_rates_under_alpha(margin, discordance):
    # A large alpha, so that a few hundred runs can tell the error rate from it.
    alpha, runs = 0.2, 400
    chances = [(discordance + margin) / 2, 1 - discordance, (discordance - margin) / 2]
    streams = np.random.default_rng(0).choice([-1, 0, 1], size=(runs, 500), p=chances)

    passes = sum(first_above(stream, -margin, alpha) is not None for stream in streams)
    fails = sum(first_below(stream, -margin, alpha) is not None for stream in streams)

    assert alpha / 10 < passes / runs < alpha
    assert alpha / 10 < fails / runs < alpha


def test_error_rates_stay_under_the_default_alpha():
    streams = np.random.default_rng(0).choice([-1, 0, 1], size=(1000, 500), p=[0.075, 0.9, 0.025])

    assert np.mean([first_above(stream, -0.05, ALPHA) is not None for stream in streams]) < ALPHA
    assert np.mean([first_below(stream, -0.05, ALPHA) is not None for stream in streams]) < ALPHA


@pytest.mark.parametrize("seed", range(5))
def test_order_does_not_matter(seed):
    differences = graded(seed)
    shuffled = np.random.default_rng(seed).permutation(differences).tolist()

    assert log_e_above(shuffled, -0.05) == pytest.approx(log_e_above(differences, -0.05), 1e-12)
    assert lower_bound(shuffled, ALPHA) == lower_bound(differences, ALPHA)
    assert upper_bound(shuffled, ALPHA) == upper_bound(differences, ALPHA)


@pytest.mark.parametrize("seed", range(5))
def test_the_bounds_are_where_the_e_values_reach_the_target(seed):
    differences = graded(seed)
    lower, upper = lower_bound(differences, ALPHA), upper_bound(differences, ALPHA)

    assert lower < differences.mean() < upper
    assert log_e_above(differences, lower) >= TARGET > log_e_above(differences, lower + 1e-9)
    assert log_e_below(differences, upper) >= TARGET > log_e_below(differences, upper - 1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("first", "log_e", "mean"), [(first_above, log_e_above, 0.2), (first_below, log_e_below, -0.3)]
)
def test_the_first_crossing_is_the_one_found_by_looking_at_each_prefix(first, log_e, mean, seed):
    differences = graded(seed, mean)
    lengths = range(1, len(differences) + 1)

    expected = next(n for n in lengths if log_e(differences[:n], -0.05) >= TARGET)

    assert first(differences, -0.05, ALPHA) == expected


@pytest.mark.parametrize("function", [first_above, first_below, pairs_needed])
@pytest.mark.parametrize(
    ("differences", "x", "alpha", "message"),
    [
        ([0, 1.5], 0, ALPHA, "numbers from -1 to 1"),
        ([0, math.nan], 0, ALPHA, "numbers from -1 to 1"),
        ([[0, 1]], 0, ALPHA, "flat sequence"),
        ([0], -1, ALPHA, "threshold .* not -1"),
        ([0], 1, ALPHA, "threshold .* not 1"),
        ([0], 0, 0, "alpha .* not 0"),
        ([0], 0, 1, "alpha .* not 1"),
    ],
)
def test_input_that_would_void_the_guarantee_is_refused(function, differences, x, alpha, message):
    with pytest.raises(ValueError, match=message):
        function(differences, x, alpha)
