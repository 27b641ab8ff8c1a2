"""Erase in the order in which data flows, so that a running pipeline cannot carry any past."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from spangate_collector.curate.identity import threads_ended_by
from spangate_collector.forget import queued
from spangate_collector.forget.reasons import QuotingReasons
from spangate_collector.forget.subject import Forgettable, leaves
from spangate_core.clock import Clock
from spangate_core.records.calls import Call
from spangate_core.store import Connection, Database, Lane, schema
from spangate_core.store.cases import calls, media
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import id_of
from spangate_core.store.engine import audit
from spangate_core.store.engine.sql import chunks, unpack
from spangate_core.store.explore import abtests, calibrations
from spangate_core.store.intake import fragments
from spangate_core.store.upkeep import erasure, use_names
from spangate_core.store.upkeep.dependents import Dependents
from spangate_core.store.upkeep.erasure import AnyRow, Key

_OTHER = "other_records"
COUNTS = (
    *("calls", "cases", "labels", "pairs", "cached_answers", "queued_requests", "set_aside"),
    *("reasons", "audit_names", "use_names", _OTHER),
)
_QUEUES = (schema.spool, Lane.CURATION), (schema.outbox, Lane.SPOOL)
# A transaction holds SQLite's one write lock, and acknowledgements wait for it.
_TRACES_A_STEP = 100


class _Search(NamedTuple):
    counted_as: str
    table: Any
    wanted: Callable[[AnyRow], bool]
    lane: Lane = Lane.CURATION
    #: In place of removing the rows.
    erase: Callable[[Connection, Sequence[Key]], int] | None = None


class Erasure:
    def __init__(
        self, subject: Forgettable, store: Database, clock: Clock, traces: Iterable[str] = ()
    ) -> None:
        """``traces`` are known to be the subject's, though nothing in them names it."""
        self._subject = subject
        self._store = store
        self._clock = clock
        #: What waits of these traces goes whole: a call's content and its ids may lie apart.
        self._traces = {
            each for each in subject.conversations if re.fullmatch("[0-9a-f]{32}", each)
        }.union(traces)
        self._searched = 0
        #: By conversation id, the subject's calls that are still stored.
        self._owned = defaultdict[str, set[tuple[str, str]]](set)
        self._reasons = QuotingReasons({}, subject)

    async def count(self) -> dict[str, int]:
        """Return what ``run`` would, or more of the other records, and change nothing."""
        store, hanging = self._store, Dependents()
        counts = Counter(calls=await self._survey(hanging.add), reasons=len(self._reasons.found))
        counts["cases"] = await store.read(hanging.settle)
        counts["use_names"] = len(await store.read(self._uses_named))
        searches = [
            *(_Search("queued_requests", table, self._is_queued) for table, _ in _QUEUES),
            _Search(_OTHER, schema.fragments, lambda row: row.trace_id in self._traces),
            _Search(
                _OTHER, schema.media_uses, lambda r: not r.span_id and r.trace_id in self._traces
            ),
            _Search("pairs", schema.pairs, self._is_frozen),
            *self._before_calls(),
            *self._after_calls(),
        ]

        def is_counted(search: _Search, row: AnyRow) -> bool:
            goes = hanging.include(search.table, row) or search.wanted(row)
            return goes and not hanging.is_bookkeeping(search.table, row)

        for each in searches:
            found = await store.read(
                erasure.search, each.table, functools.partial(is_counted, each)
            )
            counts[each.counted_as] += len(found)
        return {name: counts[name] for name in COUNTS}

    async def run(self) -> dict[str, int]:
        """Return how much of each kind was erased. After a failure, running it again finishes."""
        store, subject, counts = self._store, self._subject, Counter[str]()
        await self._survey()
        clean = functools.partial(queued.without, subject, self._traces)
        for table, lane in _QUEUES:
            for key in await store.read(erasure.search, table, self._is_queued):
                await store.commit(lane, erasure.rewrite_queued, table, key, clean)
                counts["queued_requests"] += 1
        await store.read(self._search_curated)  # For what has left the spool meanwhile.
        counts["reasons"] = await store.commit(Lane.GATES, audit.erase_reasons, self._reasons.found)
        for each in self._before_calls():
            counts[each.counted_as] += await self._remove(each)
        for traces in chunks(sorted(self._traces), _TRACES_A_STEP):
            counts.update(await store.commit(Lane.CURATION, self._erase_traces, traces))
        await store.commit(Lane.GATES, abtests.erase_outcomes, lambda v: subject.is_in(leaves(v)))
        # Sorting leaves items without a case, and retention then removes the calls behind them.
        await store.commit(Lane.GATES, calibrations.erase_items, ())
        frozen = await store.read(erasure.search, schema.pairs, self._is_frozen)
        counts["pairs"] += await store.commit(
            Lane.GATES, erasure.erase_pairs, frozen, self._clock()
        )
        for each in self._after_calls():
            counts[each.counted_as] += await self._remove(each)
        for task, use in await store.read(self._uses_named):
            await store.commit(Lane.CURATION, use_names.dissolve, task, use)
            counts["use_names"] += 1
        counts[_OTHER] += await store.commit(Lane.CURATION, media.erase, self._traces)
        for own in self._owned.values():
            own.clear()
        return {name: counts[name] for name in COUNTS}

    async def remaining(self) -> dict[str, int]:
        """After ``count`` or ``run``: by conversation id, the calls beside the subject's."""
        left = Counter[str]()
        for ids in chunks(sorted(self._owned)):
            for (_, id), count in (await self._store.read(calls.count_by_id, ids)).items():
                left[id] += count
        left -= Counter({id: len(own) for id, own in self._owned.items()})
        return dict(sorted(left.items()))

    def _before_calls(self) -> list[_Search]:
        """A second run would have to find their traces through the calls."""

        def is_set_aside(row: AnyRow) -> bool:
            return self._subject.is_in_bytes(row.content, self._traces)

        return [
            _Search("set_aside", schema.set_aside, is_set_aside),
            _Search(_OTHER, schema.feedback, self._is_feedback),
        ]

    def _after_calls(self) -> list[_Search]:
        """What outlasts a call under retention, or can hold a value that its call does not."""
        is_named = self._subject.is_named

        def says(text: str) -> bool:
            return self._subject.is_in(leaves(text))

        def in_body(row: AnyRow) -> bool:
            return self._subject.is_in_packed(row.body)

        return [
            _Search(_OTHER, schema.outcomes, lambda row: is_named(row.subject) or says(row.value)),
            _Search(_OTHER, schema.threads, lambda row: is_named(row.conversation)),
            _Search(_OTHER, schema.conversations, lambda row: is_named(row.id)),
            _Search("labels", schema.labels, lambda row: says(row.author) or in_body(row)),
            _Search("labels", schema.item_labels, lambda row: says(row.author), Lane.GATES),
            _Search(_OTHER, schema.calibration_items, in_body, Lane.GATES),
            _Search(_OTHER, schema.replays, in_body, Lane.GATES),
            _Search(
                "cached_answers", schema.completions, in_body, Lane.GATES, erasure.erase_answers
            ),
            _Search(
                "labels",
                schema.reviews,
                lambda row: says(row.author),
                Lane.GATES,
                erasure.erase_reviewers,
            ),
            _Search(_OTHER, schema.showings, lambda row: says(row.holder), Lane.GATES),
            _Search(
                "audit_names",
                schema.audit,
                # A gate, and the daemon that draws for it, is no person.
                lambda row: row.action != "draw" and says(row.actor),
                Lane.GATES,
                erasure.erase_actors,
            ),
        ]

    def _uses_named(self, connection: Connection) -> list[tuple[str, str]]:
        """Those with a word of the subject in their name that none of their other calls has."""

        def says(word: str, filed: Filed) -> bool:
            said = any(word in text.lower() for _, text in leaves(filed.call.request))
            return said and not self._subject.owns(filed)

        return [
            (task, key)
            for task, key in use_names.keys(connection)
            if not all(
                use_names.has_call(connection, task, key, functools.partial(says, word))
                for word in self._subject.words_in(key)
            )
        ]

    def _is_frozen(self, pair: AnyRow) -> bool:
        subject = self._subject
        return (
            subject.is_named(pair.conversation)
            or pair.trace_id in subject.conversations
            or subject.is_in_packed(pair.body)
            or subject.is_in_packed(pair.call)
        )

    async def _survey(self, tell: Callable[[Filed], None] = lambda _: None) -> int:
        """Collect the traces that the subject is in, and return the number of its calls."""

        def note(row: AnyRow) -> bool:
            self._traces |= queued.traces_with(self._subject, row.signal, row.request)
            return False

        def note_frozen(pair: AnyRow) -> bool:
            if pair.call and self._is_frozen(pair):
                self._reasons.look_for(Call.from_json(unpack(pair.call)))
            return False

        def search(connection: Connection) -> int:
            self._reasons = QuotingReasons(audit.typed_reasons(connection), self._subject)
            erasure.search(connection, schema.pairs, note_frozen)
            for table, _ in _QUEUES:
                erasure.search(connection, table, note)
            return self._search_curated(connection, tell)

        # Collectors file side by side, so only in their lane is every call up to the newest seen.
        newest = await self._store.commit(Lane.CURATION, calls.newest)
        found = await self._store.read(search)
        self._searched = newest
        return found

    def _search_curated(
        self, connection: Connection, tell: Callable[[Filed], None] = lambda _: None
    ) -> int:
        def owned(row: AnyRow) -> bool:
            if found := self._subject.owns(filed := calls.from_row(row)):
                self._reasons.look_for(filed.call)
                self._traces.add(row.trace_id)
                self._owned[id_of(filed.conversation)].add((row.trace_id, row.span_id))
                tell(filed)
            return found

        waiting = erasure.search(
            connection, schema.fragments, lambda row: self._subject.is_in_packed(row.body)
        )
        self._traces.update(trace for trace, *_ in waiting)
        return len(erasure.search(connection, schema.calls, owned, self._searched))

    def _is_queued(self, row: AnyRow) -> bool:
        rest = queued.without(self._subject, self._traces, row.signal, row.request)
        return bool(rest != row.request)

    def _is_feedback(self, row: AnyRow) -> bool:
        return (
            row.trace_id in self._traces
            or row.conversation in self._subject.conversations
            or self._subject.is_in_packed(row.body)
        )

    def _erase_traces(self, connection: Connection, traces: list[str]) -> Counter[str]:
        waiting = sum(map(len, fragments.of_traces(connection, traces).values()))
        fragments.forget(connection, traces)
        erased = [each for each in calls.of_traces(connection, traces) if self._subject.owns(each)]
        threads = {thread for each in erased for thread in threads_ended_by(each)}
        counts = erasure.erase_calls(connection, erased, threads, self._clock())
        return counts + Counter({_OTHER: waiting})

    async def _remove(self, search: _Search) -> int:
        store, table = self._store, search.table
        keys: list[Key] = await store.read(erasure.search, table, search.wanted)
        erase = search.erase or (lambda connection, some: erasure.remove(connection, table, some))
        return sum([await store.commit(search.lane, erase, some) for some in chunks(keys)])
