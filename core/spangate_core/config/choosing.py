"""How a model is chosen for a task, and how two live arms are compared."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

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
    #: By default, the model that serves most of the task's traffic.
    incumbent: str | None = None
    ceiling: str | None = None
    ceiling_budget: Budget = Budget()
    objective: Objective = "cost-first"
    max_regret: float | None = Field(default=None, ge=0, le=1)
    max_cost_per_call_usd: Usd | None = None
    #: For ``balanced``: the score that the incumbent's whole cost is worth.
    cost_weight: float = Field(default=0.1, gt=0)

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

    success: _Values = ["success"]
    failure: _Values = ["failure"]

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
    task: Name
    a: _Arm
    b: _Arm
    #: In each arm.
    min_outcomes: int = Field(ge=1, le=10**9)
    #: By default ``arm`` where any call names one of the two so, and else ``model``.
    by: Literal["arm", "model"] | None = None
    since: Annotated[date, BeforeValidator(_day)] | None = None
    interval: Duration = Field(default=60, ge=1)

    @model_validator(mode="after")
    def _two_arms(self) -> Self:
        if self.a == self.b:
            raise KeyFault(("b",), "a and b are the same arm.")
        return self
