"""The paired percentile bootstrap, for a test that is read exactly once.

Efron and Tibshirani (1993), "An Introduction to the Bootstrap", chapter 13.

Departure from the book: a bootstrap cannot resample a loss that it has not seen, so twenty ties
would pass any margin. The bound that decides is therefore taken with two more pairs at the worst
value, and with more at a strict alpha. That this keeps the error rate is measured, by
``benchmarks/error_rates.py``, not proved.
"""

import math
from statistics import NormalDist

import numpy as np

from spangate_gate.decide.stats.sequential import Differences, checked

#: A bound must clear its threshold by this much. Scores are discrete, so it often lands on it.
TOLERANCE = 1e-9
_GUARD_PAIRS = 2
_RESAMPLES, _MOST_RESAMPLES = 10_000, 1_000_000
# A stricter alpha reads further into the tail, which must still hold this many resamples.
_IN_THE_TAIL = 50
_POWER = 0.8
_MOST_PAIRS = 100_000


def lower_bound(differences: Differences, alpha: float, seed: int) -> float:
    """Return the ``alpha`` quantile of the resampled means."""
    values, counts = np.unique(checked(differences), return_counts=True)
    if not (pairs := int(counts.sum())):
        return -1.0
    # The legacy generator, whose stream NumPy keeps: a verdict must recompute in later releases.
    generator = np.random.RandomState(seed)
    rounds = math.ceil(min(_IN_THE_TAIL / alpha, _MOST_RESAMPLES) / _RESAMPLES)
    drawn = (generator.multinomial(pairs, counts / pairs, _RESAMPLES) for _ in range(rounds))
    means = np.concatenate([each @ values / pairs for each in drawn])
    return float(np.quantile(means, alpha, method="lower"))


def upper_bound(differences: Differences, alpha: float, seed: int) -> float:
    return 0.0 - lower_bound(-checked(differences), alpha, seed)


def guarded_lower(differences: Differences, alpha: float, seed: int) -> float:
    """Return the bound that decides. It is never tighter than the plain one."""
    # Rare losses are skewed, and the percentile's error from that grows with the square of z.
    extra = max(_GUARD_PAIRS, math.ceil(NormalDist().inv_cdf(alpha) ** 2 / 3))
    guarded = np.append(checked(differences), [-1.0] * extra)
    return min(lower_bound(guarded, alpha, seed), lower_bound(differences, alpha, seed))


def guarded_upper(differences: Differences, alpha: float, seed: int) -> float:
    return 0.0 - guarded_lower(-checked(differences), alpha, seed)


def fewest_pairs(each: float, threshold: float, alpha: float, seed: int) -> int | None:
    """Return how many pairs that all differ by ``each`` it takes to clear ``threshold``."""

    def clears(pairs: int) -> bool:
        return guarded_lower(np.full(pairs, each), alpha, seed) > threshold + TOLERANCE

    too_few, enough = 0, _MOST_PAIRS
    if not clears(enough):
        return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if clears(middle) else (middle, enough)
    return enough


def resolution(pairs: int, discordance: float, alpha: float, seed: int) -> float:
    """Estimate how far above the threshold the true mean must lie to pass four times in five.

    ``discordance`` is the share of pairs that are won or lost outright. This never decides.
    """
    wins = round(pairs * discordance / 2)
    typical = np.repeat([-1.0, 1.0, 0.0], [wins, wins, pairs - 2 * wins])
    luck = NormalDist().inv_cdf(_POWER) * math.sqrt(discordance / pairs)
    return min(luck - guarded_lower(typical, alpha, seed), 1.0)
