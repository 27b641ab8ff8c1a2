"""A finding, and the few turns of phrase that all of them share."""

from dataclasses import dataclass, field
from enum import StrEnum

import yaml

from spangate_core.records.calls import JsonObject


class Severity(StrEnum):
    #: No verdict can come until it is mended.
    BLOCKER = "blocker"
    #: A verdict may come later, cost more or mean less.
    WARNING = "warning"
    NOTE = "note"


class Code(StrEnum):
    """Scripts match on these, so none is ever renamed. ``docs/commands.md`` explains them."""

    CONFIG_REJECTED = "config_rejected"
    STORE_UNREADABLE = "store_unreadable"
    REDACTION_KEY = "redaction_key"
    NOT_LISTENING = "not_listening"
    PORT_TAKEN = "port_taken"
    OTHER_STORE = "other_store"
    REQUESTS_REFUSED = "requests_refused"
    ITEMS_REJECTED = "items_rejected"
    NOT_FORWARDED = "not_forwarded"
    NOTHING_ARRIVED = "nothing_arrived"
    NOT_CURATED = "not_curated"
    NO_MODEL_CALLS = "no_model_calls"
    SET_ASIDE = "set_aside"
    CALLS_REMOVED = "calls_removed"
    MEDIA = "media"
    NOT_REPLAYABLE = "not_replayable"
    SEVERAL_USES = "several_uses"
    UNPRICED_CALLS = "unpriced_calls"
    MODEL_RETIRING = "model_retiring"
    NO_TOKEN_COUNTS = "no_token_counts"
    NO_GATE = "no_gate"
    GRADER_UNUSABLE = "grader_unusable"
    GRADER_ACCEPTS_WRONG = "grader_accepts_wrong"
    GRADER_REJECTS_RIGHT = "grader_rejects_right"
    DOMINANT_ANSWER = "dominant_answer"
    PROVIDER_KEY = "provider_key"
    MODEL_PRICE = "model_price"
    NO_BUDGET = "no_budget"
    BUDGET_TOO_SMALL = "budget_too_small"
    TASK_WITHOUT_TRAFFIC = "task_without_traffic"
    UNKNOWN_ATTRIBUTE = "unknown_attribute"
    LOW_COVERAGE = "low_coverage"
    GRADING_REFUSED = "grading_refused"
    SEALED_CASES = "sealed_cases"
    MAX_PAIRS = "max_pairs"
    GATE_NOT_RUNNING = "gate_not_running"
    GATE_HELD = "gate_held"
    MODEL_HALTED = "model_halted"
    DECIDED = "decided"
    ESTIMATE = "estimate"
    WATCH_COST = "watch_cost"


@dataclass(frozen=True, slots=True)
class Notice:
    """Its fields are the keys of a finding in ``doctor --json``."""

    code: Code
    severity: Severity
    seen: str
    fix: str | None = None
    #: Variables or YAML to copy. Its lines must not be wrapped.
    snippet: str | None = None
    task: str | None = None
    gate: str | None = None
    #: What ``seen`` says, for a program.
    facts: JsonObject = field(default_factory=dict)


def as_yaml(sections: JsonObject) -> str:
    """Names come from telemetry, so a library does the quoting."""
    text = yaml.safe_dump(sections, sort_keys=False, default_flow_style=False, allow_unicode=True)
    return text.rstrip()
