"""File a batch of calls: rows, cases and tallies, all in the caller's transaction."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import NamedTuple

from spangate_collector.assemble.duplicates import same_request, span_ids, with_spans
from spangate_collector.curate import splitting
from spangate_collector.curate.identity import partition_of, threads_of
from spangate_collector.curate.keeping_media import with_kept_media
from spangate_collector.curate.naming import (
    CONVERSATION_IDS,
    admit_tasks,
    first_name,
    task_of,
)
from spangate_collector.curate.own_replays import own_replays
from spangate_collector.curate.sorting import as_case, rules_of, sort_again
from spangate_collector.curate.uses.matching import uses_of
from spangate_core.config import Config
from spangate_core.prices import Prices
from spangate_core.records.calls import Call, Reason
from spangate_core.records.cases import PERMISSIONS, Partition, Permissions
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls, cases, conversations, labels
from spangate_core.store.cases.calls import Filed
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.intake import feedback, sampled, sorting

#: Set on a call that another store had sealed.
_SEALED = "spangate.sealed"
# Not CONTENT_LOST: the limit that cut a span cuts its event too, where it cannot be seen.
_MAY_BE_COMPLETED = Reason.NO_CONTENT, Reason.CALL_FAILED

Amounts = Counter[tuple[Tally, str, str]]
#: The parent of each span, by trace.
Parents = Mapping[str, Mapping[str, str | None]]


class _New(NamedTuple):
    call: Call
    task: str
    #: The stored call without content that this one completes.
    completes: Filed | None = None


class Curator:
    def __init__(self, config: Config, salt: str) -> None:
        self._config = config
        self._prices = Prices(config)
        self._salt = salt
        self._rules = rules_of(config)

    def file(
        self, connection: Connection, arrived: list[Call], parents: Parents, now: float
    ) -> int:
        """Store the calls that are not stored yet, and return how many there were."""
        new = self._unseen(connection, sorted(arrived, key=lambda call: call.started_at))
        if not new:
            return 0
        filed = self._place(connection, new, parents, now)
        completed = [each.completes for each in new if each.completes]
        for earlier in completed:
            calls.remove(connection, earlier.call)
        # A late prompt may match another task; and a replica may not have the newest rules yet.
        if completed or not sorting.holds(connection, self._rules):
            sorting.reopen(connection)
        calls.add(connection, filed)
        _add_cases(connection, filed)
        for late in (each.call for each in new if each.completes):
            labels.follow_content(connection, late)
        feedback.wake(connection, filed)
        first_seen = [f for f, each in zip(filed, new, strict=True) if not each.completes]
        amounts = calls.held(filed)
        amounts.subtract(calls.held(completed))
        counted = sampled.are_known(connection, [each.call for each in first_seen])
        uncounted = [each for each, known in zip(first_seen, counted, strict=True) if not known]
        amounts.update(self._count_traffic(connection, uncounted))
        if completed:
            whole = [f for f, each in zip(filed, new, strict=True) if each.completes]
            amounts.update(self._count_late(connection, completed, whole))
        tallies.add(connection, amounts)
        return len(first_seen)

    def _unseen(self, connection: Connection, arrived: list[Call]) -> list[_New]:
        """Drop what was resent and our own replays, and name the task of the rest."""
        stored: defaultdict[tuple[str, str], list[Filed]] = defaultdict(list)
        for filed in calls.of_traces(connection, {call.trace_id for call in arrived}):
            for key in _keys(filed.call):
                stored[filed.call.trace_id, key].append(filed)
        new, completed, without_media = [], set(), set()
        for call in arrived:
            twin = None
            if stored:
                near = (f for key in _keys(call) for f in stored.get((call.trace_id, key), ()))
                twin = next((filed for filed in near if same_request(filed.call, call)), None)
            if twin is None:
                new.append(_New(call, task_of(call, self._config)))
            elif _completes(call, twin.call):
                if id(twin) not in completed:
                    new.append(_New(_with_context(call, twin.call), twin.task, twin))
                completed.add(id(twin))
            else:
                _note_resend(connection, call, twin)
                if twin.call.reason is Reason.MEDIA:
                    without_media.add(twin.call.trace_id)
        if without_media:  # Sent or imported again, perhaps since their task has come to keep it.
            again = calls.of_traces(connection, without_media)
            sort_again(
                connection, [f for f in again if f.call.reason is Reason.MEDIA], self._config
            )
        ours = own_replays(connection, [(each.call, each.task) for each in new], self._config)
        new = [each for place, each in enumerate(new) if place not in ours]
        tasks = admit_tasks(connection, [each.task for each in new], self._config)
        marked = with_kept_media(connection, [each.call for each in new], tasks, self._config)
        return list(map(_New, marked, tasks, (each.completes for each in new)))

    def _place(
        self, connection: Connection, new: list[_New], parents: Parents, now: float
    ) -> list[Filed]:
        config = self._config
        named = _conversations(connection, new, now, config.curation.retention)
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
        idle_at = now + config.curation.conversation_idle
        partitions = conversations.touch(connection, proposed, idle_at)
        filed = []
        uses = uses_of(connection, [(each.task, each.call) for each in new])
        for each, (task, conversation), use in zip(new, scoped, uses, strict=True):
            (call, case), earlier = as_case(each.call, task, config), each.completes
            placed = Filed(
                call,
                task,
                conversation,
                Partition.DECISION if _was_sealed(call) else partitions[task, conversation],
                case=case,
                cost=self._prices.cost_of(call),
                ancestors=earlier.ancestors
                if earlier
                else _ancestors(call, parents[call.trace_id]),
                curated_at=now,
                use=use,
            )
            filed.append(placed)
        return filed

    def _count_traffic(self, connection: Connection, filed: list[Filed]) -> Amounts:
        """Add to the bill, and return what to add to the counters, which sorting never lowers."""
        postings = billing.postings_of(connection, filed, self._config)
        billing.post(connection, postings)
        amounts: Amounts = Counter()
        for each, (_, kind, _) in zip(filed, postings, strict=True):
            amounts[Tally.CURATED, each.task, ""] += 1
            if each.cost is not None:
                amounts[Tally.TRAFFIC_COST, each.task, kind.model] += each.cost
            elif not each.call.error:
                amounts[Tally.UNPRICED_CALLS, each.task, kind.model] += 1
        return amounts

    def _count_late(self, connection: Connection, old: list[Filed], new: list[Filed]) -> Amounts:
        """Late content changes a call's use and reason, and may bring its token counts."""
        billing.move(connection, old, new, self._config)
        postings = billing.postings_of(connection, new, self._config)
        amounts: Amounts = Counter()
        for earlier, (_, kind, sums) in zip(old, postings, strict=True):
            if more := max(sums.cost - (earlier.cost or 0), 0):
                amounts[Tally.TRAFFIC_COST, kind.task, kind.model] += more
        return amounts


def _was_sealed(call: Call) -> bool:
    return str(call.attributes.get(_SEALED)).lower() == "true"


def _ancestors(call: Call, parents: Mapping[str, str | None]) -> tuple[str, ...]:
    line = {call.span_id: None}
    while (parent := parents.get(next(reversed(line)))) and parent not in line:
        line[parent] = None
    return tuple(line)[1:]


def _note_resend(connection: Connection, again: Call, twin: Filed) -> None:
    """A second sight of a call can add a span, or take a permission away."""
    call = with_spans(twin.call, again) if span_ids(again) - span_ids(twin.call) else twin.call
    allowed = Permissions.of(call) & Permissions.of(again)
    if allowed != Permissions.of(call):
        stated = {PERMISSIONS + use: value for use, value in asdict(allowed).items()}
        call = replace(call, attributes=call.attributes | stated)
        known = cases.entries(connection, filter(None, [twin.case])).values()
        cases.save(
            connection, [replace(e, permissions=e.permissions & allowed) for e in known], known
        )
    if call is not twin.call:
        calls.rewrite(connection, call)


def _keys(call: Call) -> list[str]:
    return [*sorted(span_ids(call)), *filter(None, [call.response_id])]


def _completes(late: Call, earlier: Call) -> bool:
    bare = earlier.reason in _MAY_BE_COMPLETED and not earlier.request.messages
    return bare and bool(late.request.messages)


def _with_context(late: Call, earlier: Call) -> Call:
    """A late event has the content. What its span was seen with, and counted as, stays."""
    return replace(
        late,
        started_at=earlier.started_at,
        duration=earlier.duration,
        usage=late.usage if earlier.usage.input_tokens is None else earlier.usage,
        error=late.error or earlier.error,
        expected=late.expected or earlier.expected,
        attributes=late.attributes | earlier.attributes,
    )


def _conversations(
    connection: Connection, new: list[_New], now: float, retention: float
) -> list[str]:
    """A call goes by its id; else by that of the one call it extends; else by its trace."""
    threads = [threads_of(each.task, each.call) for each in new]
    mentioned = {thread for extended, ended in threads for thread in (*extended, ended) if thread}
    owners = conversations.of_threads(connection, mentioned)
    found, changed = [], {}
    for each, (extended, ended) in zip(new, threads, strict=True):
        continued = next((owners[t].conversation for t in extended if t in owners), None)
        id = first_name(each.call, CONVERSATION_IDS) or continued or each.call.trace_id
        if ended:
            changed[ended] = conversations.own(owners, ended, id)
        placed = each.completes.conversation if each.completes else None
        found.append(splitting.NewTurn(each.call, each.task, id, placed))
    conversations.save_threads(connection, changed, now, retention)
    return splitting.conversations_of(connection, found, now, retention)


def _add_cases(connection: Connection, filed: list[Filed]) -> None:
    before = cases.entries(connection, {each.case for each in filed if each.case})
    former = cases.former_places(connection, {each.case for each in filed if each.case})
    entries = dict(before)
    for entry in (cases.Entry.of(each) for each in filed if each.case):
        if known := entries.get(entry.id):
            entries[entry.id] = known.joined_by(entry)
        else:
            entries[entry.id] = replace(entry, **former[entry.id]) if entry.id in former else entry
    cases.save(connection, entries.values(), before.values())
