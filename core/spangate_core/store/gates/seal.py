"""Sealed content that a person is shown, and the mark that this leaves in ``Lane.CURATION``."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, and_, select, update

from spangate_core.errors import StoreError
from spangate_core.records.calls import Call
from spangate_core.records.cases import Partition
from spangate_core.records.verdicts import Key, Phase, Scores
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases, conversations
from spangate_core.store.cases.uses import task_of
from spangate_core.store.engine.database import Database, Lane
from spangate_core.store.engine.sql import among, unpack, upsert
from spangate_core.store.gates import columns
from spangate_core.store.spend import completions

LONGEST_REASON = 1000


@dataclass(frozen=True, slots=True)
class Drawn:
    call: Call
    key: Key
    #: The case that was drawn, and the one that sorting has put its call in since.
    cases: list[str]


def mark_opened(
    connection: Connection, shown: Sequence[tuple[Call, str | None]], now: float
) -> None:
    """Note that a person sees these calls and their cases, so that no later attempt draws them."""
    calls.mark_opened(connection, [call for call, _ in shown], now)
    cases.mark_opened(connection, [case for _, case in shown if case], now)
    _mark_retired(connection, shown, now)


def _mark_retired(
    connection: Connection, shown: Sequence[tuple[Call, str | None]], now: float
) -> None:
    """A pair can be read after retention has removed its call, its case and its conversation."""
    named = {case for _, case in shown if case}
    gone = named - cases.existing(connection, named)
    rows = [{"case_id": case, "partition": Partition.DECISION} for case in gone]
    upsert(connection, schema.places, rows)
    place = schema.places.c
    unopened = among(connection, place.case_id, gone), place.opened_at.is_(None)
    connection.execute(update(schema.places).where(*unopened).values(opened_at=now))

    pair, asked = schema.pairs.c, {completions.asked(call.request) for call, _ in shown}
    query = (
        select(schema.declarations.c.terms, pair.conversation)
        .join_from(schema.pairs, schema.epochs, schema.epochs.c.id == pair.epoch)
        .join(schema.declarations, schema.declarations.c.digest == schema.epochs.c.declaration)
        .where(among(connection, pair.asked, asked), among(connection, pair.case_id, named))
    )
    drawn_by = {
        (task_of(connection, terms["task"]), name)
        for terms, name in connection.execute(query).all()
    }
    conversations.mark_opened(connection, drawn_by, now)


async def note_shown(store: Database, ids: Collection[str]) -> None:
    """Keep these unsealed cases unsealed beyond retention. A full disk must not stop an export."""
    with contextlib.suppress(StoreError):
        await store.require_writable()
        if unmarked := await store.read(cases.not_shown, ids):
            await store.commit(Lane.CURATION, cases.mark_shown, unmarked)


def lost(connection: Connection, epoch: int, phase: Phase, count: int) -> list[tuple[int, Scores]]:
    """Of the first ``count`` pairs, return those that the candidate is known to have lost."""
    pair = schema.pairs.c
    query = select(*pair["position", "scores", "scores_more", "placing"]).where(
        pair.epoch == epoch, pair.phase == phase, pair.position < count
    )
    # Not in SQL: PostgreSQL cannot look into JSON that holds a NUL, as a field's name may.
    rows = connection.execute(query.order_by(pair.position))
    return [(row.position, scores) for row in rows if (scores := columns.scores_in(row)).lost]


def drawn(connection: Connection, epoch: int, phase: Phase, position: int) -> Drawn | None:
    """Read a pair's sealed content, or ``None`` if it was erased. Log this before showing it."""
    pair, call = schema.pairs.c, schema.calls.c
    source = and_(call.trace_id == pair.trace_id, call.span_id == pair.span_id)
    query = (
        select(pair.body, pair.case_id, pair.call, call.case_id.label("case_now"))
        .outerjoin_from(schema.pairs, schema.calls, source)
        .where(pair.epoch == epoch, pair.phase == phase, pair.position == position)
        .where(pair.call.is_not(None))
    )
    if (row := connection.execute(query).first()) is None:
        return None
    named = {row.case_id, row.case_now or row.case_id}
    return Drawn(Call.from_json(unpack(row.call)), Key(**unpack(row.body)), sorted(named))
