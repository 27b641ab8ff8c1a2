"""A test of the mean difference that stays valid however often it is read.

Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting".
A gambler starts with 1 and bets on each pair that the mean is above (E+) or below (E-) a value
x. If that is false, the wealth E ever reaches 1/alpha with probability at most alpha (Ville's
inequality). This needs pairs that are never removed, repeated or admitted by their outcome.

Departures from the paper:

- It recommends bets that adapt to the data so far. Here the wealth is split evenly over ten
  constant bets, so the result does not depend on the order of the pairs.
- It hedges both directions in one process. Here they are two tests, each at level alpha, so
  the two bounds together cover the mean with probability at least 1 - 2 * alpha.
- It allows intersecting the intervals of all looks. Here the bounds use only the latest look,
  because the intersection depends on order and can become empty when the mean drifts.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Differences = Sequence[float] | NDArray[Any]
_Floats = NDArray[np.float64]

# The share of its wealth that each gambler loses on the worst possible pair: 0.05, 0.15 ... 0.95.
_BETS = (2 * np.arange(1, 11) - 1) / 20
_BISECTIONS = 40
_MOST_PAIRS_NEEDED = 100_000
_MEDIAN = 0.78


def log_e_above(differences: Differences, x: float) -> _Floats:
    """Return ln E+(x) after each pair. At ln(1/alpha), it shows that the mean is above `x`."""
    return _log_mean_exp(np.cumsum(_log_payoffs(checked(differences), x), axis=0))


def first_above(
    differences: Differences, x: float, alpha: float, *, min_pairs: int = 1
) -> int | None:
    """Return the length of the shortest prefix, of `min_pairs` or more, with E+(x) >= 1/alpha."""
    lengths = np.flatnonzero(log_e_above(differences, x) >= _log_target(alpha)) + 1
    lengths = lengths[lengths >= min_pairs]
    return int(lengths[0]) if lengths.size else None


def likely_above(evenly: Differences, threshold: float, alpha: float) -> int | None:
    """Return the median length of a test whose wins and losses are spread ``evenly`` here.

    A real one stops at its first lucky stretch, so it is shorter, though not than one of ties.
    """
    even, tied = (first_above(np.multiply(evenly, k), threshold, alpha) for k in (1, 0))
    return even and max(round(_MEDIAN * even), min(tied or 0, even))


def first_below(
    differences: Differences, x: float, alpha: float, *, min_pairs: int = 1
) -> int | None:
    """Return the length of the shortest prefix, of `min_pairs` or more, with E-(x) >= 1/alpha."""
    _check_threshold(x)
    return first_above(-checked(differences), -x, alpha, min_pairs=min_pairs)


def lower_bound(differences: Differences, alpha: float) -> float:
    """Return the largest value that the mean is shown to be above, or -1 if there is none."""
    values, counts = _tally(differences)
    target = _log_target(alpha)
    shown, not_shown = -1.0, 1.0
    # E+ falls as x rises, so it crosses the target at most once.
    for _ in range(_BISECTIONS):
        middle = (shown + not_shown) / 2
        if _log_mean_exp(_log_wealth(values, counts, middle)) >= target:
            shown = middle
        else:
            not_shown = middle
    return shown


def upper_bound(differences: Differences, alpha: float) -> float:
    """Return the smallest value that the mean is shown to be below, or 1 if there is none."""
    return -lower_bound(-checked(differences), alpha)


def pairs_needed(differences: Differences, threshold: float, alpha: float) -> int | None:
    """Estimate how many more pairs like these would show that the mean is above `threshold`.

    None means that there are no pairs yet, or that 100,000 more would not do. This is not from
    the paper: it extrapolates each bet's growth so far, can be off severalfold either way, and
    must never decide a verdict.
    """
    log_wealth = _log_wealth(*_tally(differences), threshold)
    return _pairs_until(log_wealth, log_wealth, len(differences), alpha)


def pairs_needed_if_equal(differences: Differences, threshold: float, alpha: float) -> int | None:
    """The same if the pairs to come are as spread as these, but centred on 0."""
    values, counts = _tally(differences)
    log_wealth, mirrored = (_log_wealth(each, counts, threshold) for each in (values, -values))
    return _pairs_until(log_wealth, (log_wealth + mirrored) / 2, len(differences), alpha)


def _pairs_until(log_wealth: _Floats, growth: _Floats, pairs: int, alpha: float) -> int | None:
    """``growth`` is what each bet gains over ``pairs`` pairs."""
    target = _log_target(alpha)
    if pairs == 0:
        return None

    def is_enough(more: int) -> bool:
        return bool(_log_mean_exp(log_wealth + more / pairs * growth) >= target)

    if is_enough(0):
        return 0
    # The projection may dip before it rises, but it is convex: from below, it crosses only once.
    more = bisect_left(range(_MOST_PAIRS_NEEDED + 1), True, key=is_enough)
    return more if more <= _MOST_PAIRS_NEEDED else None


def _log_payoffs(values: _Floats, x: float) -> _Floats:
    """Return a row for each value and a column for each bet on "above x"."""
    _check_threshold(x)
    return np.log1p(np.outer((values - x) / (1 + x), _BETS))


def _log_wealth(values: _Floats, counts: NDArray[np.intp], x: float) -> _Floats:
    return counts @ _log_payoffs(values, x)


def _log_mean_exp(log_wealth: _Floats) -> _Floats:
    """Average over the bets in log space, since wealth overflows after a few thousand pairs."""
    peak = log_wealth.max(axis=-1, keepdims=True)
    mean = np.exp(log_wealth - peak).mean(axis=-1)
    return np.asarray(peak[..., 0] + np.log(mean))


def _tally(differences: Differences) -> tuple[_Floats, NDArray[np.intp]]:
    """Count equal values: binary scores leave three, and order cannot even affect rounding."""
    return np.unique(checked(differences), return_counts=True)


def checked(differences: Differences) -> _Floats:
    values = np.asarray(differences, dtype=np.float64)
    # Written this way round so that NaN is refused too.
    if values.ndim != 1 or not np.all(np.abs(values) <= 1):
        raise ValueError("differences must be a flat sequence of numbers from -1 to 1")
    return values


def _check_threshold(x: float) -> None:
    if not -1 < x < 1:
        raise ValueError(f"the threshold must be strictly between -1 and 1, not {x}")


def _log_target(alpha: float) -> float:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be strictly between 0 and 1, not {alpha}")
    return -math.log(alpha)
