"""What a run of pairs measures, whichever test reads it. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from spangate_core.config import RECORDED
from spangate_core.records.calls import Usage
from spangate_core.records.verdicts import Finding, QualityMetric, Scores, Side, Verdict
from spangate_gate.decide import preference
from spangate_gate.decide.rule import Rule

_MOST_FIELDS = _MOST_VERSIONS = 20
# A key that few expected answers share may be data, such as a name, and the cases are sealed.
_FIELD_PAIRS, _FIELD_SHARE = 5, 0.01
MAX_UNKNOWN_SHARE = 0.05


class Evidence:
    """Each pair's difference over ``scale``, so from -1 to 1.

    An unknown score or an owed review is whatever least favours the claim being tested.
    """

    def __init__(self, scores: Sequence[Scores], scale: int = 1) -> None:
        candidate = np.array([pair.candidate.score for pair in scores], dtype=float)
        self.reference = np.array([pair.reference.score for pair in scores], dtype=float)
        self.unknown = np.isnan(candidate) | np.isnan(self.reference)
        self.owed = np.zeros(len(scores), dtype=bool)
        lowest = np.nan_to_num(candidate, nan=0) - np.nan_to_num(self.reference, nan=1)
        highest = np.nan_to_num(candidate, nan=1) - np.nan_to_num(self.reference, nan=0)
        for index, pair in enumerate(scores):
            if contest := pair.contest:
                owed = preference.is_owed(contest, scale)
                self.owed[index] = owed and contest.item is not None
                self.unknown[index] = owed and contest.item is None
                lowest[index] = preference.estimate(contest, scale, if_owed=-1)
                highest[index] = preference.estimate(contest, scale, if_owed=1)
        self.lowest, self.highest = (np.clip(each / scale, -1, 1) for each in (lowest, highest))
        #: With an owed review as a tie. It is for showing, and never decides.
        self.likely = np.where(self.owed, (self.lowest + self.highest) / 2, self.lowest)


def natural(scaled: float, rule: Rule) -> float:
    """Return a mean or a bound of ``Evidence`` as a difference."""
    return max(-1.0, min(1.0, float(scaled) * rule.scale))


def unaided_difference(scores: Scores) -> float:
    """What a pair shows with no person: answers that differ are a loss, unless a judge leans."""
    if scores.contest:
        return -1 if scores.contest.lean is None else scores.contest.lean
    return float(Evidence([scores]).highest[0])


def metric_of(scores: Sequence[Scores], rule: Rule) -> QualityMetric:
    """The weakest expected answer names the metric, and before any pair that could be any."""
    imitates = any(pair.agreement for pair in scores) if scores else rule.reference != RECORDED
    may_imitate = rule.metric is QualityMetric.VALUE and (scores or rule.compares)
    return QualityMetric.AGREEMENT if imitates and may_imitate else rule.metric


def measure(scores: Sequence[Scores], rule: Rule) -> Finding:
    """Return all of a finding but its interval and its verdict."""
    evidence = Evidence(scores, rule.scale)
    judged = rule.scale > 1 and any(pair.contest for pair in scores)
    costs = (
        (invoiced_cost(pair.candidate), invoiced_cost(pair.reference), pair.calls)
        for pair in scores
    )
    priced = [(a, b, calls) for a, b, calls in costs if a is not None and b is not None]
    ours, theirs, calls = (sum(each[column] for each in priced) for column in range(3))
    mostly_priced = len(scores) - len(priced) <= MAX_UNKNOWN_SHARE * len(scores)
    return Finding(
        verdict=Verdict.INSUFFICIENT_DATA,
        reason="",
        quality_metric=metric_of(scores, rule),
        pairs=len(scores),
        mean=natural(evidence.likely.mean(), rule) if scores else None,
        forecast=mean(map(unaided_difference, scores)) if judged else None,
        candidate_score=mean(pair.candidate.score for pair in scores),
        reference_score=mean(pair.reference.score for pair in scores),
        candidate_failures=sum(
            bool(pair.candidate.failure) and pair.candidate.score == 0 for pair in scores
        ),
        both_failed=sum(pair.candidate.score == 0 == pair.reference.score for pair in scores),
        unknown=int(evidence.unknown.sum()),
        saving_per_call=(theirs - ours) / calls if priced else None,
        cost_ratio=ours / theirs if theirs and mostly_priced else None,
        tokens=_tokens(scores),
        p95_latency=_p95_latency(scores),
        field_losses=_field_losses(scores),
        versions=versions_of(scores, {}),
    )


def invoiced_cost(side: Side) -> int | None:
    return side.cost if side.invoiced is None else side.invoiced


def _tokens(scores: Sequence[Scores]) -> dict[str, list[int]]:
    """Every role is summed over the same pairs, so that the sums can be compared."""
    usages = {
        "candidate": [pair.candidate.usage for pair in scores],
        "reference": [pair.reference.usage for pair in scores],
    }
    if all(pair.calls == 1 for pair in scores):  # Of a trajectory, only the last call is known.
        usages["recorded"] = [pair.recorded for pair in scores]
    counts = {role: [*map(_counts, each)] for role, each in usages.items()}
    counts = {role: each for role, each in counts.items() if any(each)}
    whole = [row for row in zip(*counts.values(), strict=True) if all(row)]
    if not whole or "candidate" not in counts:
        return {}
    return dict(zip(counts, np.sum(whole, axis=0).tolist(), strict=True))


def _counts(usage: Usage | None) -> list[int]:
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return []
    cached = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
    return [1, usage.input_tokens, *cached, usage.output_tokens]


def _p95_latency(scores: Sequence[Scores]) -> float | None:
    """A call without an answer counts as the slowest. Left out, time-outs would make it fast."""
    seconds = [np.inf if p.candidate.seconds is None else p.candidate.seconds for p in scores]
    p95 = float(np.quantile(seconds or [np.inf], 0.95, method="inverted_cdf"))
    return p95 if np.isfinite(p95) else None


def _field_losses(scores: Sequence[Scores]) -> dict[str, int]:
    losses = Counter(name for pair in scores for name in sorted(set(pair.candidate.fields)))
    fewest = max(_FIELD_PAIRS, _FIELD_SHARE * len(scores))
    return {name: pairs for name, pairs in losses.most_common(_MOST_FIELDS) if pairs >= fewest}


def versions_of(scores: Iterable[Scores], known: dict[str, list[str]]) -> dict[str, list[str]]:
    """Add the models that the providers named, by role and in the order of first sight."""
    seen = {role: dict.fromkeys(known.get(role, [])) for role in ("candidate", "reference")}
    for pair in scores:
        for role, names in seen.items():
            if version := getattr(pair, role).version:
                names[version] = None
    return {role: list(names)[:_MOST_VERSIONS] for role, names in seen.items()}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
