import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_MEETS_GATE: _ClassVar[Verdict]
    VERDICT_FAILS: _ClassVar[Verdict]
    VERDICT_NO_RELIABLE_IMPROVEMENT: _ClassVar[Verdict]
    VERDICT_INSUFFICIENT_DATA: _ClassVar[Verdict]
    VERDICT_JUDGE_ABSTAINED: _ClassVar[Verdict]

class QualityMetric(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QUALITY_METRIC_UNSPECIFIED: _ClassVar[QualityMetric]
    QUALITY_METRIC_VALUE: _ClassVar[QualityMetric]
    QUALITY_METRIC_JUDGE: _ClassVar[QualityMetric]
    QUALITY_METRIC_AGREEMENT: _ClassVar[QualityMetric]
    QUALITY_METRIC_CONFORMANCE: _ClassVar[QualityMetric]
    QUALITY_METRIC_PREFERENCE: _ClassVar[QualityMetric]

class LabelSource(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LABEL_SOURCE_UNSPECIFIED: _ClassVar[LabelSource]
    LABEL_SOURCE_HUMAN: _ClassVar[LabelSource]
    LABEL_SOURCE_USER: _ClassVar[LabelSource]
    LABEL_SOURCE_MODEL: _ClassVar[LabelSource]
VERDICT_UNSPECIFIED: Verdict
VERDICT_MEETS_GATE: Verdict
VERDICT_FAILS: Verdict
VERDICT_NO_RELIABLE_IMPROVEMENT: Verdict
VERDICT_INSUFFICIENT_DATA: Verdict
VERDICT_JUDGE_ABSTAINED: Verdict
QUALITY_METRIC_UNSPECIFIED: QualityMetric
QUALITY_METRIC_VALUE: QualityMetric
QUALITY_METRIC_JUDGE: QualityMetric
QUALITY_METRIC_AGREEMENT: QualityMetric
QUALITY_METRIC_CONFORMANCE: QualityMetric
QUALITY_METRIC_PREFERENCE: QualityMetric
LABEL_SOURCE_UNSPECIFIED: LabelSource
LABEL_SOURCE_HUMAN: LabelSource
LABEL_SOURCE_USER: LabelSource
LABEL_SOURCE_MODEL: LabelSource

class Difference(_message.Message):
    __slots__ = ("mean", "lower", "upper")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    mean: float
    lower: float
    upper: float
    def __init__(self, mean: _Optional[float] = ..., lower: _Optional[float] = ..., upper: _Optional[float] = ...) -> None: ...

class GateStatus(_message.Message):
    __slots__ = ("task", "candidate", "reference", "verdict", "reason", "final", "expired", "hold", "hold_cause", "quality_metric", "pairs", "pairs_needed", "difference", "margin", "alpha", "attempt", "declaration", "candidate_score", "reference_score", "candidate_failures", "unknown_ratio", "watch_pairs", "regression_alarm", "spend_usd", "projected_monthly_savings_usd", "switched_ratio", "verdict_changes", "verdict_changed_at", "last_run_at", "last_pair_at", "superseded", "next_run_at", "mode", "threshold", "revision", "both_failed_ratio", "field_losses", "cost_ratio", "p95_latency_seconds", "candidate_versions", "reference_versions", "realised_savings_usd", "coverage", "uncovered", "slices", "reviews", "reviews_owed", "reviews_likely", "judge_forecast", "watched", "saving_basis", "watch_monthly_usd", "watch_days_left", "retiring")
    class FieldLossesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class UncoveredEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class SlicesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SliceResult
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SliceResult, _Mapping]] = ...) -> None: ...
    TASK_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FINAL_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    HOLD_CAUSE_FIELD_NUMBER: _ClassVar[int]
    QUALITY_METRIC_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    PAIRS_NEEDED_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    DECLARATION_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_SCORE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_SCORE_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FAILURES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_RATIO_FIELD_NUMBER: _ClassVar[int]
    WATCH_PAIRS_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_ALARM_FIELD_NUMBER: _ClassVar[int]
    SPEND_USD_FIELD_NUMBER: _ClassVar[int]
    PROJECTED_MONTHLY_SAVINGS_USD_FIELD_NUMBER: _ClassVar[int]
    SWITCHED_RATIO_FIELD_NUMBER: _ClassVar[int]
    VERDICT_CHANGES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_CHANGED_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_RUN_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_PAIR_AT_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDED_FIELD_NUMBER: _ClassVar[int]
    NEXT_RUN_AT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    BOTH_FAILED_RATIO_FIELD_NUMBER: _ClassVar[int]
    FIELD_LOSSES_FIELD_NUMBER: _ClassVar[int]
    COST_RATIO_FIELD_NUMBER: _ClassVar[int]
    P95_LATENCY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    REALISED_SAVINGS_USD_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    UNCOVERED_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    REVIEWS_FIELD_NUMBER: _ClassVar[int]
    REVIEWS_OWED_FIELD_NUMBER: _ClassVar[int]
    REVIEWS_LIKELY_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FORECAST_FIELD_NUMBER: _ClassVar[int]
    WATCHED_FIELD_NUMBER: _ClassVar[int]
    SAVING_BASIS_FIELD_NUMBER: _ClassVar[int]
    WATCH_MONTHLY_USD_FIELD_NUMBER: _ClassVar[int]
    WATCH_DAYS_LEFT_FIELD_NUMBER: _ClassVar[int]
    RETIRING_FIELD_NUMBER: _ClassVar[int]
    task: str
    candidate: str
    reference: str
    verdict: Verdict
    reason: str
    final: bool
    expired: bool
    hold: str
    hold_cause: str
    quality_metric: QualityMetric
    pairs: int
    pairs_needed: int
    difference: Difference
    margin: float
    alpha: float
    attempt: int
    declaration: str
    candidate_score: float
    reference_score: float
    candidate_failures: int
    unknown_ratio: float
    watch_pairs: int
    regression_alarm: bool
    spend_usd: float
    projected_monthly_savings_usd: float
    switched_ratio: float
    verdict_changes: int
    verdict_changed_at: _timestamp_pb2.Timestamp
    last_run_at: _timestamp_pb2.Timestamp
    last_pair_at: _timestamp_pb2.Timestamp
    superseded: bool
    next_run_at: _timestamp_pb2.Timestamp
    mode: str
    threshold: float
    revision: str
    both_failed_ratio: float
    field_losses: _containers.ScalarMap[str, int]
    cost_ratio: float
    p95_latency_seconds: float
    candidate_versions: _containers.RepeatedScalarFieldContainer[str]
    reference_versions: _containers.RepeatedScalarFieldContainer[str]
    realised_savings_usd: float
    coverage: float
    uncovered: _containers.ScalarMap[str, int]
    slices: _containers.MessageMap[str, SliceResult]
    reviews: int
    reviews_owed: int
    reviews_likely: int
    judge_forecast: float
    watched: bool
    saving_basis: SavingBasis
    watch_monthly_usd: float
    watch_days_left: float
    retiring: str
    def __init__(self, task: _Optional[str] = ..., candidate: _Optional[str] = ..., reference: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., final: _Optional[bool] = ..., expired: _Optional[bool] = ..., hold: _Optional[str] = ..., hold_cause: _Optional[str] = ..., quality_metric: _Optional[_Union[QualityMetric, str]] = ..., pairs: _Optional[int] = ..., pairs_needed: _Optional[int] = ..., difference: _Optional[_Union[Difference, _Mapping]] = ..., margin: _Optional[float] = ..., alpha: _Optional[float] = ..., attempt: _Optional[int] = ..., declaration: _Optional[str] = ..., candidate_score: _Optional[float] = ..., reference_score: _Optional[float] = ..., candidate_failures: _Optional[int] = ..., unknown_ratio: _Optional[float] = ..., watch_pairs: _Optional[int] = ..., regression_alarm: _Optional[bool] = ..., spend_usd: _Optional[float] = ..., projected_monthly_savings_usd: _Optional[float] = ..., switched_ratio: _Optional[float] = ..., verdict_changes: _Optional[int] = ..., verdict_changed_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., last_run_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., last_pair_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., superseded: _Optional[bool] = ..., next_run_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., mode: _Optional[str] = ..., threshold: _Optional[float] = ..., revision: _Optional[str] = ..., both_failed_ratio: _Optional[float] = ..., field_losses: _Optional[_Mapping[str, int]] = ..., cost_ratio: _Optional[float] = ..., p95_latency_seconds: _Optional[float] = ..., candidate_versions: _Optional[_Iterable[str]] = ..., reference_versions: _Optional[_Iterable[str]] = ..., realised_savings_usd: _Optional[float] = ..., coverage: _Optional[float] = ..., uncovered: _Optional[_Mapping[str, int]] = ..., slices: _Optional[_Mapping[str, SliceResult]] = ..., reviews: _Optional[int] = ..., reviews_owed: _Optional[int] = ..., reviews_likely: _Optional[int] = ..., judge_forecast: _Optional[float] = ..., watched: _Optional[bool] = ..., saving_basis: _Optional[_Union[SavingBasis, _Mapping]] = ..., watch_monthly_usd: _Optional[float] = ..., watch_days_left: _Optional[float] = ..., retiring: _Optional[str] = ...) -> None: ...

class SavingBasis(_message.Message):
    __slots__ = ("calls_a_month", "days_observed", "before_usd", "after_usd", "cached_share", "after_uncached_usd")
    CALLS_A_MONTH_FIELD_NUMBER: _ClassVar[int]
    DAYS_OBSERVED_FIELD_NUMBER: _ClassVar[int]
    BEFORE_USD_FIELD_NUMBER: _ClassVar[int]
    AFTER_USD_FIELD_NUMBER: _ClassVar[int]
    CACHED_SHARE_FIELD_NUMBER: _ClassVar[int]
    AFTER_UNCACHED_USD_FIELD_NUMBER: _ClassVar[int]
    calls_a_month: float
    days_observed: float
    before_usd: float
    after_usd: float
    cached_share: float
    after_uncached_usd: float
    def __init__(self, calls_a_month: _Optional[float] = ..., days_observed: _Optional[float] = ..., before_usd: _Optional[float] = ..., after_usd: _Optional[float] = ..., cached_share: _Optional[float] = ..., after_uncached_usd: _Optional[float] = ...) -> None: ...

class SliceResult(_message.Message):
    __slots__ = ("state", "pairs", "mean")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    state: str
    pairs: int
    mean: float
    def __init__(self, state: _Optional[str] = ..., pairs: _Optional[int] = ..., mean: _Optional[float] = ...) -> None: ...

class Counts(_message.Message):
    __slots__ = ("counts",)
    class CountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.ScalarMap[str, int]
    def __init__(self, counts: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Opening(_message.Message):
    __slots__ = ("at", "actor", "action", "subject", "reason", "detail")
    AT_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    at: _timestamp_pb2.Timestamp
    actor: str
    action: str
    subject: str
    reason: str
    detail: str
    def __init__(self, at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., actor: _Optional[str] = ..., action: _Optional[str] = ..., subject: _Optional[str] = ..., reason: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class NextStep(_message.Message):
    __slots__ = ("title", "why", "action", "command", "page")
    TITLE_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    title: str
    why: str
    action: str
    command: str
    page: str
    def __init__(self, title: _Optional[str] = ..., why: _Optional[str] = ..., action: _Optional[str] = ..., command: _Optional[str] = ..., page: _Optional[str] = ...) -> None: ...

class UseSummary(_message.Message):
    __slots__ = ("task", "name", "model", "spend_usd", "safe_usd", "cut_usd", "testing_usd", "state", "words", "gate", "next_step")
    TASK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SPEND_USD_FIELD_NUMBER: _ClassVar[int]
    SAFE_USD_FIELD_NUMBER: _ClassVar[int]
    CUT_USD_FIELD_NUMBER: _ClassVar[int]
    TESTING_USD_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    NEXT_STEP_FIELD_NUMBER: _ClassVar[int]
    task: str
    name: str
    model: str
    spend_usd: float
    safe_usd: float
    cut_usd: float
    testing_usd: float
    state: str
    words: str
    gate: str
    next_step: NextStep
    def __init__(self, task: _Optional[str] = ..., name: _Optional[str] = ..., model: _Optional[str] = ..., spend_usd: _Optional[float] = ..., safe_usd: _Optional[float] = ..., cut_usd: _Optional[float] = ..., testing_usd: _Optional[float] = ..., state: _Optional[str] = ..., words: _Optional[str] = ..., gate: _Optional[str] = ..., next_step: _Optional[_Union[NextStep, _Mapping]] = ...) -> None: ...

class Overview(_message.Message):
    __slots__ = ("spend_usd", "safe_usd", "cut_usd", "testing_usd", "partly_unpriced", "saved_usd", "spent_usd", "next_step", "uses")
    SPEND_USD_FIELD_NUMBER: _ClassVar[int]
    SAFE_USD_FIELD_NUMBER: _ClassVar[int]
    CUT_USD_FIELD_NUMBER: _ClassVar[int]
    TESTING_USD_FIELD_NUMBER: _ClassVar[int]
    PARTLY_UNPRICED_FIELD_NUMBER: _ClassVar[int]
    SAVED_USD_FIELD_NUMBER: _ClassVar[int]
    SPENT_USD_FIELD_NUMBER: _ClassVar[int]
    NEXT_STEP_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    spend_usd: float
    safe_usd: float
    cut_usd: float
    testing_usd: float
    partly_unpriced: bool
    saved_usd: float
    spent_usd: float
    next_step: NextStep
    uses: _containers.RepeatedCompositeFieldContainer[UseSummary]
    def __init__(self, spend_usd: _Optional[float] = ..., safe_usd: _Optional[float] = ..., cut_usd: _Optional[float] = ..., testing_usd: _Optional[float] = ..., partly_unpriced: _Optional[bool] = ..., saved_usd: _Optional[float] = ..., spent_usd: _Optional[float] = ..., next_step: _Optional[_Union[NextStep, _Mapping]] = ..., uses: _Optional[_Iterable[_Union[UseSummary, _Mapping]]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("calls", "calls_by_task", "cases", "not_replayable", "spool_bytes", "open_traces", "set_aside", "gates", "openings", "removed", "overview")
    class CallsByTaskEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class CasesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Counts
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Counts, _Mapping]] = ...) -> None: ...
    class NotReplayableEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Counts
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Counts, _Mapping]] = ...) -> None: ...
    class GatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: GateStatus
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[GateStatus, _Mapping]] = ...) -> None: ...
    class RemovedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Counts
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Counts, _Mapping]] = ...) -> None: ...
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CALLS_BY_TASK_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    NOT_REPLAYABLE_FIELD_NUMBER: _ClassVar[int]
    SPOOL_BYTES_FIELD_NUMBER: _ClassVar[int]
    OPEN_TRACES_FIELD_NUMBER: _ClassVar[int]
    SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    GATES_FIELD_NUMBER: _ClassVar[int]
    OPENINGS_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    OVERVIEW_FIELD_NUMBER: _ClassVar[int]
    calls: int
    calls_by_task: _containers.ScalarMap[str, int]
    cases: _containers.MessageMap[str, Counts]
    not_replayable: _containers.MessageMap[str, Counts]
    spool_bytes: int
    open_traces: int
    set_aside: int
    gates: _containers.MessageMap[str, GateStatus]
    openings: _containers.RepeatedCompositeFieldContainer[Opening]
    removed: _containers.MessageMap[str, Counts]
    overview: Overview
    def __init__(self, calls: _Optional[int] = ..., calls_by_task: _Optional[_Mapping[str, int]] = ..., cases: _Optional[_Mapping[str, Counts]] = ..., not_replayable: _Optional[_Mapping[str, Counts]] = ..., spool_bytes: _Optional[int] = ..., open_traces: _Optional[int] = ..., set_aside: _Optional[int] = ..., gates: _Optional[_Mapping[str, GateStatus]] = ..., openings: _Optional[_Iterable[_Union[Opening, _Mapping]]] = ..., removed: _Optional[_Mapping[str, Counts]] = ..., overview: _Optional[_Union[Overview, _Mapping]] = ...) -> None: ...

class ListVerdictsRequest(_message.Message):
    __slots__ = ("gate", "page_size", "page_token")
    GATE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    gate: str
    page_size: int
    page_token: str
    def __init__(self, gate: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class VerdictChange(_message.Message):
    __slots__ = ("at", "verdict", "previous", "reason", "declaration", "quality_metric", "pairs", "difference")
    AT_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DECLARATION_FIELD_NUMBER: _ClassVar[int]
    QUALITY_METRIC_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    at: _timestamp_pb2.Timestamp
    verdict: Verdict
    previous: Verdict
    reason: str
    declaration: str
    quality_metric: QualityMetric
    pairs: int
    difference: Difference
    def __init__(self, at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., previous: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., declaration: _Optional[str] = ..., quality_metric: _Optional[_Union[QualityMetric, str]] = ..., pairs: _Optional[int] = ..., difference: _Optional[_Union[Difference, _Mapping]] = ...) -> None: ...

class ListVerdictsResponse(_message.Message):
    __slots__ = ("changes", "next_page_token")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[VerdictChange]
    next_page_token: str
    def __init__(self, changes: _Optional[_Iterable[_Union[VerdictChange, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RunGateRequest(_message.Message):
    __slots__ = ("gate", "wait")
    GATE_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    gate: str
    wait: bool
    def __init__(self, gate: _Optional[str] = ..., wait: _Optional[bool] = ...) -> None: ...

class RunGateResponse(_message.Message):
    __slots__ = ("gate",)
    GATE_FIELD_NUMBER: _ClassVar[int]
    gate: GateStatus
    def __init__(self, gate: _Optional[_Union[GateStatus, _Mapping]] = ...) -> None: ...

class Label(_message.Message):
    __slots__ = ("trace_id", "span_id", "correct", "correction", "source", "author")
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SPAN_ID_FIELD_NUMBER: _ClassVar[int]
    CORRECT_FIELD_NUMBER: _ClassVar[int]
    CORRECTION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    trace_id: str
    span_id: str
    correct: bool
    correction: str
    source: LabelSource
    author: str
    def __init__(self, trace_id: _Optional[str] = ..., span_id: _Optional[str] = ..., correct: _Optional[bool] = ..., correction: _Optional[str] = ..., source: _Optional[_Union[LabelSource, str]] = ..., author: _Optional[str] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("index", "cause", "retryable")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    RETRYABLE_FIELD_NUMBER: _ClassVar[int]
    index: int
    cause: str
    retryable: bool
    def __init__(self, index: _Optional[int] = ..., cause: _Optional[str] = ..., retryable: _Optional[bool] = ...) -> None: ...

class RecordLabelsRequest(_message.Message):
    __slots__ = ("labels",)
    LABELS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedCompositeFieldContainer[Label]
    def __init__(self, labels: _Optional[_Iterable[_Union[Label, _Mapping]]] = ...) -> None: ...

class RecordLabelsResponse(_message.Message):
    __slots__ = ("recorded", "rejections")
    RECORDED_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    recorded: int
    rejections: _containers.RepeatedCompositeFieldContainer[Rejection]
    def __init__(self, recorded: _Optional[int] = ..., rejections: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("trace_id", "conversation", "value")
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    trace_id: str
    conversation: str
    value: str
    def __init__(self, trace_id: _Optional[str] = ..., conversation: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class RecordOutcomesRequest(_message.Message):
    __slots__ = ("outcomes",)
    OUTCOMES_FIELD_NUMBER: _ClassVar[int]
    outcomes: _containers.RepeatedCompositeFieldContainer[Outcome]
    def __init__(self, outcomes: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ...) -> None: ...

class RecordOutcomesResponse(_message.Message):
    __slots__ = ("recorded", "rejections")
    RECORDED_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    recorded: int
    rejections: _containers.RepeatedCompositeFieldContainer[Rejection]
    def __init__(self, recorded: _Optional[int] = ..., rejections: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ...) -> None: ...

class ReviewPair(_message.Message):
    __slots__ = ("item", "request", "a", "b", "share")
    ITEM_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    item: str
    request: str
    a: str
    b: str
    share: float
    def __init__(self, item: _Optional[str] = ..., request: _Optional[str] = ..., a: _Optional[str] = ..., b: _Optional[str] = ..., share: _Optional[float] = ...) -> None: ...

class GateOutlook(_message.Message):
    __slots__ = ("name", "state", "verdict", "words")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: str
    verdict: Verdict
    words: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., words: _Optional[str] = ...) -> None: ...

class ReviewOutlook(_message.Message):
    __slots__ = ("reviews_owed", "reviews_likely", "gates")
    REVIEWS_OWED_FIELD_NUMBER: _ClassVar[int]
    REVIEWS_LIKELY_FIELD_NUMBER: _ClassVar[int]
    GATES_FIELD_NUMBER: _ClassVar[int]
    reviews_owed: int
    reviews_likely: int
    gates: _containers.RepeatedCompositeFieldContainer[GateOutlook]
    def __init__(self, reviews_owed: _Optional[int] = ..., reviews_likely: _Optional[int] = ..., gates: _Optional[_Iterable[_Union[GateOutlook, _Mapping]]] = ...) -> None: ...

class NextReviewRequest(_message.Message):
    __slots__ = ("task", "author")
    TASK_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    task: str
    author: str
    def __init__(self, task: _Optional[str] = ..., author: _Optional[str] = ...) -> None: ...

class NextReviewResponse(_message.Message):
    __slots__ = ("pair", "outlook")
    PAIR_FIELD_NUMBER: _ClassVar[int]
    OUTLOOK_FIELD_NUMBER: _ClassVar[int]
    pair: ReviewPair
    outlook: ReviewOutlook
    def __init__(self, pair: _Optional[_Union[ReviewPair, _Mapping]] = ..., outlook: _Optional[_Union[ReviewOutlook, _Mapping]] = ...) -> None: ...

class RecordReviewRequest(_message.Message):
    __slots__ = ("task", "author", "item", "label", "source")
    TASK_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    task: str
    author: str
    item: str
    label: str
    source: str
    def __init__(self, task: _Optional[str] = ..., author: _Optional[str] = ..., item: _Optional[str] = ..., label: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class RecordReviewResponse(_message.Message):
    __slots__ = ("stored", "outlook")
    STORED_FIELD_NUMBER: _ClassVar[int]
    OUTLOOK_FIELD_NUMBER: _ClassVar[int]
    stored: bool
    outlook: ReviewOutlook
    def __init__(self, stored: _Optional[bool] = ..., outlook: _Optional[_Union[ReviewOutlook, _Mapping]] = ...) -> None: ...

class UndoReviewRequest(_message.Message):
    __slots__ = ("task", "author", "item")
    TASK_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    task: str
    author: str
    item: str
    def __init__(self, task: _Optional[str] = ..., author: _Optional[str] = ..., item: _Optional[str] = ...) -> None: ...

class UndoReviewResponse(_message.Message):
    __slots__ = ("outlook",)
    OUTLOOK_FIELD_NUMBER: _ClassVar[int]
    outlook: ReviewOutlook
    def __init__(self, outlook: _Optional[_Union[ReviewOutlook, _Mapping]] = ...) -> None: ...
