"""How calls become cases."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Literal, Self

from pydantic import Field, model_validator

from spangate_core.clock import DAY
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration


class Shares(Section):
    """Percentages of conversations. Once one is given, those left out are 0."""

    train: float = Field(default=0, ge=0)
    validation: float = Field(default=0, ge=0)
    calibration: float = Field(default=0, ge=0)
    decision: float = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        total = self.train + self.validation + self.calibration + self.decision
        if abs(total - 100) > 1e-6:
            raise ValueError(f"the shares are percentages and add up to {total:g}, not 100.")
        return self


class Score(Section):
    """How to read the evaluation results of one name."""

    #: A value from ``min`` to ``max`` says that the answer was right, and any other wrong.
    min: float | None = Field(default=None, allow_inf_nan=False)
    max: float | None = Field(default=None, allow_inf_nan=False)
    labels: dict[str, bool] = {}
    source: Literal["human", "user", "model"] | None = None
    ignore: bool = False

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise KeyFault(("min",), f"above max ({self.max:g}).")
        return self


class Curation(Section):
    settle: Duration = 10
    conversation_idle: Duration = 600
    retention: Duration = 30 * DAY
    max_cases_per_task: int = Field(default=100_000, ge=1)
    partitions: Shares = Shares(train=40, validation=15, calibration=15, decision=30)
    feedback: dict[str, Score] = {}
