"""A case is a distinct, replayable call with an expected answer."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Self

from spangate_core.records.calls import Call, Message, model_family

PERMISSIONS = "spangate.permissions."
#: In place of a model's family, where a call has an expected answer and no recorded one.
NO_MODEL = "(none)"


class Partition(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    CALIBRATION = "calibration"
    #: Sealed: only a gate reads it without giving a reason.
    DECISION = "decision"


class Provenance(StrEnum):
    """Where an expected answer came from, strongest first."""

    HUMAN_GOLDEN = "human_golden"
    DETERMINISTIC_OUTCOME = "deterministic_outcome"
    USER_FEEDBACK = "user_feedback"
    SYNTHETIC_LABEL = "synthetic_label"
    OBSERVED_OUTPUT = "observed_output"

    def outranks(self, other: "Provenance") -> bool:
        return _RANKS[self] < _RANKS[other]


_RANKS = {provenance: rank for rank, provenance in enumerate(Provenance)}


def family_that_served(call: Call) -> str:
    return model_family(call.model) if call.output else NO_MODEL


def is_trusted(provenance: Provenance) -> bool:
    """Whether an expected answer is more than what some model said."""
    return provenance.outranks(Provenance.SYNTHETIC_LABEL)


@dataclass(frozen=True, slots=True)
class Permissions:
    """What a call's content may be used for. Without ``judging`` it is never replayed."""

    judging: bool = True
    optimization: bool = True
    fine_tuning: bool = True

    @classmethod
    def of(cls, call: Call) -> Self:
        """Absent means allowed. Anything but a plain yes is a refusal."""
        if call.attributes.keys().isdisjoint(_STATING):
            return cls()
        stated = (call.attributes.get(key, True) for key in _STATING)
        return cls(*(str(value).strip().lower() in ("true", "1", "yes") for value in stated))

    def __and__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, u.name) and getattr(other, u.name) for u in fields(self)))


_STATING = [PERMISSIONS + use.name for use in fields(Permissions)]


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    provenance: Provenance
    #: The call that supplies the request and the expected answer.
    call: Call
    #: What that call cost the application, in nano-dollars.
    cost: int | None

    @property
    def expected(self) -> Message:
        answer = self.call.expected or self.call.output
        assert answer is not None, "a call without an answer is never a case"
        return answer
