"""Notice that the mean difference has dropped below the threshold after a pass.

The Shiryaev-Roberts e-detector of Shin, Ramdas and Rinaldo (2024), "E-detectors",
arXiv:2203.03532. It starts a new bet on "below the threshold" at every pair and adds them all
up, so a long healthy past does not hide a recent drop. While the mean stays at or above the
threshold, a false alarm takes at least 10,000 pairs on average.

Departures from the paper:

- It derives the bets and their weights from a range of expected changes. Here they are the ten
  evenly weighted constant bets of the sequential test, so there is nothing to tune.
- Each sum is capped far above the alarm level. That cannot change when the first alarm comes.
"""

from collections.abc import Sequence

import numpy as np

from spangate_gate.decide.stats.sequential import _BETS, _check_threshold

_ALARM_LEVEL = 10_000
# Bad pairs after an alarm would overflow to infinity, which JSON cannot store.
_CAP = 1e100


def advance(state: Sequence[float], difference: float, threshold: float) -> list[float]:
    """Return the state after one fresh pair. An empty state is the start.

    Give pairs in admission order and ask `alarmed` after each: the level can fall again.
    """
    _check_threshold(threshold)
    if not -1 <= difference <= 1:
        raise ValueError(f"a difference must be from -1 to 1, not {difference}")
    if len(state) not in (0, len(_BETS)):
        raise ValueError(f"a detector state has 0 or {len(_BETS)} values, not {len(state)}")
    sums = np.asarray(state, dtype=np.float64) if len(state) else np.zeros_like(_BETS)
    payoffs = 1 + _BETS * (threshold - difference) / (1 - threshold)
    advanced: list[float] = np.minimum((sums + 1) * payoffs, _CAP).tolist()
    return advanced


def level(state: Sequence[float]) -> float:
    """Return the evidence of a drop: the average of the bets' sums, 0 at the start."""
    return sum(state) / len(_BETS)


def alarmed(state: Sequence[float]) -> bool:
    """Say whether the level has reached 10,000."""
    return level(state) >= _ALARM_LEVEL
