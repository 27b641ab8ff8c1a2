"""Intervals for a share, and for the difference of two.

Wilson (1927), "Probable inference, the law of succession, and statistical inference". Given a sum
of scores from 0 to 1 in place of a count, it errs on the wide side, as such scores vary less.

Newcombe (1998), "Interval estimation for the difference between independent proportions",
method 10.
"""

import math
from statistics import NormalDist

_POWER = 0.8


def wilson(successes: float, trials: float, alpha: float = 0.025) -> tuple[float, float]:
    if not 0 <= successes <= trials:
        raise ValueError(f"successes must be from 0 to {trials}, not {successes}")
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf(1 - alpha)
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return centre - reach if successes else 0.0, centre + reach if successes < trials else 1.0


def newcombe(
    a: tuple[int, int], b: tuple[int, int], alpha: float = 0.025
) -> tuple[float, float, float]:
    """Return A minus B and its bounds. Each is given as successes and trials."""
    (share_a, low_a, high_a), (share_b, low_b, high_b) = (
        (successes / trials, *wilson(successes, trials, alpha)) for successes, trials in (a, b)
    )
    difference = share_a - share_b
    return (
        difference,
        difference - math.hypot(share_a - low_a, high_b - share_b),
        difference + math.hypot(high_a - share_a, share_b - low_b),
    )


def trials_needed(a: float, b: float, alpha: float = 0.025) -> int | None:
    """Return the size of each arm that tells these two shares apart four times in five."""
    if a == b:
        return None
    z = NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(_POWER)
    return math.ceil(z * z * (a * (1 - a) + b * (1 - b)) / (a - b) ** 2)
