"""File a batch of calls: rows, cases and tallies, all in the caller's transaction.

What follows from a call alone can be worked out ahead, while another collector is filing.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

from spangate_collector.curate import claims, sampling, splitting
from spangate_collector.curate.identity import Links, links_of, partition_of
from spangate_collector.curate.keeping_media import with_kept_media
from spangate_collector.curate.naming import (
    CONVERSATION_IDS,
    admit_tasks,
    first_name,
    task_of,
)
from spangate_collector.curate.own_replays import own_replays
from spangate_collector.curate.resends import unseen
from spangate_collector.curate.retention import SAMPLING
from spangate_collector.curate.sorting import as_case, rules_of
from spangate_collector.curate.uses.matching import UseMatcher, matchers_of
from spangate_core.config import Config
from spangate_core.prices import Prices
from spangate_core.records.calls import Call, Reason
from spangate_core.records.cases import Partition
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls, cases, conversations, labels
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import Scoped
from spangate_core.store.engine import tallies, turns
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.intake import feedback, sampled, sorting

#: Set on a call that another store had sealed.
_SEALED = "spangate.sealed"

Amounts = Counter[tuple[Tally, str, str]]
#: The parent of each span, by trace.
Parents = Mapping[str, Mapping[str, str | None]]


class _New(NamedTuple):
    call: Call
    task: str
    #: The stored call without content that this one completes.
    completes: Filed | None = None


class WorkedOut(NamedTuple):
    """What follows from a call, its task and that task's templates."""

    arrived: Call
    task: str
    matcher: UseMatcher
    #: As its task completes it.
    call: Call
    case: str | None
    cost: int | None
    use: str
    links: Links


@dataclass(slots=True)
class Filings:
    """What ``Curator.file`` did. The caller must ``count`` it, in the same transaction."""

    new: int = 0
    #: The traces whose calls must wait, since other collectors are filing too.
    put_off: set[str] = field(default_factory=set)
    amounts: Amounts = field(default_factory=Counter)
    postings: list[billing.Posting] = field(default_factory=list)

    def count(self, connection: Connection) -> int:
        """Add to the bill and the tallies, and return how many calls were new."""
        billing.post(connection, self.postings)
        tallies.add(connection, self.amounts)
        return self.new


class Curator:
    def __init__(self, config: Config, salt: str, *, samples: bool = False) -> None:
        """With ``samples``, a call that retention would remove at once is only counted."""
        self._config = config
        self._prices = Prices(config)
        self._salt = salt
        self._rules = rules_of(config)
        self._samples = samples

    def work_out(self, connection: Connection, arrived: Sequence[Call]) -> list[WorkedOut]:
        """Do ahead what ``file`` would do for each call. It writes nothing, and needs no lock."""
        new = [_New(call, task_of(call, self._config)) for call in arrived]
        return self._worked_out(connection, new, ())

    def file(
        self,
        connection: Connection,
        arrived: list[Call],
        parents: Parents,
        now: float,
        ahead: Sequence[WorkedOut] = (),
        behind: Collection[str] = (),
    ) -> Filings:
        """Store the calls that are not stored yet. ``behind`` is as for ``claims.put_off``."""
        done, arrived = Filings(), sorted(arrived, key=lambda call: call.started_at)
        if not (new := self._unseen(connection, arrived) if arrived else []):
            return done
        worked = self._worked_out(connection, new, ahead)
        if turns.is_beside_others(connection):
            done.put_off = claims.put_off(connection, list(map(_claim, worked)), behind)
            free = [each.call.trace_id not in done.put_off for each in new]
            new, worked = list(compress(new, free)), list(compress(worked, free))
        filed = self._place(connection, new, worked, parents, now)
        completed = [each.completes for each in new if each.completes]
        for earlier in completed:
            calls.remove(connection, earlier.call)
        unlucky = set[Scoped]()
        # A late prompt may match another task; and a replica may not have the newest rules yet.
        if completed or not sorting.holds(connection, self._rules):
            sorting.reopen(connection)
        elif self._samples:
            limit = self._config.curation.max_cases_per_task
            unlucky = sampling.unlucky(connection, filed, limit, self._salt)
        stays = [(each.task, each.conversation) not in unlucky for each in filed]
        kept = self._join_conversations(connection, list(compress(filed, stays)), now)
        calls.add(connection, kept)
        amounts = done.amounts
        amounts.update(_add_cases(connection, kept))
        for late in (each.call for each in new if each.completes):
            labels.follow_content(connection, late)
        feedback.wake(connection, kept)
        first_seen = [f for f, each in zip(filed, new, strict=True) if not each.completes]
        amounts.update(calls.held(kept))
        amounts.subtract(calls.held(completed))
        counted = sampled.are_known(connection, [each.call for each in first_seen])
        uncounted = [each for each, known in zip(first_seen, counted, strict=True) if not known]
        done.postings = billing.postings_of(connection, uncounted, self._config)
        amounts.update(_traffic(uncounted, done.postings))
        if completed:
            whole = [f for f, each in zip(filed, new, strict=True) if each.completes]
            amounts.update(self._count_late(connection, completed, whole))
        if unlucky:
            until = conversations.next_check(now + 1, self._config.curation.retention)
            gone = [each.call for each, stay in zip(filed, stays, strict=True) if not stay]
            sampled.note(connection, gone, until)
            amounts.update(_removed(f for f in uncounted if (f.task, f.conversation) in unlucky))
        done.new = len(first_seen)
        return done

    def _worked_out(
        self, connection: Connection, new: Sequence[_New], ahead: Sequence[WorkedOut]
    ) -> list[WorkedOut]:
        matchers = matchers_of(connection, {each.task for each in new})
        known, found = {(id(each.arrived), each.task): each for each in ahead}, []
        for arrived, task, _ in new:
            done, matcher = known.get((id(arrived), task)), matchers[task]
            if done is None or not done.matcher.is_like(matcher):
                call, case = as_case(arrived, task, self._config)
                cost, use = self._prices.cost_of(call), str(matcher.use_of(arrived))
                links = links_of(task, arrived)
                done = WorkedOut(arrived, task, matcher, call, case, cost, use, links)
            found.append(done)
        return found

    def _unseen(self, connection: Connection, arrived: list[Call]) -> list[_New]:
        """Drop what was resent and our own replays, and name the task of the rest."""
        new = [
            _New(call, earlier.task if earlier else task_of(call, self._config), earlier)
            for call, earlier in unseen(connection, arrived, self._config)
        ]
        if ours := own_replays(connection, [each[:2] for each in new], self._config):
            new = [each for place, each in enumerate(new) if place not in ours]
        tasks = admit_tasks(connection, [each.task for each in new], self._config)
        marked = with_kept_media(connection, [each.call for each in new], tasks, self._config)
        return list(map(_New, marked, tasks, (each.completes for each in new)))

    def _place(
        self,
        connection: Connection,
        new: list[_New],
        worked: list[WorkedOut],
        parents: Parents,
        now: float,
    ) -> list[Filed]:
        """Give each call its conversation, and the partition that this has if it is a new one."""
        config = self._config
        links = [each.links for each in worked]
        named = _conversations(connection, new, links, now, config.curation.retention)
        scoped = list(zip((each.task for each in new), named, strict=True))
        proposed = {
            (task, conversation): partition_of(
                conversation,
                self._salt,
                config.exact_task(task).partitions or config.curation.partitions,
            )
            for task, conversation in dict.fromkeys(scoped)
        }
        for each, key in zip(new, scoped, strict=True):
            if _was_sealed(each.call):
                proposed[key] = Partition.DECISION
        return [
            Filed(
                done.call,
                *key,
                proposed[key],
                case=done.case,
                cost=done.cost,
                ancestors=earlier.ancestors
                if earlier
                else _ancestors(call, parents[call.trace_id]),
                curated_at=now,
                use=done.use,
            )
            for (call, _, earlier), done, key in zip(new, worked, scoped, strict=True)
        ]

    def _join_conversations(
        self, connection: Connection, filed: list[Filed], now: float
    ) -> list[Filed]:
        """A conversation that is stored keeps its partition, and gives it to its new calls."""
        proposed = {(each.task, each.conversation): each.partition for each in filed}
        idle_at = now + self._config.curation.conversation_idle
        partitions = conversations.touch(connection, proposed, idle_at)
        return [
            each
            if (stored := partitions[each.task, each.conversation]) is each.partition
            or _was_sealed(each.call)
            else replace(each, partition=stored)
            for each in filed
        ]

    def _count_late(self, connection: Connection, old: list[Filed], new: list[Filed]) -> Amounts:
        """Late content changes a call's use and reason, and may bring its token counts."""
        billing.move(connection, old, new, self._config)
        postings = billing.postings_of(connection, new, self._config)
        amounts: Amounts = Counter()
        for earlier, (_, kind, sums) in zip(old, postings, strict=True):
            if more := max(sums.cost - (earlier.cost or 0), 0):
                amounts[Tally.TRAFFIC_COST, kind.task, kind.model] += more
        return amounts


def _claim(each: WorkedOut) -> claims.Claim:
    id = first_name(each.call, CONVERSATION_IDS)
    return claims.Claim(each.call.trace_id, id, each.case, each.links)


def _traffic(filed: list[Filed], postings: list[billing.Posting]) -> Amounts:
    """Return what to add to the counters, which sorting never lowers."""
    amounts: Amounts = Counter((Tally.CURATED, each.task, "") for each in filed)
    for each, (_, kind, _) in zip(filed, postings, strict=True):
        if each.cost is not None:
            amounts[Tally.TRAFFIC_COST, each.task, kind.model] += each.cost
        elif not each.call.error:
            amounts[Tally.UNPRICED_CALLS, each.task, kind.model] += 1
    return amounts


def _removed(filed: Iterable[Filed]) -> Amounts:
    amounts: Amounts = Counter()
    for each in filed:
        amounts[Tally.RETIRED, each.task, SAMPLING] += 1
        if each.call.reason is Reason.NO_CONTENT:
            amounts[Tally.RETIRED_WITHOUT_CONTENT, each.task, ""] += 1
    return amounts


def _was_sealed(call: Call) -> bool:
    return str(call.attributes.get(_SEALED)).lower() == "true"


def _ancestors(call: Call, parents: Mapping[str, str | None]) -> tuple[str, ...]:
    line = {call.span_id: None}
    while (parent := parents.get(next(reversed(line)))) and parent not in line:
        line[parent] = None
    return tuple(line)[1:]


def _conversations(
    connection: Connection,
    new: list[_New],
    links: list[Links],
    now: float,
    retention: float,
) -> list[str]:
    """A call goes by its id; else by that of the one call it extends; else by its trace."""
    mentioned = {thread for extended, ended in links for thread in (*extended, *ended)}
    owners = conversations.of_threads(connection, mentioned)
    found, changed = [], dict[str, conversations.Thread]()
    for each, own in zip(new, links, strict=True):
        id = first_name(each.call, CONVERSATION_IDS) or own.continued(owners) or each.call.trace_id
        changed |= own.note(owners, id)
        placed = each.completes.conversation if each.completes else None
        found.append(splitting.NewTurn(each.call, each.task, id, placed))
    conversations.save_threads(connection, changed, now, retention)
    return splitting.conversations_of(connection, found, now, retention)


def _add_cases(connection: Connection, filed: list[Filed]) -> Mapping[tuple[Tally, str, str], int]:
    before = cases.entries(connection, {each.case for each in filed if each.case})
    former = cases.former_places(connection, {each.case for each in filed if each.case})
    entries = dict(before)
    for entry in (cases.Entry.of(each) for each in filed if each.case):
        if known := entries.get(entry.id):
            entries[entry.id] = known.joined_by(entry)
        else:
            entries[entry.id] = replace(entry, **former[entry.id]) if entry.id in former else entry
    return cases.save_uncounted(connection, entries.values(), before.values())
