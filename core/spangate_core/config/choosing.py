"""How a model is chosen for a task, and how two live arms are compared."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from spangate_core.config.gates import Budget
from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Duration, Name, Usd, as_list

#: As a ceiling: the model that a stated rule picks.
AUTO = "auto"

Objective = Literal["cost-first", "quality-first", "balanced"]


class Compare(Section):
    incumbent: str | None = Field(
        default=None,
        description="The model that a proposal must beat. Default: the one that serves most of "
        "the traffic, else the gates' reference.",
    )
    ceiling: str | None = Field(
        default=None,
        description="The model that regret is measured against. `auto` is the dearest configured "
        "one that the task may use, at three input tokens to one of output.",
    )
    ceiling_budget: Budget = Field(
        default=Budget(), description="Caps on replaying the ceiling, within `budget`."
    )
    objective: Objective = Field(
        default="cost-first", description="How [the proposal](experiments.md#comparing) is picked."
    )
    max_regret: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The most that the upper bound of a proposal's regret may be, on at least 10 "
        "pairs.",
    )
    max_cost_per_call_usd: Usd | None = Field(
        default=None, description="The most that a proposal may cost."
    )
    cost_weight: float = Field(
        default=0.1,
        gt=0,
        description="For `balanced`: the score that the incumbent's whole cost is worth.",
    )

    @model_validator(mode="after")
    def _regret_has_a_measure(self) -> Self:
        if self.max_regret is not None and self.ceiling is None:
            raise KeyFault(("max_regret",), "regret is against a ceiling. Name one, or say auto.")
        return self


def _spelled(value: object) -> list[str]:
    """YAML reads ``true`` and ``1`` as other types than the text that an outcome is stored as."""
    return [str(each).strip().lower() for each in as_list(value)]


_Values = Annotated[list[str], BeforeValidator(_spelled), Field(min_length=1)]


class Outcomes(Section):
    """The values of ``spangate.outcome`` that a task uses."""

    success: _Values = Field(
        default=["success"], description="The values that count as a success, in any case."
    )
    failure: _Values = Field(default=["failure"], description="Those that count as a failure.")

    def succeeded(self, value: str) -> bool | None:
        """``None`` is a value that is not declared."""
        value = value.strip().lower()
        return value in self.success if value in (*self.success, *self.failure) else None

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if both := set(self.success) & set(self.failure):
            raise KeyFault(("failure",), f'"{min(both)}" is also under success.')
        return self


_Arm = Annotated[Name, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


def _day(value: object) -> date:
    """Not pydantic's own reading, which takes a number for seconds since 1970."""
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected a day, such as 2026-01-31.") from None


class AbTest(Section):
    task: Name = Field(description="A task, or one [use](curation.md#uses) of it as `TASK/USE`.")
    a: _Arm = Field(description="An arm: a value of `spangate.arm`, or a model.")
    b: _Arm = Field(description="The other arm.")
    min_outcomes: int = Field(
        ge=1,
        le=10**9,
        description="What each arm needs before the result is final. It is stored at first use.",
    )
    by: Literal["arm", "model"] | None = Field(
        default=None,
        description="What the arms are. Default: `arm` if any call has either name as its arm, "
        "else `model`.",
    )
    since: Annotated[date, BeforeValidator(_day)] | None = Field(
        default=None, description="Count from this UTC day on."
    )
    share_b: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="The share of conversations that you assign to `b`, such as 0.1. If the counts "
        "contradict it, no winner is named.",
    )
    interval: Duration = Field(default=60, ge=1, description="How often the daemon counts.")

    @model_validator(mode="after")
    def _two_arms(self) -> Self:
        if self.a == self.b:
            raise KeyFault(("b",), "a and b are the same arm.")
        return self
