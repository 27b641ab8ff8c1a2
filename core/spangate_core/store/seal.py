"""Sealed content that a person is shown, and the mark that this leaves in ``Lane.CURATION``."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, and_, select

from spangate_core.calls import Call
from spangate_core.errors import StoreError
from spangate_core.store import calls, cases, schema
from spangate_core.store.database import Database, Lane
from spangate_core.store.sql import unpack
from spangate_core.verdicts import Key, Phase, Scores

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


async def note_shown(store: Database, ids: Collection[str]) -> None:
    """Keep these unsealed cases unsealed beyond retention. A full disk must not stop an export."""
    with contextlib.suppress(StoreError):
        await store.require_writable()
        if unmarked := await store.read(cases.not_shown, ids):
            await store.commit(Lane.CURATION, cases.mark_shown, unmarked)


def lost(connection: Connection, epoch: int, phase: Phase, count: int) -> list[tuple[int, Scores]]:
    """Of the first ``count`` pairs, return those that the candidate is known to have lost."""
    pair = schema.pairs.c
    query = select(pair.position, pair.scores).where(
        pair.epoch == epoch, pair.phase == phase, pair.position < count
    )
    # Not in SQL: PostgreSQL cannot look into JSON that holds a NUL, as a field's name may.
    return [
        (position, Scores.from_json(scores))
        for position, scores in connection.execute(query.order_by(pair.position))
        if (ours := scores["candidate"]["score"]) is not None
        and ours < (scores["reference"]["score"] or 0)
    ]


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
