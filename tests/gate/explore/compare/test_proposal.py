from dataclasses import replace

import pytest

from spangate_core.config.choosing import Compare
from spangate_core.records.replays import Figures
from spangate_gate.explore.compare.figures import ModelFigures, Regret
from spangate_gate.explore.compare.proposal import propose

CASES = 200


def answers(right, cost, malformed=0):
    return [
        Figures(
            score=float(n < right),
            failure=None,
            conforms=n < CASES - malformed,
            passes_unaided=True,
            agreement=False,
            calls=1,
            cost=cost and cost * 10**6,
            seconds=1,
            first_token=None,
            tokens_a_second=None,
        )
        for n in range(CASES)
    ]


def proposed(models, ceiling_cases=CASES, **settings):
    """Each model is its right answers of 200, its cost in tenths of a cent, and its malformed."""
    best, standings = answers(CASES, 100)[-ceiling_cases:], {}
    for name, figures in ({"now": (180, 10)} | models).items():
        own = answers(*figures)
        regret = Regret.of(best, own[-ceiling_cases:]) if "ceiling" in settings else None
        standings[name] = replace(ModelFigures.of(own, 1000, priced=True), regret=regret)
    return propose("t", Compare(**settings), standings, "now", CASES)


FIRST = {"objective": "quality-first", "ceiling": "c", "max_regret": 0.2}
BALANCED = {"objective": "balanced"}


@pytest.mark.parametrize(
    ("models", "settings", "model", "why_not_x"),
    [
        ({"x": (190, 5), "y": (180, 2)}, {}, "y", "y does better"),
        ({"x": (179, 1)}, {}, None, "lower bound for passing"),
        ({"x": (190, 1, 1)}, {}, None, "lower bound for conformance"),
        ({"x": (200, 10)}, {}, None, "not cheaper"),
        ({"x": (200, None)}, {}, None, "costs is unknown"),
        ({"now": (0, 10), "x": (0, 1)}, {}, None, "scores under 0.5"),
        # The bound holds under every objective, and it is on the interval's upper end.
        ({"x": (180, 1), "y": (198, 5)}, {"ceiling": "c", "max_regret": 0.11}, "y", "max_regret"),
        ({"x": (180, 1)}, BALANCED | {"ceiling": "c", "max_regret": 0.11}, None, "max_regret"),
        ({"x": (190, 5), "y": (196, 50)}, FIRST, "y", "y does better"),
        (
            {"x": (196, 50), "y": (190, 5)},
            FIRST | {"max_cost_per_call_usd": 0.02},
            "y",
            "costs more",
        ),
        ({"x": (180, 9), "y": (180, 5)}, FIRST, "y", "y does better"),
        ({"x": (180, 10)}, FIRST, None, "no better"),
        ({"x": (178, 1)}, FIRST, None, "no better"),
        ({"x": (196, 5, 2)}, FIRST, None, "well formed"),
        # The incumbent's loss is 0.1 + 0.1, and these have 0.15 + 0.01 and 0.05 + 0.2.
        ({"x": (190, 20), "y": (170, 1)}, BALANCED, "y", "y does better"),
        ({"x": (170, 1), "y": (190, 20)}, BALANCED | {"cost_weight": 0.01}, "y", "y does better"),
        ({"x": (150, 1)}, BALANCED, None, "no better"),
        ({"now": (180, 0), "x": (200, 1)}, BALANCED, None, "no better"),
    ],
)
def test_each_objective(models, settings, model, why_not_x):
    proposal = proposed(models, **settings)
    assert (proposal.model, proposal.gate is None) == (model, model is None)
    assert why_not_x in proposal.passed_over["x"]


def test_max_regret_is_not_met_by_want_of_evidence():
    proposal = proposed({"x": (200, 1)}, ceiling_cases=9, ceiling="c", max_regret=1)
    assert proposal.model is None
    assert "needs 10 cases" in proposal.passed_over["x"]


@pytest.mark.parametrize(
    ("models", "settings", "reason"),
    [
        ({}, {}, "Only now is replayed"),
        ({"now": (180, None), "x": (200, 1)}, {}, "What now costs is unknown"),
        ({"x": (200, 1)}, {"objective": "quality-first"}, "needs a bound"),
    ],
)
def test_why_there_is_none(models, settings, reason):
    proposal = proposed(models, **settings)
    assert proposal.model is None
    assert reason in proposal.reason


def test_a_dearer_model_must_prove_that_it_is_better():
    proposal = proposed({"x": (198, 30)}, **FIRST)
    assert proposal.monthly_saving_usd == pytest.approx(-20)
    assert "superiority" in proposal.gate
    assert "would add $20.00 a month" in proposal.reason


def test_a_ceiling_cut_short_does_not_shrink_the_evidence():
    # On the last two cases, which are all that the ceiling has, every model is wrong.
    assert proposed({"x": (120, 1)}, ceiling_cases=2, ceiling="c", **BALANCED).model is None


def test_the_reason_names_a_model_that_came_first_and_was_refused():
    assert proposed({"x": (196, 5, 2)}, **FIRST).reason.startswith("x comes first")
