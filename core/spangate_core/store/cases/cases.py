"""Cases. Each points at the call that supplies its request and its expected answer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Row, delete, func, select, update

from spangate_core.records.answers import answer_id, continued, is_prose
from spangate_core.records.calls import Message
from spangate_core.records.cases import Case, Partition, Permissions, Provenance, family_that_served
from spangate_core.store.cases import bodies, labels
from spangate_core.store.cases.calls import ROWS, Filed, from_row
from spangate_core.store.cases.uses import Scope
from spangate_core.store.engine import tallies
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.sql import Insert, among, chunks
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.schema import calls, cases, conversations, places

#: As ``opened_at``: it could be read outside the seal, and so before any gate was declared.
EXPOSED = 0.0


# Not frozen, for the same reason as a call.
@dataclass(slots=True, kw_only=True)
class Entry:
    """All that is known of a case without reading its content."""

    id: str
    task: str
    partition: Partition
    conversation: str
    trace_id: str
    span_id: str
    provenance: Provenance
    #: The family of the model that gave the recorded answer.
    served_by: str
    #: Whether the expected answer is free text, which no other model would repeat.
    prose: bool
    #: The first tool that the recorded answer calls; empty for text.
    tool: str
    #: A digest of the expected answer.
    answer: str
    permissions: Permissions
    occurrences: int
    #: That of its newest call.
    revision: str
    seen_at: float
    opened_at: float | None = None
    #: Whether it was shown or exported while unsealed.
    shown: bool = False

    @classmethod
    def of(cls, filed: Filed) -> Self:
        """The case that a replayable call would be on its own."""
        call, stated = filed.call, filed.call.expected
        assert filed.case is not None
        called = (call.output or {}).get("tool_calls")
        return cls(
            id=filed.case,
            task=filed.task,
            partition=filed.partition,
            conversation=filed.conversation,
            trace_id=call.trace_id,
            span_id=call.span_id,
            provenance=Provenance.DETERMINISTIC_OUTCOME if stated else Provenance.OBSERVED_OUTPUT,
            served_by=tidy(family_that_served(call)),
            prose=is_prose(continued(call.request, stated or call.output or {})),
            tool=tidy(called[0]["function"]["name"]) if called else "",
            answer=answer_id(stated or call.output or {}),
            permissions=Permissions.of(call),
            occurrences=1,
            revision=tidy(call.revision),
            seen_at=filed.curated_at,
        )

    def joined_by(self, later: Self) -> Self:
        """A case keeps its first place, its strongest answer and its strictest permissions."""
        return replace(
            later if later.provenance.outranks(self.provenance) else self,
            partition=self.partition,
            conversation=self.conversation,
            permissions=self.permissions & later.permissions,
            occurrences=self.occurrences + later.occurrences,
            revision=later.revision if later.seen_at >= self.seen_at else self.revision,
            seen_at=max(self.seen_at, later.seen_at),
            opened_at=earliest(self.opened_at, later.opened_at),
            shown=self.shown or later.shown,
        )


@dataclass(frozen=True, slots=True)
class LabelledCase:
    """A case as its labels leave it."""

    entry: Entry
    #: Replaces the answer of the entry's call.
    correction: Message | None = None
    #: Whether the expected answer is a recorded one that a label vouches for.
    confirmed: bool = False
    withdrawn: bool = False


_PLAIN = [field.name for field in fields(Entry) if field.name != "permissions"]
_USES = [field.name for field in fields(Permissions)]
_COLUMNS = _PLAIN + _USES
_values = attrgetter(*_PLAIN, *(f"permissions.{use}" for use in _USES))
_CONTENT = select(*calls.c["trace_id", "span_id", "body", "cost"], bodies.PREAMBLE)
_SAVE = Insert(cases, lambda new: {name: new[name] for name in _COLUMNS if name != "id"})


def earliest(*moments: float | None) -> float | None:
    return min((moment for moment in moments if moment is not None), default=None)


def entries(connection: Connection, ids: Iterable[str]) -> dict[str, Entry]:
    query = select(cases).where(among(connection, cases.c.id, ids))
    return {row.id: entry_of(row) for row in connection.execute(query)}


def former_places(connection: Connection, ids: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the fields that a case gets back if retention has removed it after it was used."""
    query = select(places).where(among(connection, places.c.case_id, ids))
    return {
        case: {"partition": Partition(partition), "opened_at": opened_at, "shown": True}
        for case, partition, opened_at in connection.execute(query)
    }


def existing(connection: Connection, ids: Iterable[str]) -> set[str]:
    return set(connection.scalars(select(cases.c.id).where(among(connection, cases.c.id, ids))))


def page(
    connection: Connection,
    task: Scope | str | None,
    partition: Partition | None,
    after: str,
    limit: int,
) -> list[Entry]:
    query = select(cases).where(cases.c.id > after).order_by(cases.c.id).limit(limit)
    if task is not None:
        query = query.where(Scope.of(task).of_cases)
    if partition is not None:
        query = query.where(cases.c.partition == partition)
    return [entry_of(row) for row in connection.execute(query)]


def unsealed(
    connection: Connection, task: Scope | str, partitions: Collection[Partition]
) -> list[LabelledCase]:
    """Return the cases that may be replayed, by id, which is a hash: any start is a fair sample."""
    assert Partition.DECISION not in partitions, "only a gate reads the decision partition"
    query = select(cases).where(
        Scope.of(task).of_cases, cases.c.partition.in_(partitions), cases.c.judging
    )
    found = connection.execute(query.order_by(cases.c.id))
    return standings(connection, [entry_of(row) for row in found])


def save(connection: Connection, changed: Iterable[Entry], before: Iterable[Entry]) -> None:
    """Store entries, of which those in ``before`` were stored as given there."""
    tallies.add(connection, save_uncounted(connection, changed, before))


def save_uncounted(
    connection: Connection, changed: Iterable[Entry], before: Iterable[Entry]
) -> dict[tuple[Tally, str, str], int]:
    """As ``save``, but return what the caller must add to the tallies."""
    rows, amounts = [], Counter[tuple[Tally, str, str]]()
    for entry in changed:
        rows.append(dict(zip(_COLUMNS, _values(entry), strict=True)))
        amounts[Tally.CASES, entry.task, entry.partition] += 1
    amounts.subtract((Tally.CASES, entry.task, entry.partition) for entry in before)
    _SAVE(connection, rows)
    return {key: amount for key, amount in amounts.items() if amount}


def recount(connection: Connection, ids: Iterable[str]) -> int:
    """Mend the cases that calls have left, and return how many had none left and were removed."""
    stored = entries(connection, ids)
    count = select(calls.c.case_id, func.count().label("calls")).group_by(calls.c.case_id)
    left = {
        row.case_id: row.calls
        for chunk in chunks(stored)
        for row in connection.execute(count.where(calls.c.case_id.in_(chunk)))
    }
    kept = [replace(mended(connection, stored[case]), occurrences=n) for case, n in left.items()]
    save(connection, kept, stored.values())
    for chunk in chunks(stored.keys() - left.keys()):
        connection.execute(delete(cases).where(cases.c.id.in_(chunk)))
    return len(stored) - len(left)


def standings(connection: Connection, found: Sequence[Entry]) -> list[LabelledCase]:
    labelled = labels.of_cases(connection, (entry.id for entry in found))
    return [standing_of(entry, labelled.get(entry.id, [])) for entry in found]


def load(connection: Connection, ids: Iterable[str]) -> dict[str, Case]:
    """Read content, sealed or not. The caller has a stored declaration, or honours the seal."""
    return content_of(connection, list(entries(connection, ids).values()))


def content_of(connection: Connection, found: Sequence[Entry]) -> dict[str, Case]:
    return labelled_content(connection, standings(connection, found))


def labelled_content(connection: Connection, found: Sequence[LabelledCase]) -> dict[str, Case]:
    loaded = {}
    wanted = {(each.entry.trace_id, each.entry.span_id): each for each in found}
    query = _CONTENT.where(
        among(connection, calls.c.trace_id, {trace for trace, _ in wanted}),
        # The expression keeps SQLite from looking up each span in each trace.
        among(connection, calls.c.span_id + "", {span for _, span in wanted}),
    )
    for row in connection.execute(query):
        if standing := wanted.get((row.trace_id, row.span_id)):
            call, entry = bodies.call_of(row), standing.entry
            if standing.correction or standing.confirmed:
                call = replace(call, expected=standing.correction)
            loaded[entry.id] = Case(entry.id, entry.provenance, call, row.cost)
    return loaded


def mark_opened(connection: Connection, ids: Iterable[str], now: float) -> None:
    """Note that a person has seen these cases, so that no later attempt draws them."""
    unopened = among(connection, cases.c.id, ids), cases.c.opened_at.is_(None)
    connection.execute(update(cases).where(*unopened).values(opened_at=now))


def not_shown(connection: Connection, ids: Iterable[str]) -> Sequence[str]:
    query = select(cases.c.id).where(among(connection, cases.c.id, ids), ~cases.c.shown)
    return connection.scalars(query).all()


def mark_shown(connection: Connection, ids: Iterable[str]) -> None:
    connection.execute(update(cases).where(among(connection, cases.c.id, ids)).values(shown=True))


def any_of(connection: Connection, task: str) -> bool:
    return connection.scalar(select(cases.c.id).where(cases.c.task == task).limit(1)) is not None


def entry_of(row: Row[*tuple[Any, ...]]) -> Entry:
    values = row._asdict()
    permissions = Permissions(*(values.pop(use) for use in _USES))
    values |= {"partition": Partition(row.partition), "provenance": Provenance(row.provenance)}
    return Entry(permissions=permissions, **values)


def standing_of(entry: Entry, given: list[labels.Label]) -> LabelledCase:
    label = labels.deciding(given, entry.provenance, entry.answer)
    if label is None:
        return LabelledCase(entry)
    trusted = replace(entry, provenance=label.provenance, answer=label.answer)
    if label.correction:
        return LabelledCase(replace(trusted, prose=is_prose(label.correction)), label.correction)
    if not label.correct:
        return LabelledCase(entry, withdrawn=True)
    if entry.provenance is not Provenance.OBSERVED_OUTPUT and label.judged == entry.answer:
        return LabelledCase(trusted)
    # Of a case's calls, the one that was judged supplies the answer.
    judged = {name: getattr(label, name) for name in ("trace_id", "span_id", "served_by", "prose")}
    return LabelledCase(replace(trusted, **judged), confirmed=True)


def mended(connection: Connection, entry: Entry) -> Entry:
    """Point a case at a call and a conversation that it still has.

    Where it needs others it takes the newest, which retention removes last.
    """

    def call_where(*conditions: ColumnElement[bool]) -> Filed | None:
        # The expression leaves the choice of index to the conditions, where they narrow it more.
        query = ROWS.where(calls.c.case_id + "" == entry.id, *conditions).limit(1)
        row = connection.execute(query).first()
        return from_row(row) if row else None

    def newest(*conditions: ColumnElement[bool]) -> Filed | None:
        query = ROWS.where(calls.c.case_id == entry.id, *conditions).order_by(calls.c.id.desc())
        row = connection.execute(query.limit(1)).first()
        return from_row(row) if row else None

    best = (
        call_where(calls.c.trace_id == entry.trace_id, calls.c.span_id == entry.span_id)
        or (entry.provenance is not Provenance.OBSERVED_OUTPUT and newest(calls.c.stated))
        or newest()
    )
    owner = (
        call_where(calls.c.conversation == entry.conversation)
        or newest(calls.c.partition == entry.partition)
        or best
    )
    assert best is not None, "a case without calls is removed"
    assert owner is not None
    # An unsealed conversation is never drawn as it is, and a mark would outlast retention. But
    # sorting can put a readable call into a conversation that its new task has sealed.
    place = conversations.c.task == entry.task, conversations.c.id == owner.conversation
    exposed = (
        entry.partition is Partition.DECISION
        and owner.partition is not Partition.DECISION
        and connection.scalar(select(conversations.c.partition).where(*place)) == Partition.DECISION
    )
    return replace(
        Entry.of(best),
        partition=entry.partition,
        conversation=owner.conversation,
        permissions=entry.permissions,
        revision=entry.revision,
        seen_at=entry.seen_at,
        opened_at=EXPOSED if exposed else entry.opened_at,
        shown=entry.shown,
    )
