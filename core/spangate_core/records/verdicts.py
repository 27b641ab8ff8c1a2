"""What a gate records: pairs, epochs and what they show."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Self, TypeVar

from spangate_core.records.calibrations import Trust
from spangate_core.records.calls import JsonObject, Message, Usage
from spangate_core.records.cases import Provenance

T = TypeVar("T")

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
    PREFERENCE = "preference"


class Phase(StrEnum):
    """Pairs are drawn to reach a verdict, then to watch a pass."""

    TEST = "test"
    WATCH = "watch"


class Cause(StrEnum):
    """Why an epoch was opened."""

    #: The first epoch; or a later one, since what the scores measure has changed.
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
    #: Of all the answer's calls together.
    usage: Usage | None = None
    #: What it would have cost in production: on that tier, and with that share of it cached.
    invoiced: int | None = None
    #: Its usage at the price of the day, from which a later change of price can be told.
    listed: int | None = None


@dataclass(frozen=True, slots=True)
class Contest:
    """Two answers that differ, and that nothing free could choose between."""

    #: Names the request with both answers, in their blind order. Once they are erased it is
    #: ``None``, or empty if the test had ended by then.
    item: str | None
    candidate_first: bool
    #: The coin, from 0 to 1, that says whether a person is asked.
    coin: float
    #: From -1, for the reference, to 1, for the candidate: the judge's opinion, and a person's.
    lean: float | None = None
    label: int | None = None


@dataclass(frozen=True, slots=True)
class Placing:
    """Where a pair stands in its test, fixed when it is drawn."""

    #: How many earlier pairs have the same request. Each needs a replay of its own.
    repeat: int = 0
    slices: list[str] = field(default_factory=list)
    #: Whether it was drawn to check one slice, and so is no fair part of the whole.
    extra: bool = False


@dataclass(frozen=True, slots=True)
class Scores:
    candidate: Side
    reference: Side
    #: Whether the expected answer was only what a model said.
    agreement: bool = False
    #: The recorded calls that the pair stands for: several, for a trajectory.
    calls: int = 1

    #: While there is one, the candidate has no score.
    contest: Contest | None = None
    placing: Placing = Placing()
    #: What the drawn call used in production.
    recorded: Usage | None = None
    #: Of a request with redacted values: whether the models tie, and miss production's answer.
    missed_alike: bool | None = None

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        nested: JsonObject = {
            role: Side(**data[role] | {"usage": _given(Usage, data[role].get("usage"))})
            for role in ("candidate", "reference")
        }
        nested |= {
            "contest": _given(Contest, data.get("contest")),
            "placing": Placing(**data.get("placing") or {}),
            "recorded": _given(Usage, data.get("recorded")),
        }
        return cls(**data | nested)

    @property
    def lost(self) -> bool:
        """Whether the candidate is known to have done worse."""
        if self.contest:
            return self.contest.label == -1
        return self.candidate.score is not None and self.candidate.score < (
            self.reference.score or 0
        )


def _given(kind: Callable[..., T], fields: JsonObject | None) -> T | None:
    return kind(**fields) if fields else None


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
    placing: Placing = Placing()


@dataclass(frozen=True, slots=True)
class SliceResult:
    #: ``open`` is still being checked, and ``untested`` ran out of sealed calls.
    state: Literal["open", "cleared", "worse", "untested"]
    pairs: int
    mean: float | None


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
    #: For ``candidate``, ``reference`` and ``recorded``, as far as they are known: the pairs, and
    #: their input, cached, cache-write and output tokens.
    tokens: dict[str, list[int]] = field(default_factory=dict)
    #: The candidate's, in seconds. Like the ratio, it is ``None`` if too many pairs lack it.
    p95_latency: float | None = None
    #: The pairs in which the candidate got each field wrong.
    field_losses: dict[str, int] = field(default_factory=dict)
    #: By role, the models that the providers named.
    versions: dict[str, list[str]] = field(default_factory=dict)
    #: The pairs that were read, with those past the stop and those drawn for a slice.
    pairs_read: int | None = field(default=None, compare=False)
    slices: dict[str, SliceResult] = field(default_factory=dict)
    #: Whether the whole has passed, and only slices are left to check.
    waits_for_slices: bool = False
    #: The reviews that it rests on, and the items that it waits for, in drawn order.
    reviews: int = 0
    owed: list[str] = field(default_factory=list)
    #: Roughly how many more reviews would settle it, if the models are equally good.
    reviews_likely: int | None = None
    #: The mean difference if the judge were simply believed. It never decides.
    forecast: float | None = None

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        named: JsonObject = {
            "verdict": Verdict(data["verdict"]),
            "quality_metric": QualityMetric(data["quality_metric"]),
            "slices": {name: SliceResult(**e) for name, e in data.get("slices", {}).items()},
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
class Basis:
    """How one epoch is decided, where that follows from the traffic as well as the config.

    Those before ``slices`` are fixed before its first pair is drawn.
    """

    #: ``expected`` is by the traffic's trusted expected answers.
    decided_by: Literal["people", "expected", "assertions", "judge"]
    metric: QualityMetric
    margin: float
    compares: bool = False
    free_score: float = 0
    #: Whether most answers are prose.
    prose: bool = False
    #: How many of the calls have a trusted expected answer.
    trusted: Literal["none", "some", "all"] = "none"
    #: The bound on a pair's estimate: 1, or more where a judge thins out the reviews.
    scale: int = 1
    #: The test is about the calls from this position on.
    from_call: int = 0
    #: False where its first pairs were drawn with no note of their slices.
    guards_slices: bool = True
    #: A digest of what the task's Python graders import.
    imports: str | None = None
    #: The slices that must not be much worse, and those of them that ran out of sealed calls.
    slices: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    #: After a pass by preference: what the watch's scores must stay above.
    baseline: float | None = None
    #: While a pass no longer meets one of its conditions: the verdict in its place, and why.
    breach: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        named: JsonObject = {"metric": QualityMetric(data["metric"])}
        return cls(**data | named)


@dataclass(frozen=True, slots=True, kw_only=True)
class Coverage:
    """How much of a gate's recent traffic its test speaks for."""

    calls: int = 0
    #: The calls that it leaves out, by cause.
    missing: dict[str, int] = field(default_factory=dict)
    #: Why no pass can hold on this traffic, and what to do about it.
    problem: str | None = None
    #: Of the recent calls that can be replayed, the share that its ``where`` takes in.
    in_slice: float | None = None

    @property
    def share(self) -> float | None:
        return 1 - sum(self.missing.values()) / self.calls if self.calls else None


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
    #: ``None`` where the declaration says it all, as for a test begun in store format 0001.
    basis: Basis | None = None
    #: Counts the reviews and other changes to how its graded pairs read.
    amendments: int = 0
