"""How one model did over a set of cases. Cost and time are the original calls'. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spangate_core.records.money import to_usd
from spangate_gate.decide.evidence import mean
from spangate_gate.decide.stats.proportions import wilson
from spangate_gate.explore.trials import Trial

_MOST_KINDS = 20


@dataclass(frozen=True, slots=True)
class Share:
    """With its 95% interval."""

    mean: float | None
    lower: float
    upper: float

    @classmethod
    def of(cls, scores: Sequence[float]) -> "Share":
        return cls(mean(scores), *wilson(min(sum(scores), len(scores)), len(scores)))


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
    def of(cls, trials: Sequence[Trial]) -> "Scorecard":
        answers, sides = [each.answer for each in trials], [each.mark.side for each in trials]
        calls = [completion for answer in answers for completion in answer.completions]
        known = [side.score for side in sides if side.score is not None]
        cost = mean(answer.cost for answer in answers)
        return cls(
            score=Share.of(known),
            unknown=len(sides) - len(known),
            failures=_counted([side.failure] for side in sides),
            faults=_counted(side.notes for side in sides),
            field_losses=_counted(side.fields for side in sides),
            changes=_counted([c for each in a.completions for c in each.changes] for a in answers),
            cost_per_case_usd=None if cost is None else to_usd(cost),
            latency_p50_seconds=quantile((answer.seconds for answer in answers), 0.5),
            latency_p95_seconds=quantile((answer.seconds for answer in answers), 0.95),
            first_token_seconds=quantile((call.first_token for call in calls), 0.5),
            tokens_per_second=quantile((call.tokens_a_second for call in calls), 0.5),
        )


def _counted(by_case: Iterable[Sequence[str | None]]) -> dict[str, int]:
    counts = Counter(kind for kinds in by_case for kind in dict.fromkeys(kinds) if kind)
    return dict(counts.most_common(_MOST_KINDS))


def quantile(values: Iterable[float | None], share: float) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.quantile(known, share)) if known else None
