"""Find and remove what is to be forgotten. Searches read a snapshot, and hold no lock."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, select, update

from spangate_core.records.verdicts import Contest
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.engine import tallies
from spangate_core.store.engine.database import hold_gates
from spangate_core.store.engine.sql import chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.explore import calibrations, optimizations, replays
from spangate_core.store.gates import columns, epochs, pairs, reviews, showings
from spangate_core.store.intake import spool
from spangate_core.store.spend import completions
from spangate_core.store.upkeep import retiring

AnyRow = Row[*tuple[Any, ...]]
#: The values of a row's primary key.
Key = tuple[Any, ...]

_ROWS_AT_ONCE = 16  # A queued request can be large.


def search(
    connection: Connection, table: Table, wanted: Callable[[AnyRow], bool], after: int | None = None
) -> list[Key]:
    """Return the keys of the wanted rows, among all or those with an id above ``after``."""
    query = calls.ROWS if table is schema.calls else select(table)
    query = query if after is None else query.where(table.c.id > after)
    with connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
        return [_key(table, row) for row in rows if wanted(row)]


def remove(connection: Connection, table: Table, keys: Sequence[Key]) -> int:
    return sum(connection.execute(delete(table).where(*_is(table, key))).rowcount for key in keys)


def rewrite_queued(
    connection: Connection, table: Table, key: Key, clean: Callable[[str, bytes], bytes | None]
) -> None:
    """Replace a request of the spool or the outbox by what ``clean`` leaves of it."""
    row = connection.execute(select(table).where(*_is(table, key))).first()
    if row is None:
        return
    rest = clean(row.signal, row.request)
    if table is schema.spool:
        # Under a new id, so that a pipeline which has read the old content cannot claim it.
        if spool.claim(connection, [row.id]) and rest:
            spool.push(connection, [(row.signal, rest)], 2**62, row.received_at)
        return
    if rest:
        connection.execute(
            update(table).where(*_is(table, key)).values(request=rest, size=len(rest))
        )
    else:
        remove(connection, table, [key])
    tallies.add(
        connection, {(Tally.OUTBOX_BYTES, row.destination, ""): len(rest or b"") - row.size}
    )


def erase_calls(
    connection: Connection, erased: Sequence[Filed], threads: Collection[str], now: float
) -> Counter[str]:
    """Remove calls with all that was made from them. Spend and the counters of traffic stay."""
    hold_gates(connection)
    counts = Counter(calls=len(erased))
    spans = {(each.call.trace_id, each.call.span_id) for each in erased}
    left = {each.case for each in erased if each.case}
    retiring.note_openings(connection, list(cases.entries(connection, left).values()))
    for each in erased:
        calls.remove(connection, each.call)
        theirs = (
            schema.labels.c.trace_id == each.call.trace_id,
            schema.labels.c.span_id == each.call.span_id,
        )
        counts["labels"] += connection.execute(delete(schema.labels).where(*theirs)).rowcount
    tallies.add(connection, {key: -count for key, count in calls.held(erased).items()})
    counts["cases"] = cases.recount(connection, left)
    calibrations.erase_items(connection, left)
    replays.erase(connection, left)
    optimizations.erase_reflections(connection, left)
    counts["cached_answers"] = completions.remove_answers(
        connection, (each.call.request for each in erased)
    )

    traces = {trace for trace, _ in spans}
    named = {each.conversation for each in erased}
    gone = named - set(_values(connection, schema.calls.c.conversation, named))
    ids = set(map(id_of, named))
    ids -= {id for _, id in calls.count_by_id(connection, ids)}
    for column, values in (
        (schema.conversations.c.id, gone),
        (schema.threads.c.conversation, ids | {name for name in gone if name != id_of(name)}),
        (schema.threads.c.digest, threads),
        (schema.outcomes.c.subject, ids | traces),
    ):
        for chunk in chunks(values):
            connection.execute(delete(column.table).where(column.in_(chunk)))

    drawn = schema.pairs.c
    near = drawn.trace_id.in_(traces) | drawn.case_id.in_(left) | drawn.conversation.in_(gone)
    for row in connection.execute(select(schema.pairs).where(near)).all():
        if (row.trace_id, row.span_id) in spans or row.case_id in left or row.conversation in gone:
            counts["pairs"] += row.body is not None
            _blank(connection, row, now, unname=row.conversation in gone)
    return counts


def erase_pairs(connection: Connection, keys: Sequence[Key], now: float) -> int:
    for key in keys:
        row = connection.execute(select(schema.pairs).where(*_is(schema.pairs, key))).one()
        left = _values(connection, schema.calls.c.conversation, [row.conversation])
        _blank(connection, row, now, unname=not left)
    return len(keys)


def erase_answers(connection: Connection, answers: Sequence[Key]) -> int:
    """Remove cached answers, and the review of those that are a blind pair. Verdicts stand."""
    for item in _values(
        connection, schema.pairs.c.item, [fingerprint for (fingerprint,) in answers]
    ):
        reviews.remove(connection, item)
        showings.remove(connection, item)
        for epoch in reviews.epochs_with(connection, item):
            pairs.amend(connection, epoch, item, _unnamed(connection, epoch))
    return remove(connection, schema.completions, answers)


def erase_reviewers(connection: Connection, keys: Sequence[Key]) -> int:
    """A review stays without its author, since a verdict may rest on it."""
    for key in keys:
        connection.execute(
            update(schema.reviews).where(*_is(schema.reviews, key)).values(author="")
        )
    return len(keys)


def erase_actors(connection: Connection, keys: Sequence[Key]) -> int:
    """What was opened, and when, stays."""
    theirs = schema.audit.c.id.in_([entry for (entry,) in keys])
    return connection.execute(update(schema.audit).where(theirs).values(actor="(erased)")).rowcount


def _blank(connection: Connection, pair: AnyRow, now: float, *, unname: bool) -> None:
    """Leave a pair its place and its scores, so that no verdict changes."""
    scores = columns.scores_in(pair) if pair.scores else pairs.unknown("erased")
    scores = replace(
        scores,
        candidate=replace(scores.candidate, fingerprint=None, fields=[]),
        reference=replace(scores.reference, fingerprint=None, fields=[]),
        contest=scores.contest and _unnamed(connection, pair.epoch)(scores.contest),
    )
    if pair.item:
        reviews.remove(connection, pair.item)
        showings.remove(connection, pair.item)
        epochs.note_amendment(connection, pair.epoch)
    # A case or conversation that still has calls keeps its name, or it could be drawn again.
    values = dict.fromkeys(("trace_id", "span_id", "body", "call", "asked")) | {
        "case_id": pair.case_id if cases.existing(connection, [pair.case_id]) else "",
        **columns.of_scores(scores),
        "graded_at": pair.graded_at or now,
        "conversation": f"(erased {pair.phase} {pair.position})" if unname else pair.conversation,
    }
    completions.remove_asked(connection, filter(None, [pair.asked]))
    this = _is(schema.pairs, _key(schema.pairs, pair))
    connection.execute(update(schema.pairs).where(*this).values(values))


def _unnamed(connection: Connection, epoch: int) -> Callable[[Contest], Contest]:
    """A review that was still owed at a verdict stays owed, or the verdict would not verify."""
    item = None if epochs.get(connection, epoch).closed_at is None else ""
    return lambda contest: replace(contest, item=contest.item and item)


def _values(connection: Connection, column: Any, among: Collection[str]) -> list[str]:
    query = select(column).distinct()
    return [
        v for chunk in chunks(among) for v in connection.scalars(query.where(column.in_(chunk)))
    ]


def _key(table: Table, row: AnyRow) -> Key:
    return tuple(getattr(row, column.name) for column in table.primary_key)


def _is(table: Table, key: Key) -> list[ColumnElement[bool]]:
    return [column == value for column, value in zip(table.primary_key, key, strict=True)]
