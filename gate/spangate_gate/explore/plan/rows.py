"""A plan as it is shown. The fields are the keys of ``plan --json``; ``docs/plan.md`` has them."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Self


class Advice(StrEnum):
    #: Nothing was screened, so the saving is the most that the prices allow.
    ESTIMATE = "estimate"
    TEST = "test"
    KEEP = "keep"
    NOT_WORTH_IT = "not_worth_it"
    UNTESTABLE = "untestable"
    NOT_SCREENED = "not_screened"


class Standing(StrEnum):
    UNTRIED = "untried"
    PROMISING = "promising"
    DOUBTFUL = "doubtful"
    DROPPED = "dropped"
    #: The money, the cache or the provider gave out before there was enough to go by.
    CUT_SHORT = "cut_short"


@dataclass(frozen=True, slots=True, kw_only=True)
class CandidateRow:
    model: str
    provider: str
    reasoning_effort: str | None
    monthly_saving_usd: float | None
    standing: Standing = Standing.UNTRIED
    cases: int = 0
    #: The mean of 1 for an answer better than production's, 0 for a tie, and -1 for a worse one.
    #: ``None`` without answers, or if too many of them could not be compared.
    difference: float | None = None
    note: str = ""

    @property
    def is_unjudged(self) -> bool:
        return self.standing is Standing.DROPPED and self.difference is None

    @property
    def label(self) -> str:
        effort = f" (reasoning: {self.reasoning_effort})" if self.reasoning_effort else ""
        return self.model + effort


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanRow:
    task: str
    use: str
    current: str
    monthly_usd: float | None
    retires: date | None
    advice: Advice
    #: Why, in a sentence or two.
    note: str = ""
    shortlist: list[str] = field(default_factory=list)
    candidates: list[CandidateRow] = field(default_factory=list)
    proposal: str | None = None
    #: The candidate that the figures are about, in words.
    subject: str | None = None
    #: Zero where nothing is to change, and negative for a successor that costs more.
    monthly_saving_usd: float | None = 0
    screening_usd: float | None = None
    verdict_usd: float | None = None
    pairs: int | None = None
    #: Beyond what is stored.
    days_of_traffic: float | None = None
    reviews: int | None = None
    watch_monthly_usd: float | None = None
    #: Whether a judge's opinions are behind the advice.
    forecast: bool = False
    #: Its name in the config, once it has one.
    gate: str | None = None

    @property
    def name(self) -> str:
        return f"{self.task}/{self.use}"

    @property
    def was_tried(self) -> bool:
        return any(each.cases for each in self.candidates)

    @property
    def is_a_guess(self) -> bool:
        """Whether screening gave no ground to expect the saving."""
        dropped = [each.label for each in self.candidates if each.standing is Standing.DROPPED]
        return self.advice is Advice.TEST and self.subject in dropped


@dataclass(frozen=True, slots=True, kw_only=True)
class SavingsPlan:
    monthly_usd: float
    monthly_saving_usd: float
    #: What is left to pay for screening, and for the verdicts.
    screening_usd: float
    verdict_usd: float
    #: Whether any row rests on answers, and not on prices alone.
    screened: bool
    #: The dearest use comes first.
    rows: list[PlanRow]
    notes: list[str]

    @classmethod
    def of(cls, rows: list[PlanRow], notes: list[str]) -> Self:
        pursued = [row for row in rows if row.advice in (Advice.ESTIMATE, Advice.TEST)]
        counting = [r for r in rows if not r.is_a_guess or (r.monthly_saving_usd or 0) < 0]
        return cls(
            monthly_usd=sum(row.monthly_usd or 0 for row in rows),
            monthly_saving_usd=sum(row.monthly_saving_usd or 0 for row in counting),
            screening_usd=sum(row.screening_usd or 0 for row in pursued),
            verdict_usd=sum(row.verdict_usd or 0 for row in pursued),
            screened=any(row.was_tried for row in rows),
            rows=rows,
            notes=notes,
        )
