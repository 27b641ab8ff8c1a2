"""The rule of one test, made from what is stored and nothing else, so that anyone can apply it."""

from dataclasses import dataclass, replace
from typing import Self

from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import Basis, Epoch, QualityMetric

_FLOOR, _AGREEMENT_FLOOR = 0.5, 0.8


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    #: The models' names, for reasons.
    candidate: str
    reference: str
    test: str
    metric: QualityMetric
    seed: int
    margin: float
    #: In force: divided among comparisons, and less with each attempt.
    alpha: float
    window: float
    superiority: bool = False
    min_pairs: int = 1
    #: Of one look, its size.
    max_pairs: int = 0
    min_reference_score: float | None = None
    max_cost_ratio: float | None = None
    max_p95_latency: float | None = None
    #: Whether its graders read the expected answer.
    compares: bool = False
    #: What an answer scores for its shape alone.
    free_score: float = 0
    #: The share of a true difference that the judge is measured to see.
    judge_factor: float = 1
    #: As in ``Basis``.
    scale: int = 1
    slices: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()

    @classmethod
    def of(cls, terms: JsonObject, candidate: str, reference: str) -> Self:
        stated = dict(terms["rule"])
        stated["alpha"] /= stated.pop("comparisons", 1)
        return cls(
            candidate=candidate,
            reference=reference,
            test=terms["test"],
            metric=QualityMetric(terms["metric"]),
            seed=int(digest(terms)[:8], 16),
            **stated,
        )

    def on_attempt(self, attempt: int | None) -> Self:
        """Trying again costs: all attempts together risk at most 1.65 times ``alpha``."""
        return replace(self, alpha=self.alpha / (attempt or 1) ** 2)

    def on_basis(self, basis: Basis | None) -> Self:
        if basis is None:
            return self
        return replace(
            self,
            metric=basis.metric,
            margin=basis.margin,
            compares=basis.compares,
            free_score=basis.free_score,
            scale=basis.scale,
            slices=tuple(basis.slices),
            untested=tuple(basis.untested),
        )

    def of_epoch(self, epoch: Epoch) -> Self:
        return replace(
            self.on_attempt(epoch.attempt).on_basis(epoch.basis),
            max_pairs=epoch.size or self.max_pairs,
            judge_factor=epoch.trust.factor if epoch.trust else 1,
        )

    @property
    def threshold(self) -> float:
        """What the mean difference must be shown to be above.

        A judge's noise shrinks a loss, and so favours passing. It also shrinks a gain, which can
        only hold a pass for superiority back.
        """
        return self.margin if self.superiority else -self.margin * self.judge_factor

    def floor(self, agreement: bool) -> float:
        """Return the least score of the reference. A grader that fails all, ties all."""
        if self.min_reference_score:
            return self.min_reference_score
        usual = _AGREEMENT_FLOOR if agreement else _FLOOR
        return self.free_score + (1 - self.free_score) * usual
