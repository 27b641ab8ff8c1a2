import math

import numpy as np
import pytest

from spangate_gate.decide.stats.detector import advance, alarmed, level
from tests.support.betting import log_e_below

THRESHOLD = -0.05


def stream(random, pairs, *, mean, discordance):
    chances = [(discordance - mean) / 2, 1 - discordance, (discordance + mean) / 2]
    return random.choice([-1, 0, 1], size=pairs, p=chances).tolist()


def state_after(differences):
    state = []
    for difference in differences:
        state = advance(state, difference, THRESHOLD)
    return state


def first_alarm(differences):
    state = []
    for pairs, difference in enumerate(differences, start=1):
        state = advance(state, difference, THRESHOLD)
        if alarmed(state):
            return pairs
    return None


def test_known_value():
    assert round(level(state_after([0, -1, 0, 1, -1, -1])), 4) == 7.6738


def test_an_empty_state_is_the_start():
    assert level([]) == 0
    assert not alarmed([])
    assert advance([], -1, THRESHOLD) == advance([0.0] * 10, -1, THRESHOLD)


def test_the_alarm_is_at_an_average_of_10_000():
    assert alarmed([100_000.0] + [0.0] * 9)
    assert not alarmed([9_999.9] * 10)


def test_the_level_sums_a_sequential_test_started_at_each_pair():
    differences = np.random.default_rng(0).uniform(-1, 1, 40).tolist()

    expected = sum(math.exp(log_e_below(differences[start:], THRESHOLD)) for start in range(40))

    assert level(state_after(differences)) == pytest.approx(expected)


def test_a_healthy_stream_raises_no_alarm():
    healthy = stream(np.random.default_rng(0), 20_000, mean=0, discordance=0.1)

    assert first_alarm(healthy) is None


def test_a_drop_is_noticed_soon_despite_a_healthy_past():
    random = np.random.default_rng(0)
    delays = []
    for _ in range(15):
        healthy = stream(random, 1000, mean=0, discordance=0.15)
        dropped = stream(random, 1000, mean=-0.15, discordance=0.15)
        delays.append(first_alarm(healthy + dropped) - len(healthy))

    assert min(delays) > 0
    assert 90 < np.median(delays) < 160  # 121 over thousands of runs


def test_the_state_stays_finite_long_after_an_alarm():
    state = state_after([-1] * 2000)

    assert alarmed(state)
    assert math.isfinite(level(state))


@pytest.mark.parametrize(
    ("state", "difference", "threshold", "message"),
    [
        ([], 1.5, THRESHOLD, "difference .* not 1.5"),
        ([], math.nan, THRESHOLD, "difference .* not nan"),
        ([], 0, 1, "threshold .* not 1"),
        ([1.0], 0, THRESHOLD, "0 or 10 values, not 1"),
    ],
)
def test_input_that_would_void_the_guarantee_is_refused(state, difference, threshold, message):
    with pytest.raises(ValueError, match=message):
        advance(state, difference, threshold)
