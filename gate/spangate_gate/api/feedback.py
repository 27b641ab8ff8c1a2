"""Take in labels and outcomes. A bad item is rejected with its cause, and costs no other."""

import functools
import re
from collections.abc import Iterable

from spangate_core.config.values import MAX_NAME_LENGTH
from spangate_core.records.cases import Provenance
from spangate_core.records.digest import digest
from spangate_core.redact import Redactor
from spangate_core.redact.places import ANYWHERE
from spangate_core.store import Connection
from spangate_core.store.cases import calls, labels
from spangate_core.store.engine.names import tidy
from spangate_core.store.intake import feedback
from spangate_core.store.intake.feedback import Feedback
from spangate_gate.api import gate_pb2

_PROVENANCE = {
    gate_pb2.LABEL_SOURCE_HUMAN: Provenance.HUMAN_GOLDEN,
    gate_pb2.LABEL_SOURCE_USER: Provenance.USER_FEEDBACK,
    gate_pb2.LABEL_SOURCE_MODEL: Provenance.SYNTHETIC_LABEL,
}
_MAX_ID_LENGTH = 512
# A removed call leaves no id behind, so it cannot be told from one that is still to come.
_NO_CALL = (
    "no such call is curated: it is still on its way, or was removed. Retry until an hour more "
    "than curation.conversation_idle has passed since the call (70 minutes by default), then "
    "give up."
)


class _Rejected(Exception):
    def __init__(self, cause: str, *, retryable: bool = False) -> None:
        self.at = functools.partial(gate_pb2.Rejection, cause=cause, retryable=retryable)


def record_labels(
    connection: Connection, given: Iterable[gate_pb2.Label], redactor: Redactor, now: float
) -> gate_pb2.RecordLabelsResponse:
    response = gate_pb2.RecordLabelsResponse()
    for index, label in enumerate(given):
        try:
            labels.save(connection, _label(connection, label, redactor, now))
            response.recorded += 1
        except _Rejected as rejected:
            response.rejections.append(rejected.at(index=index))
    return response


def record_outcomes(
    connection: Connection, given: Iterable[gate_pb2.Outcome], redactor: Redactor, now: float
) -> gate_pb2.RecordOutcomesResponse:
    ended, rejections = [], []
    for index, outcome in enumerate(given):
        try:
            if outcome.HasField("conversation"):
                name = _name("conversation", outcome.conversation, _MAX_ID_LENGTH)
                place = redactor.places.below(ANYWHERE, "gen_ai.conversation.id")
                subject = "conversation", tidy(redactor.text(name, place))
            else:
                subject = "trace_id", _hex("trace_id", outcome.trace_id, 32)
            ended.append((*subject, redactor.text(_name("value", outcome.value))))
        except _Rejected as rejected:
            rejections.append(rejected.at(index=index))
    labels.save_outcomes(connection, ended, now)
    last = {(kind, subject): value for kind, subject, value in ended}
    waiting = [
        Feedback(at=now, outcome=value, trace_id=subject)
        if kind == "trace_id"
        else Feedback(at=now, outcome=value, conversation=subject)
        for (kind, subject), value in last.items()
    ]
    feedback.add(connection, [(digest(each), each) for each in waiting], now)
    return gate_pb2.RecordOutcomesResponse(recorded=len(ended), rejections=rejections)


def _label(
    connection: Connection, label: gate_pb2.Label, redactor: Redactor, now: float
) -> labels.Label:
    trace_id = _hex("trace_id", label.trace_id, 32)
    span_id = label.span_id and _hex("span_id", label.span_id, 16)
    author, correction = _name("author", label.author), label.correction.strip()
    if label.source not in _PROVENANCE:
        raise _Rejected("source is required: say whether a human, a user or a model gave it.")
    if not (correction or label.HasField("correct")):
        raise _Rejected("give correct, or a correction.")
    if correction and label.correct:
        raise _Rejected("a correct answer needs no correction. Give one or the other.")
    meant = [
        filed
        for filed in calls.of_traces(connection, [trace_id])
        if (filed.call.span_id == span_id if span_id else filed.call.operation == "chat")
    ]
    if not meant:
        raise _Rejected(_NO_CALL, retryable=True)
    last = max(meant, key=lambda filed: filed.call.started_at)
    return labels.on(
        last.call,
        at=now,
        provenance=_PROVENANCE[label.source],
        author=redactor.text(author),
        correct=label.correct,
        correction=redactor.text(correction),
    )


def _hex(field: str, value: str, digits: int) -> str:
    if not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", value):
        raise _Rejected(f"{field} must be {digits} hex digits.")
    return value.lower()


def _name(field: str, value: str, length: int = MAX_NAME_LENGTH) -> str:
    if not 0 < len(value) <= length or not value.isprintable():
        raise _Rejected(f"{field} must be 1 to {length} printable characters.")
    return value
