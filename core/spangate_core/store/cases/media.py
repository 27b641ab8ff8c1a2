"""Inline images and documents, each stored once, and who uses them.

They arrive before their call's task is known, so at first their trace holds them. Curation then
gives them to the calls whose task keeps media. A file goes with its last use.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, select, tuple_, update

from spangate_core.clock import DAY
from spangate_core.records.calls import Call
from spangate_core.records.media import CaughtMedia, MediaFile
from spangate_core.store.engine.sql import Insert, among
from spangate_core.store.schema import calls, media, media_uses, pairs, waiting_traces

# A sidecar sends media ahead of its spans, and an outage may come between them.
_HOLD_SECONDS = 600
_use = media_uses.c
_ADD, _ADD_USE = Insert(media, keep=True), Insert(media_uses, keep=True)
_HELD = _use.span_id == ""
_CALLED = exists().where(calls.c.trace_id == _use.trace_id, calls.c.span_id == _use.span_id)


def hold(connection: Connection, caught: Sequence[CaughtMedia], limit: int, now: float) -> None:
    """Store what can be replayed, up to ``limit`` bytes in all."""
    stored = set(types_of(connection, {each.id for each in caught}))
    room = limit - size(connection)
    for key, encoded in {each.id: each.encoded for each in caught}.items():
        if key in stored or not (file := MediaFile.decode(encoded)) or len(file.data) > room:
            continue
        _ADD(
            connection, [{"id": key, "type": file.type, "size": len(file.data), "body": file.data}]
        )
        room -= len(file.data)
        stored.add(key)
    uses = {(each.id, each.trace_id, "") for each in caught if each.id in stored}
    _add_uses(connection, uses, now + _HOLD_SECONDS)


def size(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(media.c.size))) or 0)


def types_of(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    query = select(media.c.id, media.c.type).where(among(connection, media.c.id, ids))
    return {row.id: row.type for row in connection.execute(query)}


def load(connection: Connection, ids: Collection[str]) -> dict[str, MediaFile]:
    """Return those that belong to a call. What a trace only holds is shown and sent to nobody."""
    given = exists().where(_use.media == media.c.id, ~_HELD)
    rows = connection.execute(select(media).where(among(connection, media.c.id, ids), given))
    return {row.id: MediaFile(row.type, row.body) for row in rows}


def assign(connection: Connection, kept: Iterable[tuple[Call, Mapping[str, bool]]]) -> None:
    """Settle, for each of a call's files, whether it keeps it. Its trace then holds it no more."""
    uses, ended = set[tuple[str, str, str]](), set[tuple[str, str, str]]()
    for call, files in kept:
        for key, keeps in files.items():
            (uses if keeps else ended).add((key, call.trace_id, call.span_id))
            ended.add((key, call.trace_id, ""))
    _add_uses(connection, uses, 0)
    for key, trace, span in ended:
        _end(connection, _use.media == key, _use.trace_id == trace, _use.span_id == span)


def look_again(connection: Connection, traces: Collection[str]) -> None:
    """Calls of these traces have been removed."""
    theirs = among(connection, _use.trace_id, traces), ~_HELD
    connection.execute(update(media_uses).where(*theirs).values(check_at=0))


def any_due(connection: Connection, now: float) -> bool:
    return bool(connection.scalar(select(exists().where(_use.check_at <= now))))


def sweep(connection: Connection, now: float, drawn_since: float, limit: int) -> None:
    """End the due uses that nothing needs. A pair may still await its replay or its review."""
    due = connection.scalars(select(_use.trace_id).where(_use.check_at <= now).limit(limit)).all()
    these = among(connection, _use.trace_id, set(due)), _use.check_at <= now
    waits = _HELD & exists().where(waiting_traces.c.trace_id == _use.trace_id)
    _end(connection, *these, ~waits, ~_CALLED, ~_drawn(drawn_since))
    # Also one whose call is there, since the previous release removes calls without telling us.
    again = case((_CALLED, now + DAY), else_=now + min(_HOLD_SECONDS, max(now - drawn_since, 1)))
    connection.execute(update(media_uses).where(*these).values(check_at=again))


def erase(connection: Connection, traces: Collection[str]) -> int:
    """Remove what erased calls, pairs and these traces leave behind. Return how many files went."""
    held = _end(connection, _HELD, among(connection, _use.trace_id, traces))
    return held + _end(connection, ~_HELD, ~_CALLED, ~_drawn(-1))


def _drawn(since: float) -> ColumnElement[bool]:
    """Not by EXISTS, since pairs have no index on their call."""
    named = pairs.c.trace_id.is_not(None), pairs.c.drawn_at > since
    return tuple_(_use.trace_id, _use.span_id).in_(
        select(*pairs.c["trace_id", "span_id"]).where(*named)
    )


def _add_uses(connection: Connection, uses: Iterable[tuple[str, str, str]], at: float) -> None:
    rows = [{"media": m, "trace_id": t, "span_id": s, "check_at": at} for m, t, s in sorted(uses)]
    _ADD_USE(connection, rows)


def _end(connection: Connection, *which: ColumnElement[bool]) -> int:
    ended = set(connection.scalars(delete(media_uses).where(*which).returning(_use.media)))
    if not ended:
        return 0
    unused = among(connection, media.c.id, ended), ~exists().where(_use.media == media.c.id)
    return connection.execute(delete(media).where(*unused)).rowcount
