"""One model's figures over the cases that all share. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spangate_core.records.money import mostly_priced, to_usd
from spangate_core.records.replays import Figures
from spangate_gate.decide.evidence import mean
from spangate_gate.decide.stats import bootstrap
from spangate_gate.explore.scorecard import Share, quantile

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
        given = lost, _ALPHA, _SEED
        return cls(
            len(lost),
            float(np.mean(lost)),
            bootstrap.guarded_lower(*given),
            bootstrap.guarded_upper(*given),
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
        per_call = None if cost is None else cost * len(answers) / sum(e.calls for e in answers)
        conformance = Share.of([float(each.conforms) for each in answers])
        passing = Share.of([float(each.score == 1) for each in answers])

        def per_thousand(share: Share) -> float | None:
            return 1000 * cost / share.mean if cost is not None and share.mean else None

        return cls(
            quality=Share.of([_score(each) for each in answers]),
            conformance=conformance,
            passing=passing,
            unknown=sum(each.score is None for each in answers),
            cost_per_call_usd=per_call,
            cost_per_1000_conformant_usd=per_thousand(conformance),
            cost_per_1000_passing_usd=per_thousand(passing),
            monthly_usd=per_call * calls_a_month
            if per_call is not None and calls_a_month
            else None,
            latency_p50_seconds=quantile((each.seconds for each in answers), 0.5),
            latency_p95_seconds=quantile((each.seconds for each in answers), 0.95),
            first_token_seconds=quantile((each.first_token for each in answers), 0.5),
            tokens_per_second=quantile((each.tokens_a_second for each in answers), 0.5),
        )


def cost_per_case(answers: Sequence[Figures]) -> float | None:
    """In dollars. A request that was refused has no bill, and is taken to cost what others do."""
    billed = [each.cost for each in answers if each.seconds is not None or each.cost is not None]
    known = [cost for cost in billed if cost is not None]
    average = mean(known) if mostly_priced(len(known), len(billed)) else None
    return None if average is None else to_usd(average)


def _score(answer: Figures, if_unknown: float = 0) -> float:
    return if_unknown if answer.score is None else answer.score
