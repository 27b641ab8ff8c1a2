"""Pairs: which sealed cases an epoch may draw, and how each drawn one came out."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from sqlalchemy import ColumnElement, Connection, and_, exists, false, func, insert, select, update

from spangate_core.config.slices import Where
from spangate_core.records.calls import Request
from spangate_core.records.cases import NO_MODEL, Case, Partition, Provenance
from spangate_core.records.verdicts import Epoch, Key, Pair, Phase, Scores, Side
from spangate_core.store.cases.cases import LabelledCase, entries, standings
from spangate_core.store.cases.slices import cases_in
from spangate_core.store.engine.sql import pack, unpack
from spangate_core.store.gates.epochs import fresh_from
from spangate_core.store.schema import SPARED, calls, cases, conversations, epochs, labels, pairs
from spangate_core.store.spend.completions import asked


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


def drawable(
    connection: Connection, epoch: Epoch, task: str, where: Where, *, seen_since: float, now: float
) -> list[Drawable]:
    """Return the cases of idle, sealed conversations that ``epoch`` has not used up."""
    # An alarm or an expiry asks for fresh evidence, so nothing drawn before it is drawn again.
    stale = select(epochs.c.id).where(epochs.c.lineage == epoch.lineage)
    if epoch.id or not epoch.cause.wants_fresh_cases:  # One that is not stored yet comes after all.
        stale = stale.where(epochs.c.id < fresh_from(connection, epoch.lineage))
    spent = [epoch.id, *connection.scalars(stale)]
    # What a person saw after the declaration was stored cannot have shaped it. One turn shows
    # the others, so an opened case rules out its whole conversation.
    seen = cases.alias()
    opened = select(seen.c.conversation).where(
        seen.c.task == task, seen.c.opened_at <= epoch.opened_at
    )
    owner = and_(conversations.c.task == cases.c.task, conversations.c.id == cases.c.conversation)
    labelled = exists().where(
        calls.c.case_id == cases.c.id,
        labels.c.trace_id == calls.c.trace_id,
        labels.c.span_id == calls.c.span_id,
    )
    query = (
        select(*cases.c["id", "conversation", "provenance", "served_by", "prose", "tool"])
        .add_columns(labelled if connection.scalar(select(labels.c.trace_id).limit(1)) else false())
        .join(conversations, owner)
        .where(
            cases.c.task == task,
            cases.c.partition == Partition.DECISION,
            cases.c.judging,
            cases.c.seen_at >= seen_since,
            cases.c.conversation.not_in(opened),
            conversations.c.partition == Partition.DECISION,
            conversations.c.idle_at <= now,
            conversations.c.lot != SPARED,  # It is kept, but is no part of the fair sample.
            conversations.c.opened_at.is_(None) | (conversations.c.opened_at > epoch.opened_at),
            ~exists().where(pairs.c.conversation == cases.c.conversation, pairs.c.epoch.in_(spent)),
            # Retention can leave a case with another conversation than the one it was drawn by.
            cases.c.id.not_in(select(pairs.c.case_id).where(pairs.c.epoch.in_(spent))),
        )
        .order_by(cases.c.id)
    )
    if epoch.revision is not None:
        query = query.where(cases.c.revision == epoch.revision)
    rows = connection.execute(query).all()
    if where:
        inside = cases_in(connection, (row.id for row in rows), where)
        rows = [row for row in rows if row.id in inside]
    # Most have no label, and need no more than these few columns.
    whole = entries(connection, [row.id for row in rows if row[-1]])
    judged = {each.entry.id: each for each in standings(connection, list(whole.values()))}
    return [
        Drawable.of(judged[case])
        if has_labels
        else Drawable(case, conversation, Provenance(provenance), served_by, prose, tool=tool)
        for case, conversation, provenance, served_by, prose, tool, has_labels in rows
    ]


def count(connection: Connection, epoch: int, phase: Phase) -> int:
    return connection.execute(select(func.count()).where(_of(epoch, phase))).scalar_one()


def add(
    connection: Connection, drawn: Sequence[Pair], loaded: Mapping[str, Case], now: float
) -> None:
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
            "trace_id": loaded[pair.case].call.trace_id,
            "span_id": loaded[pair.case].call.span_id,
            "body": pack(pair.key),
            "call": pack(loaded[pair.case].call),
            "asked": asked(loaded[pair.case].call.request),
        }
        for pair in drawn
    ]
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
        )
        for row in connection.execute(query.order_by(pairs.c.position))
    ]


def request_of(connection: Connection, pair: Pair) -> Request | None:
    """Return what to replay, unless the pair was erased or its case may no longer be judged."""
    source = and_(calls.c.trace_id == pairs.c.trace_id, calls.c.span_id == pairs.c.span_id)
    query = (
        select(pairs.c.call)
        .outerjoin_from(pairs, calls, source)
        .outerjoin(cases, cases.c.id == func.coalesce(calls.c.case_id, pairs.c.case_id))
        .where(_ungraded(pair), cases.c.judging.is_not(False))
    )
    frozen = connection.scalar(query)
    return None if frozen is None else Request(**unpack(frozen)["request"])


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
    values = {"scores": asdict(scores), "graded_at": now}
    connection.execute(update(pairs).where(_ungraded(pair)).values(values))
    connection.execute(update(epochs).where(epochs.c.id == pair.epoch).values(last_pair_at=now))


def completed(connection: Connection, epoch: int, phase: Phase, start: int) -> list[Scores]:
    """Return scores from position ``start`` up to the first pending pair.

    Pairs beyond it must wait, since failures can be slower than successes.
    """
    query = select(pairs.c.scores).where(_of(epoch, phase), pairs.c.position >= start)
    stored = connection.scalars(query.order_by(pairs.c.position)).all()
    return [Scores.from_json(scores) for scores in itertools.takewhile(bool, stored)]


def _of(epoch: int, phase: Phase) -> ColumnElement[bool]:
    return and_(pairs.c.epoch == epoch, pairs.c.phase == phase)


def _ungraded(pair: Pair) -> ColumnElement[bool]:
    position = pairs.c.position == pair.position
    return and_(_of(pair.epoch, pair.phase), position, pairs.c.graded_at.is_(None))
