"""Remove the calls that retention gives up, and all that hung on them. Only in ``Lane.CURATION``.

Unlike erasure, this leaves pairs whole, and remembers what the seal needs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, func, insert, select, update

from spangate_core.cases import Partition, Provenance
from spangate_core.store import bodies, cases, completions, optimizations, replays, schema, tallies
from spangate_core.store.calls import ROWS
from spangate_core.store.cases import Entry, earliest
from spangate_core.store.database import hold_gates
from spangate_core.store.schema import calls, conversations, labels, outcomes, threads
from spangate_core.store.sql import among, upsert
from spangate_core.store.tallies import Tally

Held = Row[*tuple[Any, ...]]

_OWN_LABELS = labels.c.trace_id == calls.c.trace_id, labels.c.span_id == calls.c.span_id
_IN_A_CALIBRATION = exists().where(
    schema.calibration_items.c.case_id == calls.c.case_id,
    schema.cases.c.id == calls.c.case_id,
    schema.cases.c.trace_id == calls.c.trace_id,
    schema.cases.c.span_id == calls.c.span_id,
)
#: A person's label means nothing without its call.
_REMOVABLE = select(
    *calls.c["id", "trace_id", "span_id", "task", "conversation", "case_id", "reason"],
    *calls.c["opened_at", "preamble"],
).where(
    ~exists().where(*_OWN_LABELS, labels.c.provenance == Provenance.HUMAN_GOLDEN),
    ~_IN_A_CALIBRATION,
)
#: The lot of a conversation whose calls must all stay, so that it is not looked at again.
_SPARED = -1


def time_reached(connection: Connection) -> float | None:
    """Return retention's own time; before it first ran, that of the oldest call."""
    query = select(schema.retention.c.reached)
    reached: float | None = connection.scalar(query)
    return reached or connection.scalar(select(func.min(calls.c.curated_at)))


def note_time(connection: Connection, reached: float) -> None:
    connection.execute(delete(schema.retention))
    connection.execute(insert(schema.retention), {"reached": reached})


def oldest(connection: Connection, before: float, limit: int) -> Sequence[Held]:
    query = _REMOVABLE.where(calls.c.curated_at < before).order_by(calls.c.curated_at)
    return connection.execute(query.limit(limit)).all()


def unluckiest(connection: Connection, task: str, count: int) -> list[str]:
    """Return the task's conversations with the highest lots, the highest first."""
    column = conversations.c
    query = select(column.id).where(column.task == task, column.lot != _SPARED)
    return list(connection.scalars(query.order_by(column.lot.desc()).limit(count)))


def of_conversations(
    connection: Connection, task: str, names: Sequence[str], limit: int
) -> list[Held]:
    """Return their calls in that order, and spare those of them that have none to give up."""
    # The expression keeps the database from walking the task's index.
    ours = among(connection, calls.c.conversation, names), calls.c.task + "" == task
    found = connection.execute(_REMOVABLE.where(*ours).limit(limit)).all()
    if len(found) < limit and (idle := set(names) - {row.conversation for row in found}):
        theirs = conversations.c.task == task, among(connection, conversations.c.id, idle)
        connection.execute(update(conversations).where(*theirs).values(lot=_SPARED))
        _drop_conversations(connection, task, idle)
    place = {name: index for index, name in enumerate(names)}
    return sorted(found, key=lambda row: (place[row.conversation], row.id))


def retire(connection: Connection, held: Sequence[Held], cause: str) -> None:
    if not held:
        return
    hold_gates(connection)
    ids = [row.id for row in held]
    touched = cases.entries(connection, {row.case_id for row in held if row.case_id})
    answered = _answered(connection, ids)
    _note_openings(connection, [*held, *touched.values()])
    near = among(connection, labels.c.trace_id, {row.trace_id for row in held})
    theirs = exists().where(*_OWN_LABELS, calls.c.id.in_(ids))
    connection.execute(delete(labels).where(near, theirs))
    connection.execute(delete(calls).where(calls.c.id.in_(ids)))
    bodies.drop_unused(connection, [row.preamble for row in held])
    _update_cases(connection, touched, Counter(row.case_id for row in held), answered)

    by_task: defaultdict[str, set[str]] = defaultdict(set)
    amounts = Counter[tuple[Tally, str, str]]()
    for row in held:
        by_task[row.task].add(row.conversation)
        amounts[Tally.RETIRED, row.task, cause] += 1
        amounts[Tally.CALLS, row.task, ""] -= 1
        if row.reason:
            amounts[Tally.NOT_REPLAYABLE, row.task, row.reason] -= 1
    tallies.add(connection, amounts)
    for task, names in by_task.items():
        _drop_conversations(connection, task, names)
    for kind in "trace_id", "conversation":
        _drop_outcomes(connection, kind, {getattr(row, kind) for row in held})


def has_loose_ends(connection: Connection, now: float, before: float) -> bool:
    due = _loose_ends(now, before).values()
    return any(connection.scalar(select(exists().where(each))) for each in due)


def tie_up(connection: Connection, now: float, before: float, again: int, limit: int) -> None:
    """Remove some of the threads and outcomes that have no call, and what was set aside."""
    due = _loose_ends(now, before)
    old = select(schema.set_aside.c.id).where(due["set_aside"]).limit(limit)
    connection.execute(delete(schema.set_aside).where(schema.set_aside.c.id.in_(old)))

    found = connection.scalars(select(threads.c.digest).where(due["threads"]).limit(limit)).all()
    these = among(connection, threads.c.digest, found)
    unused = ~exists().where(calls.c.conversation == threads.c.conversation)
    connection.execute(delete(threads).where(these, unused))
    connection.execute(update(threads).where(these).values(check_at=again))

    query = select(outcomes.c.kind, outcomes.c.subject).where(due["outcomes"]).limit(limit)
    ended = connection.execute(query).all()
    for kind in {row.kind for row in ended}:
        subjects = [row.subject for row in ended if row.kind == kind]
        _drop_outcomes(connection, kind, subjects)
        those = outcomes.c.kind == kind, among(connection, outcomes.c.subject, subjects)
        connection.execute(update(outcomes).where(*those).values(check_at=again))


def _loose_ends(now: float, before: float) -> dict[str, ColumnElement[bool]]:
    return {
        "set_aside": schema.set_aside.c.at < before,
        "threads": threads.c.check_at <= int(now),
        # An outcome can come long before its call.
        "outcomes": outcomes.c.check_at < int(before),
    }


def _answered(connection: Connection, ids: Sequence[int]) -> dict[str, str]:
    """Return the case of each of these calls that the cache has answers to, by what it asks."""
    cached = schema.completions.c.asked
    if not connection.scalar(select(cached).limit(1)):
        return {}
    asked = {
        completions.asked(bodies.call_of(row).request): row.case_id
        for row in connection.execute(ROWS.where(calls.c.id.in_(ids)))
    }
    return {digest: asked[digest] for digest in _present(connection, cached, asked)}


def _update_cases(
    connection: Connection, touched: dict[str, Entry], lost: Counter[str], answered: dict[str, str]
) -> None:
    column, replayed = schema.cases.c, set(answered.values())
    has_calls = exists().where(calls.c.case_id == column.id)
    query = select(column.id).where(among(connection, column.id, touched), has_calls)
    before = [touched[case] for case in connection.scalars(query).all()]
    kept = [
        replace(
            cases.mended(connection, entry),
            occurrences=entry.occurrences - lost[entry.id],
            shown=entry.shown or entry.id in replayed,
        )
        for entry in before
    ]
    cases.save(connection, kept, touched.values())
    gone = touched.keys() - {entry.id for entry in kept}
    connection.execute(delete(schema.cases).where(among(connection, column.id, gone)))

    used = _present(connection, schema.replays.c.case_id, gone) | (gone & replayed)
    replays.erase(connection, used)
    optimizations.erase_reflections(connection, used)
    rows = [
        {"case_id": entry.id, "partition": entry.partition, "opened_at": entry.opened_at}
        for entry in map(touched.__getitem__, gone)
        if entry.id in used or entry.shown or entry.opened_at is not None
    ]
    changing = "partition", "opened_at"
    upsert(connection, schema.places, rows, lambda new: {name: new[name] for name in changing})

    # An answer that no call or pair leads to any more could not be found for erasure.
    left = cases.content_of(connection, [entry for entry in kept if entry.id in replayed])
    wanted = _present(connection, schema.pairs.c.asked, answered)
    wanted |= {completions.asked(case.call.request) for case in left.values()}
    completions.remove_asked(connection, answered.keys() - wanted)


def _note_openings(connection: Connection, marked: Sequence[Held | Entry]) -> None:
    """One turn shows the others, so the mark must outlast the turn that a person saw."""
    opened: dict[tuple[str, str], float | None] = {}
    for each in marked:
        if each.opened_at is not None:
            key = each.task, each.conversation
            opened[key] = earliest(opened.get(key), each.opened_at)
    column = conversations.c
    for (task, name), moment in opened.items():
        later = column.opened_at.is_(None) | (column.opened_at > moment)
        sealed = column.task == task, column.id == name, column.partition == Partition.DECISION
        this = update(conversations).where(*sealed, later)
        connection.execute(this.values(opened_at=moment))


def _drop_conversations(connection: Connection, task: str, names: Collection[str]) -> None:
    column = conversations.c
    in_use = exists().where(calls.c.conversation == column.id, calls.c.task + "" == task)
    ours = column.task == task, among(connection, column.id, names)
    connection.execute(delete(conversations).where(*ours, column.opened_at.is_(None), ~in_use))


def _drop_outcomes(connection: Connection, kind: str, subjects: Collection[str]) -> None:
    theirs = outcomes.c.kind == kind, among(connection, outcomes.c.subject, subjects)
    in_use = exists().where(calls.c[kind] == outcomes.c.subject)
    connection.execute(delete(outcomes).where(*theirs, ~in_use))


def _present(connection: Connection, column: Any, values: Collection[str]) -> set[str]:
    query = select(column).where(among(connection, column, values)).distinct()
    return set(connection.scalars(query))
