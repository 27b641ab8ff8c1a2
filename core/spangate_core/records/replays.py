"""A model's graded answer to a case that is not sealed, kept for comparing models."""

from dataclasses import dataclass, field

from spangate_core.records.calls import JsonObject, Message


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """None of it is content. Cost and times are the original calls'."""

    #: ``None`` is unknown.
    score: float | None
    failure: str | None
    conforms: bool
    #: Whether it passed every assertion that needs no expected answer.
    passes_unaided: bool
    #: Whether the expected answer was only what a model said.
    agreement: bool
    #: The recorded calls that it stands for: several, for a trajectory.
    calls: int
    cost: int | None
    seconds: float | None
    first_token: float | None
    tokens_a_second: float | None
    #: The token counts of each of its calls, for when the price in the config is corrected.
    usage: list[JsonObject] = field(default_factory=list)
    #: How many requests it stands for. That changes with traffic, and is not stored.
    weight: float = 1


@dataclass(frozen=True, slots=True)
class Said:
    message: Message
    steps: list[Message] = field(default_factory=list)
    #: Why there was no answer to grade.
    failure: str | None = None
    #: Why it lost.
    reasons: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Replay:
    case: str
    #: Digests of all that decided the answer, and of all that decided its grade.
    model: str
    graders: str
    figures: Figures
    said: Said
