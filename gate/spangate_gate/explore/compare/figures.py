"""One model's figures over the cases that all share. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spangate_core.records.money import mostly_priced, to_usd
from spangate_core.records.replays import Figures
from spangate_gate.decide.stats import bootstrap
from spangate_gate.explore.scorecard import Share, average, quantile
from spangate_gate.explore.weighing import effective_size, spread

_ALPHA, _SEED = 0.025, 0


@dataclass(frozen=True, slots=True)
class Regret:
    """The ceiling's score minus this model's, on the same cases."""

    pairs: int
    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, ceiling: Sequence[Figures], own: Sequence[Figures]) -> Self:
        """The guarded bounds of one look, so that a few ties do not pass for no regret."""
        lost = [_score(best, 1) - _score(each) for best, each in zip(ceiling, own, strict=True)]
        calls = calls_of(own)
        # The bounds reach as far as they would from the number of equal pairs that tell as much.
        size, ordered = round(effective_size(calls)), spread(lost, calls)
        equal = ordered[((np.arange(size) + 0.5) * len(ordered) / size).astype(int)]
        regret = average(lost, calls) or 0.0
        shift = round(regret - float(np.mean(equal)), 12)
        return cls(
            len(lost),
            regret,
            max(bootstrap.guarded_lower(equal, _ALPHA, _SEED) + shift, -1),
            min(bootstrap.guarded_upper(equal, _ALPHA, _SEED) + shift, 1),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelFigures:
    #: The mean score; the share of well-formed answers; the share with a full score.
    quality: Share
    conformance: Share
    passing: Share
    #: Answers whose score is unknown. They count as 0.
    unknown: int
    cost_per_call_usd: float | None
    cost_per_1000_conformant_usd: float | None
    cost_per_1000_passing_usd: float | None
    monthly_usd: float | None
    latency_p50_seconds: float | None
    latency_p95_seconds: float | None
    first_token_seconds: float | None
    tokens_per_second: float | None
    regret: Regret | None = None
    #: Whether no other model is as good and as cheap, and better in one of the two.
    frontier: bool = False
    #: By the weights that were asked for, from 0 to 1.
    priority_score: float | None = None

    @classmethod
    def of(cls, answers: Sequence[Figures], calls_a_month: float | None, *, priced: bool) -> Self:
        cost = cost_per_case(answers) if priced else None
        weights, calls = [each.weight for each in answers], calls_of(answers)
        per_call = None if cost is None else cost * sum(weights) / sum(calls)
        conformance = Share.of([float(each.conforms) for each in answers], calls)
        passing = Share.of([float(each.score == 1) for each in answers], calls)

        def per_thousand(share: Share) -> float | None:
            return 1000 * cost / share.mean if cost is not None and share.mean else None

        return cls(
            quality=Share.of([_score(each) for each in answers], calls),
            conformance=conformance,
            passing=passing,
            unknown=sum(each.score is None for each in answers),
            cost_per_call_usd=per_call,
            cost_per_1000_conformant_usd=per_thousand(conformance),
            cost_per_1000_passing_usd=per_thousand(passing),
            monthly_usd=per_call * calls_a_month
            if per_call is not None and calls_a_month
            else None,
            latency_p50_seconds=quantile((each.seconds for each in answers), weights, 0.5),
            latency_p95_seconds=quantile((each.seconds for each in answers), weights, 0.95),
            first_token_seconds=quantile((each.first_token for each in answers), weights, 0.5),
            tokens_per_second=quantile((each.tokens_a_second for each in answers), weights, 0.5),
        )


def cost_per_case(answers: Sequence[Figures]) -> float | None:
    """In dollars. A request that was refused has no bill, and is taken to cost what others do."""
    billed = [each for each in answers if each.seconds is not None or each.cost is not None]
    costs, weights = [each.cost for each in billed], [each.weight for each in billed]
    known = sum(each.weight for each in billed if each.cost is not None)
    cost = average(costs, weights) if mostly_priced(round(known), round(sum(weights))) else None
    return None if cost is None else to_usd(cost)


def calls_of(answers: Sequence[Figures]) -> list[float]:
    """Return how many of the application's calls each answer stands for."""
    return [each.weight * each.calls for each in answers]


def _score(answer: Figures, if_unknown: float = 0) -> float:
    return if_unknown if answer.score is None else answer.score
