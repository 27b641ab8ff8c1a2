"""A condition on one attribute of a call, which narrows a gate to a slice of its task."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import as_list, spelling
from spangate_core.records.calls import Scalar

_Values = Annotated[
    list[str], BeforeValidator(lambda given: sorted(map(_one, as_list(given)))), Field(min_length=1)
]


def _one(value: object) -> str:
    # Not a fraction: version 1.10 would be read as 1.1, and never match.
    if not isinstance(value, str | int):
        raise ValueError("expected strings, whole numbers or booleans. Quote a version: '1.10'.")
    return spelling(value)


class Condition(Section):
    in_: _Values | None = Field(default=None, alias="in", description="One of these values.")
    not_: _Values | None = Field(
        default=None, alias="not", description="None of these values, or no such attribute."
    )
    min: float | None = Field(default=None, description="A number from this one.")
    max: float | None = Field(default=None, description="A number up to this one.")

    def holds(self, value: Scalar | None) -> bool:
        """A call without the attribute meets only ``not``."""
        if value is None:
            return self.in_ is None and self.min is None and self.max is None
        if spelling(value) in (self.not_ or ()) or (self.in_ and spelling(value) not in self.in_):
            return False
        if self.min is None and self.max is None:
            return True
        try:
            number = float(value)
        except ValueError:
            return False
        return (self.min is None or number >= self.min) and (self.max is None or number <= self.max)

    @model_validator(mode="before")
    @classmethod
    def _values_alone(cls, data: Any) -> Any:
        return data if isinstance(data, dict | None) else {"in": data}

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        # An empty `not:` would quietly let every call in.
        if all(each is None for each in (self.in_, self.not_, self.min, self.max)):
            raise ValueError("expected a value, a list of them, or in, not, min or max.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise KeyFault(("min",), f"above max ({self.max:g}).")
        return self
