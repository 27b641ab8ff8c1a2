"""How calls become cases."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spangate_core.clock import DAY
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration


class Shares(Section):
    """Percentages of conversations. Once one is given, those left out are 0."""

    train: float = Field(default=0, ge=0, description="For experiments and `optimize`.")
    validation: float = Field(default=0, ge=0, description="To check what was chosen on train.")
    calibration: float = Field(default=0, ge=0, description="To be labelled, for a judge.")
    decision: float = Field(default=0, ge=0, description="Sealed: only gates read it.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        total = self.train + self.validation + self.calibration + self.decision
        if abs(total - 100) > 1e-6:
            raise ValueError(f"the shares are percentages and add up to {total:g}, not 100.")
        return self


class Score(Section):
    """How to read the evaluation results of one name."""

    min: float | None = Field(
        default=None, allow_inf_nan=False, description="A lower value says that it was wrong."
    )
    max: float | None = Field(
        default=None, allow_inf_nan=False, description="A higher value says that it was wrong."
    )
    labels: dict[str, bool] = Field(default={}, description="Whether each label means right.")
    source: Literal["human", "user", "model"] | None = Field(
        default=None, description="Who gives it. Default: by `spangate.source`, or by its name."
    )
    ignore: bool = Field(default=False, description="It says nothing of right or wrong.")

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise KeyFault(("min",), f"above max ({self.max:g}).")
        return self


class Curation(Section):
    settle: Duration = Field(default=10, description="The wait for the rest of a call.")
    conversation_idle: Duration = Field(
        default=600,
        description="The quiet before a gate may draw from a conversation, and the longest wait "
        "for a call's ancestors.",
    )
    retention: Duration = Field(
        default=30 * DAY, gt=0, description="How long a call is [kept](curation.md#retention)."
    )
    max_cases_per_task: int = Field(
        default=100_000,
        ge=1,
        description="Beyond it, conversations are [sampled](curation.md#retention). "
        "All cost is still counted.",
    )
    partitions: Shares = Field(
        default=Shares(train=40, validation=15, calibration=15, decision=30),
        description="Percentages of new conversations, which add up to 100.",
    )
    feedback: dict[str, Score] = Field(
        default={}, description="How to read [evaluation results](curation.md#scores), by name."
    )
