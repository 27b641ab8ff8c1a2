"""How one model did over a set of cases. Cost and time are the original calls'. Pure."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import mul

import numpy as np

from spangate_core.records.money import to_usd
from spangate_gate.decide.stats.proportions import wilson
from spangate_gate.explore.trials import Trial
from spangate_gate.explore.weighing import effective_size, spread

_MOST_KINDS = 20


@dataclass(frozen=True, slots=True)
class Share:
    """With its 95% interval. A request that stands for many calls is still only one answer."""

    mean: float | None
    lower: float
    upper: float

    @classmethod
    def of(cls, scores: Sequence[float], weights: Sequence[float]) -> "Share":
        if (share := average(scores, weights)) is None:
            return cls(None, 0, 1)
        size = effective_size(weights)
        return cls(share, *wilson(min(share, 1) * size, size))


@dataclass(frozen=True, slots=True, kw_only=True)
class Scorecard:
    score: Share
    #: The cases that the score leaves out, because the judge abstained or a grader broke.
    unknown: int
    #: These four count cases: by why there was no answer, by failed assertion, by wrong field,
    #: and by how the request was adapted.
    failures: dict[str, int]
    faults: dict[str, int]
    field_losses: dict[str, int]
    changes: dict[str, int]
    cost_per_case_usd: float | None
    latency_p50_seconds: float | None
    latency_p95_seconds: float | None
    #: Medians, of streamed replies.
    first_token_seconds: float | None
    tokens_per_second: float | None

    @classmethod
    def of(
        cls, trials: Sequence[Trial], weights: Sequence[float], calls: Sequence[float]
    ) -> "Scorecard":
        """Each trial stands for ``weights`` requests. In a trajectory those are more ``calls``."""
        answers, sides = [each.answer for each in trials], [each.mark.side for each in trials]
        replies = [completion for answer in answers for completion in answer.completions]
        theirs = [w for answer, w in zip(answers, weights, strict=True) for _ in answer.completions]
        known = _known((side.score for side in sides), calls)
        cost = average((answer.cost for answer in answers), weights)
        return cls(
            score=Share.of(*known),
            unknown=len(sides) - len(known[0]),
            failures=_counted([side.failure] for side in sides),
            faults=_counted(side.notes for side in sides),
            field_losses=_counted(side.fields for side in sides),
            changes=_counted([c for each in a.completions for c in each.changes] for a in answers),
            cost_per_case_usd=None if cost is None else to_usd(cost),
            latency_p50_seconds=quantile((answer.seconds for answer in answers), weights, 0.5),
            latency_p95_seconds=quantile((answer.seconds for answer in answers), weights, 0.95),
            first_token_seconds=quantile((call.first_token for call in replies), theirs, 0.5),
            tokens_per_second=quantile((call.tokens_a_second for call in replies), theirs, 0.5),
        )


def _counted(by_case: Iterable[Sequence[str | None]]) -> dict[str, int]:
    counts = Counter(kind for kinds in by_case for kind in dict.fromkeys(kinds) if kind)
    return dict(counts.most_common(_MOST_KINDS))


def average(values: Iterable[float | None], weights: Sequence[float]) -> float | None:
    known, theirs = _known(values, weights)
    return math.fsum(map(mul, known, theirs)) / math.fsum(theirs) if known else None


def quantile(
    values: Iterable[float | None], weights: Sequence[float], share: float
) -> float | None:
    known, theirs = _known(values, weights)
    return float(np.quantile(spread(known, theirs), share)) if known else None


def _known(
    values: Iterable[float | None], weights: Sequence[float]
) -> tuple[list[float], list[float]]:
    pairs = [(v, weight) for v, weight in zip(values, weights, strict=True) if v is not None]
    return [value for value, _ in pairs], [weight for _, weight in pairs]
