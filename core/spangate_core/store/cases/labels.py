"""What people and applications said afterwards: labels on answers, and outcomes.

A label belongs to a call, and so follows it to whichever case it is part of.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row, and_, delete, select

from spangate_core.records.answers import answer_id, continued, is_prose
from spangate_core.records.calls import Call, Message
from spangate_core.records.cases import Partition, Provenance, family_that_served
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.sql import among, pack, unpack, upsert
from spangate_core.store.schema import calls, labels, outcomes

_OF_CASES = (
    select(labels, calls.c.case_id)
    .join(calls, and_(calls.c.trace_id == labels.c.trace_id, calls.c.span_id == labels.c.span_id))
    .order_by(*labels.primary_key)
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    trace_id: str
    span_id: str
    provenance: Provenance
    author: str
    at: float
    correct: bool
    correction: Message | None
    #: Of the answer that was judged: its digest, its model's family, and whether it is prose.
    judged: str
    served_by: str
    prose: bool

    @property
    def answer(self) -> str:
        """The digest of the answer that it speaks for, or else against."""
        return answer_id(self.correction) if self.correction else self.judged


def on(
    call: Call,
    *,
    provenance: Provenance,
    author: str,
    at: float,
    correct: bool,
    correction: str | None,
) -> Label:
    return Label(
        trace_id=call.trace_id,
        span_id=call.span_id,
        provenance=provenance,
        author=author,
        at=at,
        correct=correct,
        correction={"role": "assistant", "content": correction} if correction else None,
        **_judging(call),
    )


def save(connection: Connection, label: Label) -> None:
    """Store a label, unless its author has said something newer."""
    key = {column.name: getattr(label, column.name) for column in labels.primary_key}
    body = {name: getattr(label, name) for name in ("correction", "judged", "served_by", "prose")}
    said = {"at": label.at, "correct": label.correct, "body": pack(body)}
    upsert(connection, labels, [key | said], lambda _new: said, newer=labels.c.at)


def remove(connection: Connection, label: Label) -> None:
    key = (column == getattr(label, column.name) for column in labels.primary_key)
    connection.execute(delete(labels).where(*key, labels.c.at <= label.at))


def follow_content(connection: Connection, call: Call) -> None:
    """Have the labels of a call whose answer came late be about that answer."""
    mine = labels.c.trace_id == call.trace_id, labels.c.span_id == call.span_id
    for row in connection.execute(select(labels).where(*mine)).all():
        save(connection, replace(_label(row), **_judging(call)))


def of_cases(
    connection: Connection,
    cases: Iterable[str],
    partitions: Collection[Partition] = tuple(Partition),
) -> dict[str, list[Label]]:
    """Return the labels that each case's calls in these partitions have."""
    theirs = among(connection, calls.c.case_id, cases), calls.c.partition.in_(partitions)
    found: defaultdict[str, list[Label]] = defaultdict(list)
    for row in connection.execute(_OF_CASES.where(*theirs)):
        found[row.case_id].append(_label(row))
    return found


def deciding(given: Iterable[Label], stored: Provenance, answer: str) -> Label | None:
    """Return the label that settles a case whose own expected answer has the digest ``answer``.

    It corrects that answer, confirms its call's, or (doing neither) withdraws the case's.
    """
    rejected: dict[str, Label] = {}
    for label in sorted(given, key=_precedence):
        if not (label.correct or label.correction):
            rejected.setdefault(label.judged, label)
        elif label.answer not in rejected and (
            label.provenance.outranks(stored) or (label.correction and label.provenance is stored)
        ):
            return label
    return rejected.get(answer) if stored is Provenance.OBSERVED_OUTPUT else None


def save_outcomes(connection: Connection, ended: Sequence[tuple[str, str, str]], at: float) -> None:
    """Each is a kind (``trace_id`` or ``conversation``), an id and a value. The newest stands."""
    last = {(kind, subject): value for kind, subject, value in ended}
    rows = [
        {"kind": kind, "subject": subject, "value": value, "at": at, "check_at": int(at)}
        for (kind, subject), value in last.items()
    ]
    upsert(
        connection,
        outcomes,
        rows,
        lambda new: {"value": new.value, "at": new.at},
        newer=outcomes.c.at,
    )


def _precedence(label: Label) -> tuple[int, bool, float, bool, bool]:
    """The most trusted source first, and then the newest. At the same moment, doubt wins."""
    # A request can succeed with a wrong answer, so a stated answer goes before any outcome.
    stated = label.provenance is Provenance.DETERMINISTIC_OUTCOME and bool(label.correction)
    rank = list(Provenance).index(label.provenance)
    return rank, not stated, -label.at, not label.correction, label.correct


def _judging(call: Call) -> dict[str, Any]:
    output, family = call.output or {}, tidy(family_that_served(call))
    prose = is_prose(continued(call.request, output))
    return {"judged": answer_id(output), "served_by": family, "prose": prose}


def _label(row: Row[*tuple[Any, ...]]) -> Label:
    return Label(
        trace_id=row.trace_id,
        span_id=row.span_id,
        provenance=Provenance(row.provenance),
        author=row.author,
        at=row.at,
        correct=row.correct,
        **unpack(row.body),
    )
