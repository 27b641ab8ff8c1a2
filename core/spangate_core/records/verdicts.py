"""What a gate records: pairs, epochs and what they show."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from spangate_core.records.calibrations import Trust
from spangate_core.records.calls import JsonObject, Message
from spangate_core.records.cases import Provenance

#: The failure of a side whose answer the judge gave no readable verdict on.
JUDGE_ABSTAINED = "the judge abstained"


class Verdict(StrEnum):
    MEETS_GATE = "meets_gate"
    FAILS = "fails"
    NO_RELIABLE_IMPROVEMENT = "no_reliable_improvement"
    INSUFFICIENT_DATA = "insufficient_data"
    JUDGE_ABSTAINED = "judge_abstained"


class QualityMetric(StrEnum):
    """What a score measures, since a gate is only as good as its grader."""

    VALUE = "value"
    JUDGE = "judge"
    AGREEMENT = "agreement"
    CONFORMANCE = "conformance"


class Phase(StrEnum):
    """Pairs are drawn to reach a verdict, then to watch a pass."""

    TEST = "test"
    WATCH = "watch"


class Cause(StrEnum):
    """Why an epoch was opened."""

    DECLARED = "declared"
    EXPIRY = "expiry"
    ALARM = "alarm"
    #: Another declaration on the same task and models raised one. This is not a further alarm.
    ALARM_ELSEWHERE = "alarm_elsewhere"
    REVISION = "revision"

    @property
    def wants_fresh_cases(self) -> bool:
        return self in (Cause.EXPIRY, Cause.ALARM)


@dataclass(frozen=True, slots=True)
class Side:
    """How one model did on one case."""

    #: From 0 to 1; ``None`` is unknown.
    score: float | None
    #: Why no answer could be graded, such as ``truncated``.
    failure: str | None = None
    #: Why assertions failed. Never quotes the case.
    notes: list[str] = field(default_factory=list)
    #: What the original call cost in nano-dollars, even when this answer came from the cache.
    cost: int | None = None
    seconds: float | None = None
    #: The answer's address in the cache.
    fingerprint: str | None = None
    #: The model that the provider says answered.
    version: str | None = None
    #: The fields of the expected answer that it got wrong.
    fields: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Scores:
    candidate: Side
    reference: Side
    #: Whether the expected answer was only what a model said.
    agreement: bool = False
    #: The recorded calls that the pair stands for: several, for a trajectory.
    calls: int = 1

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        sides: JsonObject = {role: Side(**data[role]) for role in ("candidate", "reference")}
        return cls(**data | sides)


@dataclass(frozen=True, slots=True)
class Key:
    """What a pair is graded against, frozen when it is drawn."""

    #: ``None`` where the candidate itself served the call: the reference is asked instead.
    expected: Message | None
    recorded: Message | None
    recorded_cost: int | None
    recorded_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Pair:
    """One case that candidate and reference are both to answer."""

    epoch: int
    phase: Phase
    position: int
    conversation: str
    case: str
    provenance: Provenance
    key: Key
    #: The roles whose call failed in an earlier run for a cause that is not yet clear.
    strikes: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """What an epoch's pairs show so far."""

    verdict: Verdict
    reason: str
    quality_metric: QualityMetric
    #: A final finding is stored and cannot change.
    final: bool = False
    pairs: int = 0
    pairs_needed: int | None = None
    mean: float | None = None
    lower: float = -1.0
    upper: float = 1.0
    #: Of one look: the bound that decides, which allows for losses not yet seen.
    guarded_lower: float | None = None
    candidate_score: float | None = None
    reference_score: float | None = None
    candidate_failures: int = 0
    both_failed: int = 0
    unknown: int = 0
    #: Over the pairs where both costs are known: reference minus candidate in nano-dollars, and
    #: candidate over reference.
    saving_per_call: float | None = None
    cost_ratio: float | None = None
    #: The candidate's, in seconds. Like the ratio, it is ``None`` if too many pairs lack it.
    p95_latency: float | None = None
    #: The pairs in which the candidate got each field wrong.
    field_losses: dict[str, int] = field(default_factory=dict)
    #: By role, the models that the providers named.
    versions: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        named: JsonObject = {
            "verdict": Verdict(data["verdict"]),
            "quality_metric": QualityMetric(data["quality_metric"]),
        }
        return cls(**data | named)


@dataclass(frozen=True, slots=True)
class Watch:
    """The change detector's state after a pass."""

    pairs: int = 0
    unknown: int = 0
    detector: list[float] = field(default_factory=list)
    #: Those of the test, and any named since.
    versions: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Epoch:
    """One test of one declaration."""

    id: int
    declaration: str
    #: Shared by every declaration on the same task and the same two model ids.
    lineage: str
    number: int
    cause: Cause
    opened_at: float
    #: Which try this is within the lineage; ``None`` until its first pair is read.
    attempt: int | None = None
    #: Is fixed together with the attempt, where the task has a judge.
    trust: Trust | None = None
    #: Only this revision's cases are drawn; ``None`` where none had most of the traffic.
    revision: str | None = None
    #: The pairs that one look has claimed.
    size: int | None = None
    closed_at: float | None = None
    last_pair_at: float | None = None
    finding: Finding | None = None
    watch: Watch = Watch()
    #: What its calls have cost in nano-dollars, the watch included.
    spent: int = 0
