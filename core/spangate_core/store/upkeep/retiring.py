"""Remove the calls that retention gives up, and all that hung on them. Only in ``Lane.CURATION``.

Unlike erasure, this leaves pairs whole, and remembers what the seal needs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, exists, func, insert, select, update

from spangate_core.records.calls import Reason
from spangate_core.records.cases import Partition, Provenance
from spangate_core.store import schema
from spangate_core.store.cases import bodies, cases, media
from spangate_core.store.cases.calls import ROWS, count_by_conversation, has_id
from spangate_core.store.cases.cases import Entry, earliest
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.engine import tallies
from spangate_core.store.engine.database import hold_gates
from spangate_core.store.engine.sql import among, upsert
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.explore import optimizations, replays
from spangate_core.store.gates import columns, pairs
from spangate_core.store.intake import feedback, sampled
from spangate_core.store.schema import calls, conversations, labels, outcomes
from spangate_core.store.spend import completions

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
# Bounds a step even where one id names all of the traffic.
_MOST_AT_ONCE = 8000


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
    query = select(column.id).where(column.task == task, column.lot != schema.SPARED)
    return list(connection.scalars(query.order_by(column.lot.desc()).limit(count)))


def spared_cases(connection: Connection, task: str) -> int:
    column = conversations.c
    spared = select(column.id).where(column.task == task, column.lot == schema.SPARED)
    theirs = calls.c.conversation.in_(spared), calls.c.task + "" == task
    query = select(func.count(calls.c.case_id.distinct())).where(*theirs)
    return connection.execute(query).scalar_one()


def of_conversations(
    connection: Connection, task: str, names: Sequence[str], enough: int
) -> list[Held]:
    """Return the calls of the first few, whole, and spare those that have none to give up.

    They are the fewest that may have ``enough`` calls, so none is passed over for its length.
    """
    sizes, first = count_by_conversation(connection, names), list[str]()
    for name in names:
        if enough <= 0:
            break
        first.append(name)
        enough -= sizes[name]
    # The expression keeps the database from walking the task's index.
    ours = among(connection, calls.c.conversation, first), calls.c.task + "" == task
    found = list(connection.execute(_REMOVABLE.where(*ours).limit(_MOST_AT_ONCE)))
    if len(found) < _MOST_AT_ONCE and (idle := set(first) - {row.conversation for row in found}):
        theirs = conversations.c.task == task, among(connection, conversations.c.id, idle)
        connection.execute(update(conversations).where(*theirs).values(lot=schema.SPARED))
        drop_conversations(connection, task, idle)
    return found


def retire(connection: Connection, held: Sequence[Held], cause: str) -> None:
    if not held:
        return
    hold_gates(connection)
    ids = [row.id for row in held]
    touched = cases.entries(connection, {row.case_id for row in held if row.case_id})
    answered = _answered(connection, ids)
    note_openings(connection, [*held, *touched.values()])
    near = among(connection, labels.c.trace_id, {row.trace_id for row in held})
    theirs = exists().where(*_OWN_LABELS, calls.c.id.in_(ids))
    connection.execute(delete(labels).where(near, theirs))
    connection.execute(delete(calls).where(calls.c.id.in_(ids)))
    bodies.drop_unused(connection, [row.preamble for row in held])
    media.look_again(connection, {row.trace_id for row in held})
    _update_cases(connection, touched, Counter(row.case_id for row in held), answered)

    by_task: defaultdict[str, set[str]] = defaultdict(set)
    amounts = Counter[tuple[Tally, str, str]]()
    for row, again in zip(held, sampled.are_known(connection, held), strict=True):
        by_task[row.task].add(row.conversation)
        amounts[Tally.RETIRED, row.task, cause] += not again
        amounts[Tally.CALLS, row.task, ""] -= 1
        if row.reason:
            amounts[Tally.NOT_REPLAYABLE, row.task, row.reason] -= 1
        if row.reason == Reason.NO_CONTENT and not again:
            amounts[Tally.RETIRED_WITHOUT_CONTENT, row.task, ""] += 1
    tallies.add(connection, amounts)
    for task, names in by_task.items():
        drop_conversations(connection, task, names)
    _drop_outcomes(connection, "trace_id", {row.trace_id for row in held})
    _drop_outcomes(connection, "conversation", {id_of(row.conversation) for row in held})


def has_loose_ends(connection: Connection, before: float) -> bool:
    due = _loose_ends(before).values()
    return any(connection.execute(each.limit(1)).first() for each in due)


def tie_up(connection: Connection, before: float, again: int, limit: int) -> None:
    """Remove some of what has outlasted its call or found none, and of what was set aside."""
    due = _loose_ends(before)
    old = due["set_aside"].limit(limit)
    connection.execute(delete(schema.set_aside).where(schema.set_aside.c.id.in_(old)))

    # The ids of what was attached go too, so that a call that is sent again can have it again.
    parked = connection.execute(due["feedback"].limit(limit)).all()
    feedback.remove(connection, [key for key, _ in parked])
    if unmatched := sum(waits for _, waits in parked):
        tallies.add(connection, {(Tally.FEEDBACK, "unmatched", ""): unmatched})

    ended = connection.execute(due["outcomes"].limit(limit)).all()
    for kind in {row.kind for row in ended}:
        subjects = [row.subject for row in ended if row.kind == kind]
        _drop_outcomes(connection, kind, subjects)
        those = outcomes.c.kind == kind, among(connection, outcomes.c.subject, subjects)
        connection.execute(update(outcomes).where(*those).values(check_at=again))


def _loose_ends(before: float) -> dict[str, Select[*tuple[Any, ...]]]:
    """The order makes PostgreSQL use the index, even where its statistics promise many rows."""
    outcome = outcomes.c
    return {
        "set_aside": select(schema.set_aside.c.id).where(schema.set_aside.c.at < before),
        "feedback": feedback.parked_since(before),
        # An outcome can come long before its call.
        "outcomes": select(outcome.kind, outcome.subject)
        .where(outcome.check_at < int(before))
        .order_by(outcome.check_at),
    }


def _answered(connection: Connection, ids: Sequence[int]) -> dict[str, set[str]]:
    """Return the cases of these calls that were replayed or drawn, by what they ask."""
    columns = schema.completions.c.asked, schema.pairs.c.asked
    if not any(connection.scalar(select(exists().select_from(each.table))) for each in columns):
        return {}
    asked: defaultdict[str, set[str]] = defaultdict(set)
    for row in connection.execute(ROWS.where(calls.c.id.in_(ids))):
        # A failed call was never a case, and the answers to what it asks are those of its retry.
        if row.reason != Reason.CALL_FAILED:
            key = completions.asked(bodies.call_of(row).request)
            asked[key].update(filter(None, [row.case_id]))
    return {key: asked[key] for each in columns for key in _present(connection, each, asked)}


def _update_cases(
    connection: Connection,
    touched: dict[str, Entry],
    lost: Counter[str],
    answered: dict[str, set[str]],
) -> None:
    column, replayed = schema.cases.c, {case for each in answered.values() for case in each}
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

    # Nothing else would remember that their pending pairs may not be replayed.
    barred = {case for case in gone if not touched[case].permissions.judging}
    if asked := [key for key, each in answered.items() if each & barred]:
        pair = schema.pairs.c
        theirs = among(connection, pair.asked, asked), among(connection, pair.case_id, barred)
        pending = update(schema.pairs).where(*theirs, pair.graded_at.is_(None))
        scores = columns.of_scores(pairs.unknown("not_permitted"))
        connection.execute(pending.values(**scores, graded_at=pair.drawn_at))

    # An answer that no call or pair leads to any more could not be found for erasure.
    left = cases.content_of(connection, [entry for entry in kept if entry.id in replayed])
    wanted = _present(connection, schema.pairs.c.asked, answered)
    wanted |= {completions.asked(case.call.request) for case in left.values()}
    completions.remove_asked(connection, answered.keys() - wanted)


def note_openings(connection: Connection, marked: Sequence[Held | Entry]) -> None:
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


def drop_conversations(connection: Connection, task: str, names: Collection[str]) -> None:
    """Remove those that have no call in the task any more, unless a person has opened them."""
    column = conversations.c
    in_use = exists().where(calls.c.conversation == column.id, calls.c.task + "" == task)
    ours = column.task == task, among(connection, column.id, names)
    connection.execute(delete(conversations).where(*ours, column.opened_at.is_(None), ~in_use))


def _drop_outcomes(connection: Connection, kind: str, subjects: Collection[str]) -> None:
    theirs = outcomes.c.kind == kind, among(connection, outcomes.c.subject, subjects)
    subject = outcomes.c.subject
    in_use = exists().where(calls.c.trace_id == subject if kind == "trace_id" else has_id(subject))
    connection.execute(delete(outcomes).where(*theirs, ~in_use))


def _present(connection: Connection, column: Any, values: Collection[str]) -> set[str]:
    query = select(column).where(among(connection, column, values)).distinct()
    return set(connection.scalars(query))
