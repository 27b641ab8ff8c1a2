"""Whether an evaluation result says right or wrong, and who says so.

A number alone says neither: 0 is good for toxicity, and 1 is bad on a scale of five.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from spangate_core.config.curation import Score
from spangate_core.records.cases import Provenance

_RIGHT = {"correct", "pass", "passed", "thumbs up", "thumb up", "thumbsup", "👍"}
_WRONG = {"incorrect", "wrong", "fail", "failed", "thumbs down", "thumb down", "thumbsdown", "👎"}
_LABELS = dict.fromkeys(_RIGHT, True) | dict.fromkeys(_WRONG, False)
# Under another name these could mean anything: "positive" for sentiment, "yes" for hallucination.
_PLAIN_LABELS = dict.fromkeys(
    ("true", "yes", "up", "positive", "good", "like"), True
) | dict.fromkeys(("false", "no", "down", "negative", "bad", "dislike"), False)
_PLAIN_VALUES = {1.0: True, 0.0: False, -1.0: False}
_PLAIN_NAMES = {"feedback", "correct", "correctness", "accuracy", "thumbs", "thumb"}
_USERS = {"user", "customer"}
_FILLERS = {*_USERS, "end", "explicit", "human", "is", "answer", "response", "score"}
_SOURCES = {
    "human": Provenance.HUMAN_GOLDEN,
    "deterministic": Provenance.DETERMINISTIC_OUTCOME,
    "user": Provenance.USER_FEEDBACK,
    "model": Provenance.SYNTHETIC_LABEL,
}


def is_correct(name: str, attributes: Mapping[str, Any], rule: Score) -> bool | None:
    """Return ``None`` where the result does not plainly say."""
    label = " ".join(_words(attributes.get("gen_ai.evaluation.score.label", "")))
    value = _number(attributes.get("gen_ai.evaluation.score.value"))
    own = {" ".join(_words(each)): right for each, right in rule.labels.items()}
    if label in own:
        return own[label]
    if value is not None and (rule.min is not None or rule.max is not None):
        return (rule.min is None or value >= rule.min) and (rule.max is None or value <= rule.max)
    if (stated := str(attributes.get("spangate.correct")).lower()) in ("true", "false"):
        return stated == "true"
    if label in _LABELS:
        return _LABELS[label]
    words = set(_words(name)) - _FILLERS
    if not words or not words <= _PLAIN_NAMES:
        return None
    return _PLAIN_LABELS.get(label, None if value is None else _PLAIN_VALUES.get(value))


def provenance_of(name: str, attributes: Mapping[str, Any], rule: Score) -> Provenance:
    """A source that is not stated is the least trusted one."""
    if stated := _SOURCES.get(rule.source or str(attributes.get("spangate.source")).lower()):
        return stated
    words = set(_words(name))
    from_user = words & {"thumbs", "thumb"} or (words & _USERS and words & {"feedback", "rating"})
    return Provenance.USER_FEEDBACK if from_user else Provenance.SYNTHETIC_LABEL


def _words(name: object) -> list[str]:
    """``userFeedback``, ``user_feedback`` and ``User feedback`` are one name."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", str(name)).lower().split()


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None
