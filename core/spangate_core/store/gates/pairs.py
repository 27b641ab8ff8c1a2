"""Pairs: what an epoch has drawn, and how each came out."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from sqlalchemy import ColumnElement, Connection, and_, func, insert, select, union, update

from spangate_core.records.calls import Call, JsonObject
from spangate_core.records.cases import NO_MODEL, Provenance
from spangate_core.records.verdicts import Contest, Epoch, Key, Pair, Phase, Placing, Scores, Side
from spangate_core.store.cases.cases import LabelledCase
from spangate_core.store.engine.sql import pack, unpack
from spangate_core.store.gates import columns
from spangate_core.store.gates.epochs import fresh_from, note_amendment
from spangate_core.store.schema import (
    calls,
    cases,
    declarations,
    epochs,
    pairs,
    reviews,
    showings,
)
from spangate_core.store.spend.completions import asked

_SCORES = pairs.c["scores", "scores_more", "placing"]


@dataclass(frozen=True, slots=True)
class Drawable:
    """What a rule may know of a sealed case before it is drawn. None of it is content."""

    case: str
    conversation: str
    provenance: Provenance
    served_by: str
    prose: bool
    #: Whether the expected answer is a recorded one that a label vouches for.
    confirmed: bool = False
    tool: str = ""
    #: Whether its answer was marked wrong, so that it has no expected one.
    withdrawn: bool = False

    @property
    def has_recorded_answer(self) -> bool:
        return self.served_by != NO_MODEL

    @classmethod
    def of(cls, standing: LabelledCase) -> Self:
        case = standing.entry
        return cls(
            case.id,
            case.conversation,
            case.provenance,
            case.served_by,
            case.prose,
            standing.confirmed,
            case.tool,
            standing.withdrawn,
        )


def mostly_prose(found: list[Drawable]) -> bool:
    return 2 * sum(each.prose for each in found) > len(found)


@dataclass(frozen=True, slots=True)
class UsedUp:
    """What an epoch may not draw again."""

    #: As ``Pair.conversation``.
    slots: set[str]
    #: By trace and span.
    calls: set[tuple[str, str]]


def used_up(connection: Connection, epoch: Epoch, task: str, *, tuned: JsonObject | None) -> UsedUp:
    """``tuned`` is the candidate's terms, if it has a prompt that a reviewer could have shaped.

    People are shown the pairs that were lost or differ. Leaving out only those would leave the
    easy ones, so all of such an epoch's pairs are left out.
    """
    # An alarm or an expiry asks for fresh evidence, so nothing drawn before it is drawn again.
    stale = select(epochs.c.id).where(epochs.c.lineage == epoch.lineage)
    if epoch.id or not epoch.cause.wants_fresh_cases:  # One that is not stored yet comes after all.
        stale = stale.where(epochs.c.id < fresh_from(connection, epoch.lineage))
    spent = {epoch.id, *connection.scalars(stale)}

    source = and_(calls.c.trace_id == pairs.c.trace_id, calls.c.span_id == pairs.c.span_id)
    of_task = select(pairs.c.epoch).join_from(pairs, calls, source).where(calls.c.task == task)
    opened = of_task.add_columns(*_SCORES).where(calls.c.opened_at <= epoch.opened_at)
    spent |= {
        row.epoch
        for row in connection.execute(opened)
        if row.scores and columns.scores_in(row).lost
    }
    if tuned:
        seen = union(
            select(reviews.c.item).where(reviews.c.at <= epoch.opened_at),
            select(showings.c.item).where(showings.c.first_at <= epoch.opened_at),
        )
        query = (
            select(epochs.c.id, declarations.c.terms)
            .join_from(epochs, declarations, epochs.c.declaration == declarations.c.digest)
            .where(epochs.c.id.in_(of_task.where(pairs.c.item.in_(seen))))
        )
        spent |= {row.id for row in connection.execute(query) if row.terms["candidate"] != tuned}

    drawn = select(*pairs.c["conversation", "trace_id", "span_id"]).where(pairs.c.epoch.in_(spent))
    rows = connection.execute(drawn).all()
    return UsedUp({row.conversation for row in rows}, {(row.trace_id, row.span_id) for row in rows})


def repeats(connection: Connection, epoch: int) -> Counter[str]:
    """Count an epoch's pairs by case."""
    return Counter(connection.scalars(select(pairs.c.case_id).where(pairs.c.epoch == epoch)))


def count(connection: Connection, epoch: int, phase: Phase) -> int:
    return connection.execute(select(func.count()).where(_of(epoch, phase))).scalar_one()


def first_drawn_at(connection: Connection, epoch: int) -> float:
    return connection.scalar(select(func.min(pairs.c.drawn_at)).where(pairs.c.epoch == epoch)) or 0


def add(connection: Connection, drawn: Sequence[tuple[Pair, Call]], now: float) -> None:
    rows = [
        {
            "epoch": pair.epoch,
            "phase": pair.phase,
            "position": pair.position,
            "conversation": pair.conversation,
            "case_id": pair.case,
            "provenance": pair.provenance,
            "drawn_at": now,
            "strikes": [],
            "placing": asdict(pair.placing),
            "trace_id": call.trace_id,
            "span_id": call.span_id,
            "body": pack(pair.key),
            "call": pack(call),
            "asked": asked(call.request),
        }
        for pair, call in drawn
    ]
    if rows:
        connection.execute(insert(pairs), rows)


def pending(connection: Connection, epoch: int, phase: Phase) -> list[Pair]:
    query = select(pairs).where(_of(epoch, phase), pairs.c.graded_at.is_(None))
    return [
        Pair(
            epoch,
            phase,
            row.position,
            row.conversation,
            row.case_id,
            Provenance(row.provenance),
            Key(**unpack(row.body)),
            frozenset(row.strikes),
            Placing(**row.placing or {}),
        )
        for row in connection.execute(query.order_by(pairs.c.position))
    ]


def call_of(connection: Connection, pair: Pair) -> Call | None:
    """Return what to replay, unless the pair was erased or its case may no longer be judged."""
    source = and_(calls.c.trace_id == pairs.c.trace_id, calls.c.span_id == pairs.c.span_id)
    query = (
        select(pairs.c.call)
        .outerjoin_from(pairs, calls, source)
        .outerjoin(cases, cases.c.id == func.coalesce(calls.c.case_id, pairs.c.case_id))
        .where(_ungraded(pair), cases.c.judging.is_not(False))
    )
    frozen = connection.scalar(query)
    return None if frozen is None else Call.from_json(unpack(frozen))


def is_erased(connection: Connection, pair: Pair) -> bool:
    this = _of(pair.epoch, pair.phase), pairs.c.position == pair.position
    return bool(connection.scalar(select(pairs.c.body.is_(None)).where(*this)))


def unknown(cause: str) -> Scores:
    """A pair that cannot be graded is not dropped: it counts against whatever is claimed."""
    return Scores(Side(None), Side(None, cause))


def strike(connection: Connection, pair: Pair, roles: frozenset[str]) -> None:
    connection.execute(update(pairs).where(_ungraded(pair)).values(strikes=sorted(roles)))


def grade(connection: Connection, pair: Pair, scores: Scores, now: float) -> None:
    """Record a pair's scores. The first record stands."""
    values = columns.of_scores(scores) | {"graded_at": now}
    connection.execute(update(pairs).where(_ungraded(pair)).values(values))
    connection.execute(update(epochs).where(epochs.c.id == pair.epoch).values(last_pair_at=now))


def completed(connection: Connection, epoch: int, phase: Phase, start: int) -> list[Scores]:
    """Return scores from position ``start`` up to the first pending pair.

    Pairs beyond it must wait, since failures can be slower than successes.
    """
    query = select(*_SCORES).where(_of(epoch, phase), pairs.c.position >= start)
    rows = connection.execute(query.order_by(pairs.c.position)).all()
    return list(map(columns.scores_in, itertools.takewhile(lambda row: row.scores, rows)))


def amend(
    connection: Connection, epoch: int, item: str, change: Callable[[Contest], Contest]
) -> None:
    """Change the contest of the pairs of an epoch's test that have this item."""
    these = _of(epoch, Phase.TEST), pairs.c.item == item
    for row in connection.execute(select(pairs.c.position, *_SCORES).where(*these)).all():
        scores = columns.scores_in(row)
        assert scores.contest is not None
        values = columns.of_scores(replace(scores, contest=change(scores.contest)))
        connection.execute(
            update(pairs).where(*these, pairs.c.position == row.position).values(values)
        )
    note_amendment(connection, epoch)


def _of(epoch: int, phase: Phase) -> ColumnElement[bool]:
    return and_(pairs.c.epoch == epoch, pairs.c.phase == phase)


def _ungraded(pair: Pair) -> ColumnElement[bool]:
    position = pairs.c.position == pair.position
    return and_(_of(pair.epoch, pair.phase), position, pairs.c.graded_at.is_(None))
