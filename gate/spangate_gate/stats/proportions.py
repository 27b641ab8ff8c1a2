"""Intervals for a share.

Wilson (1927), "Probable inference, the law of succession, and statistical inference". Given a sum
of scores from 0 to 1 in place of a count, it errs on the wide side, as such scores vary less.
"""

import math
from statistics import NormalDist


def wilson(successes: float, trials: int, alpha: float = 0.025) -> tuple[float, float]:
    if not 0 <= successes <= trials:
        raise ValueError(f"successes must be from 0 to {trials}, not {successes}")
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf(1 - alpha)
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return centre - reach if successes else 0.0, centre + reach if successes < trials else 1.0
