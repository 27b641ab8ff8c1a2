"""Cases. Each points at the call that supplies its request and its expected answer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from sqlalchemy import Connection, Row, delete, func, select, tuple_, update

from spangate_core.answers import answer_id, is_prose
from spangate_core.calls import Call, Message, model_family
from spangate_core.cases import Case, Partition, Permissions, Provenance
from spangate_core.store import labels, tallies
from spangate_core.store.calls import Filed, from_row
from spangate_core.store.names import tidy
from spangate_core.store.schema import calls, cases
from spangate_core.store.sql import chunks, unpack, upsert
from spangate_core.store.tallies import Tally

#: As ``opened_at``: it could be read outside the seal, and so before any gate was declared.
EXPOSED = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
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
            served_by=tidy(model_family(call.model)),
            prose=is_prose(stated or call.output or {}),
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
        )


@dataclass(frozen=True, slots=True)
class Standing:
    """A case as its labels leave it."""

    entry: Entry
    #: Replaces the answer of the entry's call.
    correction: Message | None = None
    #: Whether the expected answer is a recorded one that a label vouches for.
    confirmed: bool = False
    withdrawn: bool = False


def earliest(*moments: float | None) -> float | None:
    return min((moment for moment in moments if moment is not None), default=None)


def entries(connection: Connection, ids: Iterable[str]) -> dict[str, Entry]:
    return {
        row.id: entry_of(row)
        for chunk in chunks(ids)
        for row in connection.execute(select(cases).where(cases.c.id.in_(chunk)))
    }


def existing(connection: Connection, ids: Iterable[str]) -> set[str]:
    query = select(cases.c.id)
    return {
        case
        for chunk in chunks(ids)
        for case in connection.scalars(query.where(cases.c.id.in_(chunk)))
    }


def page(
    connection: Connection, task: str | None, partition: Partition | None, after: str, limit: int
) -> list[Entry]:
    query = select(cases).where(cases.c.id > after).order_by(cases.c.id).limit(limit)
    if task is not None:
        query = query.where(cases.c.task == task)
    if partition is not None:
        query = query.where(cases.c.partition == partition)
    return [entry_of(row) for row in connection.execute(query)]


def unsealed(
    connection: Connection, task: str, partitions: Collection[Partition]
) -> list[Standing]:
    """Return the cases that may be replayed, by id, which is a hash: any start is a fair sample."""
    assert Partition.DECISION not in partitions, "only a gate reads the decision partition"
    query = select(cases).where(
        cases.c.task == task, cases.c.partition.in_(partitions), cases.c.judging
    )
    found = connection.execute(query.order_by(cases.c.id))
    return standings(connection, [entry_of(row) for row in found])


def save(connection: Connection, changed: Iterable[Entry], before: Iterable[Entry]) -> None:
    """Store entries, of which those in ``before`` were stored as given there."""
    rows, amounts = [], Counter[tuple[Tally, str, str]]()
    for entry in changed:
        row = {each.name: getattr(entry, each.name) for each in fields(entry)}
        rows.append(asdict(row.pop("permissions")) | row)
        amounts[Tally.CASES, entry.task, entry.partition] += 1
    amounts.subtract((Tally.CASES, entry.task, entry.partition) for entry in before)
    movable = [column.name for column in cases.c if not column.primary_key]
    upsert(connection, cases, rows, lambda new: {name: new[name] for name in movable})
    tallies.add(connection, {key: amount for key, amount in amounts.items() if amount})


def recount(connection: Connection, ids: Iterable[str]) -> int:
    """Mend the cases that calls have left, and return how many had none left and were removed."""
    stored = entries(connection, ids)
    count = select(calls.c.case_id, func.count().label("calls")).group_by(calls.c.case_id)
    left = {
        row.case_id: row.calls
        for chunk in chunks(stored)
        for row in connection.execute(count.where(calls.c.case_id.in_(chunk)))
    }
    kept = [replace(_mended(connection, stored[case]), occurrences=n) for case, n in left.items()]
    save(connection, kept, stored.values())
    for chunk in chunks(stored.keys() - left.keys()):
        connection.execute(delete(cases).where(cases.c.id.in_(chunk)))
    return len(stored) - len(left)


def standings(connection: Connection, found: Sequence[Entry]) -> list[Standing]:
    labelled = labels.of_cases(connection, (entry.id for entry in found))
    return [_standing(entry, labelled.get(entry.id, [])) for entry in found]


def load(connection: Connection, ids: Iterable[str]) -> dict[str, Case]:
    """Read content, sealed or not. The caller has a stored declaration, or honours the seal."""
    return content_of(connection, list(entries(connection, ids).values()))


def content_of(connection: Connection, found: Sequence[Entry]) -> dict[str, Case]:
    loaded = {}
    for chunk in chunks(standings(connection, found)):
        wanted = {(each.entry.trace_id, each.entry.span_id): each for each in chunk}
        query = select(*calls.c["trace_id", "span_id", "body", "cost"]).where(
            # SQLite uses the index only for the first condition.
            calls.c.trace_id.in_({trace for trace, _ in wanted}),
            tuple_(calls.c.trace_id, calls.c.span_id).in_(list(wanted)),
        )
        for row in connection.execute(query):
            call, standing = Call.from_json(unpack(row.body)), wanted[row.trace_id, row.span_id]
            if standing.correction or standing.confirmed:
                call = replace(call, expected=standing.correction)
            entry = standing.entry
            loaded[entry.id] = Case(entry.id, entry.provenance, call, row.cost)
    return loaded


def mark_opened(connection: Connection, ids: Iterable[str], now: float) -> None:
    """Note that a person has seen these cases, so that no later attempt draws them."""
    for chunk in chunks(ids):
        unopened = cases.c.id.in_(chunk), cases.c.opened_at.is_(None)
        connection.execute(update(cases).where(*unopened).values(opened_at=now))


def any_of(connection: Connection, task: str) -> bool:
    return connection.scalar(select(cases.c.id).where(cases.c.task == task).limit(1)) is not None


def entry_of(row: Row[*tuple[Any, ...]]) -> Entry:
    values = row._asdict()
    permissions = Permissions(*(values.pop(use.name) for use in fields(Permissions)))
    values |= {"partition": Partition(row.partition), "provenance": Provenance(row.provenance)}
    return Entry(permissions=permissions, **values)


def _standing(entry: Entry, given: list[labels.Label]) -> Standing:
    label = labels.deciding(given, entry.provenance, entry.answer)
    if label is None:
        return Standing(entry)
    trusted = replace(entry, provenance=label.provenance, answer=label.answer)
    if label.correction:
        return Standing(replace(trusted, prose=is_prose(label.correction)), label.correction)
    if not label.correct:
        return Standing(entry, withdrawn=True)
    if entry.provenance is not Provenance.OBSERVED_OUTPUT and label.judged == entry.answer:
        return Standing(trusted)
    # Of a case's calls, the one that was judged supplies the answer.
    judged = {name: getattr(label, name) for name in ("trace_id", "span_id", "served_by", "prose")}
    return Standing(replace(trusted, **judged), confirmed=True)


def _mended(connection: Connection, entry: Entry) -> Entry:
    """Point a case at a call and a conversation that it still has."""
    mine = select(calls).where(calls.c.case_id == entry.id).limit(1)
    best = from_row(connection.execute(mine.order_by(calls.c.stated.desc(), calls.c.id)).one())
    owners = calls.c.conversation != entry.conversation, calls.c.partition != entry.partition
    owner = connection.execute(mine.order_by(*owners, calls.c.id)).one()
    exposed = entry.partition is Partition.DECISION and owner.partition != Partition.DECISION
    return replace(
        Entry.of(best),
        partition=entry.partition,
        conversation=owner.conversation,
        permissions=entry.permissions,
        revision=entry.revision,
        seen_at=entry.seen_at,
        opened_at=EXPOSED if exposed else entry.opened_at,
    )
