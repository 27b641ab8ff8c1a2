"""Kappa against scikit-learn, and its interval and Wilson's against SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score

from spangate_gate.decide.stats.agreement import kappa, kappa_interval, youden, youden_lower
from spangate_gate.decide.stats.proportions import wilson


def one_each(confusion):
    return list(np.repeat(np.eye(4), confusion, axis=0))


@pytest.mark.parametrize("confusion", [(70, 5, 8, 17), (40, 0, 0, 10), (1, 9, 7, 2), (9, 0, 3, 0)])
def test_kappa_and_youden_are_scikit_learns(confusion):
    person, judge = np.repeat([1, 1, 0, 0], confusion), np.repeat([1, 0, 1, 0], confusion)
    assert kappa(confusion) == pytest.approx(cohen_kappa_score(person, judge))
    assert youden(confusion) == pytest.approx(balanced_accuracy_score(person, judge, adjusted=True))


def test_one_label_throughout_shows_nothing():
    assert kappa((50, 0, 0, 0)) == 0
    assert kappa_interval(one_each((50, 0, 0, 0)), 0.025, 1) == (0, 0)
    assert youden((45, 5, 0, 0)) is youden_lower((45, 5, 0, 0), 0.1) is None


def test_kappas_interval_is_scipys_and_stays_as_released():
    def by_the_book(person, judge, axis):
        p, j = person.mean(axis), judge.mean(axis)
        chance = p * j + (1 - p) * (1 - j)
        return ((person == judge).mean(axis) - chance) / (1 - chance)

    confusion = 70, 5, 8, 17
    raters = np.repeat([1, 1, 0, 0], confusion), np.repeat([1, 0, 1, 0], confusion)
    theirs = stats.bootstrap(raters, by_the_book, paired=True, method="percentile", rng=1)
    ours = kappa_interval(one_each(confusion), 0.025, 1)
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.02)
    assert ours == pytest.approx((0.458998, 0.797658), abs=1e-6)


def test_repeating_each_cases_answer_does_not_narrow_the_interval():
    cases = one_each((35, 3, 4, 8))
    assert kappa_interval([2 * c for c in cases], 0.025, 1) == kappa_interval(cases, 0.025, 1)


@pytest.mark.parametrize(("right", "trials"), [(0, 10), (1, 1), (7, 20), (399, 400)])
@pytest.mark.parametrize("alpha", [0.025, 0.1])
def test_wilson_is_scipys(right, trials, alpha):
    theirs = stats.binomtest(right, trials).proportion_ci(1 - 2 * alpha, "wilson")
    assert wilson(right, trials, alpha) == pytest.approx(tuple(theirs))


def test_youdens_bound_is_newcombes_even_where_no_error_was_seen():
    def low(right, trials):
        return stats.binomtest(right, trials).proportion_ci(0.8, "wilson").low

    reach = np.hypot(56 / 70 - low(56, 70), 32 / 40 - low(32, 40))
    assert youden_lower((56, 14, 8, 32), 0.1) == pytest.approx(0.6 - reach)
    assert youden_lower((40, 0, 0, 10), 0.1) < 0.9
