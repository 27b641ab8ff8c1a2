"""Erase in the order in which data flows, so that a running pipeline cannot carry any past."""

import functools
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from spangate_collector.curate.identity import threads_of
from spangate_collector.forget import queued
from spangate_collector.forget.subject import Subject, leaves
from spangate_core.clock import Clock
from spangate_core.store import (
    Connection,
    Database,
    Lane,
    abtests,
    calibrations,
    calls,
    erasure,
    fragments,
    schema,
)
from spangate_core.store.erasure import AnyRow, Key
from spangate_core.store.sql import chunks

COUNTS = "calls", "cases", "labels", "pairs", "cached_answers", "queued_requests", "set_aside"
_QUEUES = (schema.spool, Lane.CURATION), (schema.outbox, Lane.SPOOL)
# A transaction holds SQLite's one write lock, and acknowledgements wait for it.
_TRACES_A_STEP = 100


class Erasure:
    def __init__(self, subject: Subject, store: Database, clock: Clock) -> None:
        self._subject = subject
        self._store = store
        self._clock = clock
        #: What waits of these traces goes whole: a call's content and its ids may lie apart.
        self._traces = {
            each for each in subject.conversations if re.fullmatch("[0-9a-f]{32}", each)
        }
        self._searched = 0

    async def count(self) -> dict[str, int]:
        """Return how many calls and queued requests ``run`` would touch, and change nothing."""
        found = await self._survey()
        waiting = [await self._store.read(erasure.search, t, self._is_queued) for t, _ in _QUEUES]
        return {"calls": found, "queued_requests": sum(map(len, waiting))}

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
        # Before the calls, through which a second run would have to find their traces.
        counts["set_aside"] = await self._remove(
            schema.set_aside, lambda row: subject.is_in_bytes(row.content, self._traces)
        )
        await self._remove(schema.feedback, self._is_feedback)
        for traces in chunks(sorted(self._traces), _TRACES_A_STEP):
            counts.update(await store.commit(Lane.CURATION, self._erase_traces, traces))
        await self._remove(
            schema.outcomes,
            lambda row: subject.is_named(row.subject) or subject.is_in(leaves(row.value)),
        )
        # These, and pairs, can outlast the calls that retention has removed.
        await self._remove(schema.threads, lambda row: subject.is_named(row.conversation))
        await self._remove(schema.conversations, lambda row: subject.is_named(row.id))
        await store.commit(Lane.GATES, abtests.erase_outcomes, lambda v: subject.is_in(leaves(v)))
        # A correction or a replayed answer can hold a value that its call does not.
        counts["labels"] += await self._remove(
            schema.labels,
            lambda row: subject.is_in(leaves(row.author)) or subject.is_in_packed(row.body),
        )
        counts["labels"] += await self._remove(
            schema.item_labels, lambda row: subject.is_in(leaves(row.author)), Lane.GATES
        )
        # Sorting leaves items without a case, and retention then removes the calls behind them.
        await store.commit(Lane.GATES, calibrations.erase_items, ())
        for table in schema.calibration_items, schema.replays:
            await self._remove(table, lambda row: subject.is_in_packed(row.body), Lane.GATES)
        frozen = await store.read(
            erasure.search,
            schema.pairs,
            lambda row: (
                subject.is_named(row.conversation)
                or row.trace_id in subject.conversations
                or subject.is_in_packed(row.body)
                or subject.is_in_packed(row.call)
            ),
        )
        counts["pairs"] += await store.commit(
            Lane.GATES, erasure.erase_pairs, frozen, self._clock()
        )
        counts["cached_answers"] += await self._remove(
            schema.completions, lambda row: subject.is_in_packed(row.body), Lane.GATES
        )
        return {name: counts[name] for name in COUNTS}

    async def _survey(self) -> int:
        """Collect the traces that the subject is in, and return the number of its calls."""

        def note(row: AnyRow) -> bool:
            self._traces |= queued.traces_with(self._subject, row.signal, row.request)
            return False

        def search(connection: Connection) -> int:
            for table, _ in _QUEUES:
                erasure.search(connection, table, note)
            return self._search_curated(connection)

        return await self._store.read(search)

    def _search_curated(self, connection: Connection) -> int:
        def owned(row: AnyRow) -> bool:
            if found := self._subject.owns(calls.from_row(row)):
                self._traces.add(row.trace_id)
            return found

        waiting = erasure.search(
            connection, schema.fragments, lambda row: self._subject.is_in_packed(row.body)
        )
        self._traces.update(trace for trace, *_ in waiting)
        after, self._searched = self._searched, calls.newest(connection)
        return len(erasure.search(connection, schema.calls, owned, after))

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
        fragments.forget(connection, traces)
        erased = [each for each in calls.of_traces(connection, traces) if self._subject.owns(each)]
        threads = {ended for each in erased if (ended := threads_of(each.task, each.call)[1])}
        return erasure.erase_calls(connection, erased, threads, self._clock())

    async def _remove(
        self, table: Any, wanted: Callable[[AnyRow], bool], lane: Lane = Lane.CURATION
    ) -> int:
        keys: list[Key] = await self._store.read(erasure.search, table, wanted)
        return sum([await self._store.commit(lane, erasure.remove, table, c) for c in chunks(keys)])
