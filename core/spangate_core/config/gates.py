"""Gates, and the budgets that they spend under."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from spangate_core.clock import DAY, HOUR
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration, Name, Schedule, Usd
from spangate_core.config.where import Condition


class Budget(Section):
    daily_usd: Usd | None = Field(default=None, description="The cap for a UTC day.")
    monthly_usd: Usd | None = Field(default=None, description="The cap for a UTC month.")
    total_usd: Usd | None = Field(default=None, description="The cap for the life of the store.")


class Gate(Section):
    task: Name = Field(description="A task, or one [use](curation.md#uses) of it as `TASK/USE`.")
    candidate: str = Field(description="The model that would take over: a name under `models`.")
    reference: str = Field(
        description="Another one, or `recorded` for production's own answer at no cost."
    )
    where: dict[str, Condition] = Field(
        default={},
        description="Only the calls that meet every condition. "
        "NAME is an attribute, `prompt_length` or `turns`. A value or a list alone is short for "
        "`in`.",
    )
    slices: list[str] = Field(
        default=[],
        description="Attributes, such as `language`. A value whose calls are clearly much worse "
        "[blocks the pass](verdicts.md#slices).",
    )
    decided_by: Literal["people", "assertions", "judge"] | None = Field(
        default=None,
        description="[Who says which answer is better](verdicts.md#who-decides). Default: "
        "`people`, unless the task has trusted expected answers or a check of content.",
    )
    min_coverage: float = Field(
        default=0.9,
        ge=0,
        le=1,
        description="The least share of its recent calls that a test must "
        "[speak for](verdicts.md#coverage).",
    )
    mode: Literal["non_inferiority", "superiority"] = Field(
        default="non_inferiority",
        description="Whether the candidate must be good enough, or better.",
    )
    margin: float = Field(
        default_factory=lambda given: 0.0 if given.get("mode") == "superiority" else 0.05,
        ge=0,
        lt=1,
        description="How far the candidate's mean score may fall below the reference's, or must "
        "rise above it. Default: `0.05`; `0.1` where people review prose; `0` for "
        "`superiority`.",
    )
    alpha: float = Field(
        default=0.025,
        gt=0,
        le=0.25,
        description="The chance of a false pass on the first [attempt](gates.md#attempts).",
    )
    comparisons: int = Field(
        default=1,
        ge=1,
        le=1000,
        description="How many candidates you will pick among. It divides `alpha`.",
    )
    max_cost_ratio: float | None = Field(
        default=None,
        gt=0,
        description="A [condition](gates.md#the-test) on a pass: the candidate's cost "
        "over the reference's.",
    )
    max_p95_latency: Annotated[Duration, Field(gt=0)] | None = Field(
        default=None, description="Another: the 95th percentile of the candidate's latency."
    )
    min_reference_score: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="No pass while the reference's mean score is under it. Default: `0.5`; `0.8` "
        "for `agreement`.",
    )
    min_pairs: int = Field(default=1, ge=1, description="The fewest pairs of one test.")
    max_pairs: int = Field(default=5000, ge=1, description="The most pairs of one test.")
    schedule: Annotated[Schedule, BeforeValidator(Schedule.parse)] = Field(
        default=Schedule(interval=HOUR), description="When it runs."
    )
    window: Duration = Field(
        default=30 * DAY,
        gt=0,
        description="The age of the oldest case drawn, and how long a verdict holds. Each watched "
        "pair renews a pass.",
    )
    pairs_per_run: int = Field(default=200, ge=1, description="The most pairs that one run draws.")
    watch_pairs_per_run: int = Field(default=5, ge=0, description="The same after a pass.")
    budget: Budget = Field(default=Budget(), description="The gate's own [caps](money.md#caps).")
    reason: str = Field(
        default="scheduled gate", description="Logged when the gate opens sealed cases."
    )

    @model_validator(mode="after")
    def _can_decide(self) -> Self:
        if self.candidate == self.reference:
            raise KeyFault(("reference",), "candidate and reference are the same model.")
        if not self.margin and self.mode != "superiority":
            raise KeyFault(("margin",), "must be greater than 0, unless the mode is superiority.")
        if self.min_pairs > self.max_pairs:
            raise KeyFault(("min_pairs",), f"above max_pairs ({self.max_pairs}).")
        return self
