"""How well a judge agrees with people on pass or fail.

Cohen (1960), "A coefficient of agreement for nominal scales"; Youden (1950), "Index for rating
diagnostic tests"; Newcombe (1998), "Interval estimation for the difference between independent
proportions", method 10. A confusion matrix is four counts: both pass, only the person passes, only
the judge passes, both fail.

Departures: where both raters give one and the same label throughout, kappa is undefined, and is
taken as 0. The bootstrap resamples whole cases, since answers to one case are alike.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spangate_gate.decide.stats.proportions import wilson

Confusion = Sequence[int] | NDArray[Any]

# At an alpha of 0.025 this makes 1,000 resamples.
_IN_THE_TAIL, _MOST_RESAMPLES = 25, 200_000


def kappa(confusion: Confusion) -> float:
    return float(_kappas(np.asarray([confusion], dtype=float))[0])


def kappa_interval(by_case: Sequence[Confusion], alpha: float, seed: int) -> tuple[float, float]:
    """Return the ``alpha`` and ``1 - alpha`` quantiles, given each case's own confusion matrix."""
    if not by_case:
        return -1.0, 1.0
    kinds, counts = np.unique(np.asarray(by_case, dtype=float), axis=0, return_counts=True)
    resamples = min(math.ceil(_IN_THE_TAIL / alpha), _MOST_RESAMPLES)
    drawn = np.random.RandomState(seed).multinomial(len(by_case), counts / len(by_case), resamples)
    lower, upper = np.quantile(_kappas(drawn @ kinds), [alpha, 1 - alpha])
    return float(lower), float(upper)


def youden(confusion: Confusion) -> float | None:
    """Return sensitivity + specificity - 1: the factor by which a judge shrinks a difference."""
    both, person, judge, neither = confusion
    if not (both + person and judge + neither):
        return None
    return float(both / (both + person) + neither / (judge + neither) - 1)


def youden_lower(confusion: Confusion, alpha: float) -> float | None:
    """Return a lower bound of it. Unlike a bootstrap's, it allows for errors not yet seen."""
    if (measured := youden(confusion)) is None:
        return None
    both, person, judge, neither = map(int, confusion)
    classes = (both, both + person), (neither, judge + neither)
    return measured - math.hypot(*(right / n - wilson(right, n, alpha)[0] for right, n in classes))


def _kappas(confusions: NDArray[np.float64]) -> NDArray[np.float64]:
    both, person, judge, neither = confusions.T
    chance = (both + judge) * (judge + neither) + (both + person) * (person + neither)
    excess = 2 * (both * neither - person * judge)
    return np.asarray(np.divide(excess, chance, out=np.zeros_like(chance), where=chance > 0))
