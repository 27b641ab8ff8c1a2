"""What the measuring of a judge against people records."""

from dataclasses import dataclass, field

from spangate_core.records.calls import JsonObject


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    """Is declared before any answer is labelled."""

    id: int
    task: str
    #: The number of labels at which the judge is measured.
    size: int
    #: The digest of each model's terms, by its name.
    models: dict[str, str]
    at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibrationItem:
    """One answer to be labelled."""

    #: A digest of the case and the answer, so that a label outlives the calibration.
    id: str
    case: str
    #: A digest of the answer alone, as labels on recorded calls name it.
    answer: str
    #: What labeller and judge are shown.
    exhibit: JsonObject


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemLabel:
    item: str
    author: str
    #: Only a person's label calibrates.
    human: bool
    passes: bool
    at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    labels: int
    abstentions: int
    both_pass: int
    person_only: int
    judge_only: int
    both_fail: int
    kappa: float
    lower: float
    upper: float
    #: What a margin is multiplied by: a lower bound of sensitivity + specificity - 1.
    factor: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Measurement:
    """One judge on one calibration."""

    calibration: int
    judge: str
    #: Counts the judges, this one included, that were tried on any of the same labels.
    attempt: int
    #: By item: the label as it stood when the judge's opinion was first shown, and that opinion.
    counted: dict[str, tuple[bool, bool | None]] = field(default_factory=dict)
    #: Is stored once every label is in, and cannot change.
    result: Agreement | None = None


@dataclass(frozen=True, slots=True)
class Trust:
    """The calibration that a test rests on."""

    calibration: int
    factor: float
    #: The digests of the models whose answers were labelled.
    models: list[str]
