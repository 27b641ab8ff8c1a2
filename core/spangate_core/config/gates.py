"""Gates, and the budgets that they spend under."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from spangate_core.clock import DAY, HOUR
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration, Name, Schedule, Usd
from spangate_core.config.where import Condition


class Budget(Section):
    daily_usd: Usd | None = None
    monthly_usd: Usd | None = None
    total_usd: Usd | None = None


class Gate(Section):
    task: Name
    candidate: str
    reference: str
    #: Narrows it to the calls that meet every condition.
    where: dict[str, Condition] = {}
    mode: Literal["non_inferiority", "superiority"] = "non_inferiority"
    margin: float = Field(
        default_factory=lambda given: 0.0 if given.get("mode") == "superiority" else 0.05,
        ge=0,
        lt=1,
    )
    alpha: float = Field(default=0.025, gt=0, le=0.25)
    comparisons: int = Field(default=1, ge=1, le=1000)
    max_cost_ratio: float | None = Field(default=None, gt=0)
    max_p95_latency: Annotated[Duration, Field(gt=0)] | None = None
    min_reference_score: float | None = Field(default=None, gt=0, lt=1)
    min_pairs: int = Field(default=1, ge=1)
    max_pairs: int = Field(default=5000, ge=1)
    schedule: Annotated[Schedule, BeforeValidator(Schedule.parse)] = Schedule(interval=HOUR)
    window: Duration = Field(default=30 * DAY, gt=0)
    pairs_per_run: int = Field(default=200, ge=1)
    watch_pairs_per_run: int = Field(default=5, ge=0)
    budget: Budget = Budget()
    reason: str = "scheduled gate"

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        if self.candidate == self.reference:
            raise KeyFault(("reference",), "candidate and reference are the same model.")
        if not self.margin and self.mode != "superiority":
            raise KeyFault(("margin",), "must be greater than 0, unless the mode is superiority.")
        if self.min_pairs > self.max_pairs:
            raise KeyFault(("min_pairs",), f"above max_pairs ({self.max_pairs}).")
        return self
