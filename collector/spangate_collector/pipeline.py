"""Move what was acknowledged from the spool, through assembly, into calls and cases.

Each step takes its input and writes its output in one transaction, so any process may do it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from spangate_collector.assemble.extract import fragments_of, span_by_span
from spangate_collector.assemble.traces import Assembly, assemble
from spangate_collector.curate.curator import Curator
from spangate_collector.curate.sorting import rules_of, sort_page
from spangate_collector.curate.uses.finder import UseFinder
from spangate_collector.feedback.attach import attach
from spangate_collector.feedback.extract import feedback_of
from spangate_collector.otlp.signals import TRACES
from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.logs import describe
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import conversations
from spangate_core.store.engine import identity
from spangate_core.store.engine.sql import pack
from spangate_core.store.intake import feedback, fragments, sorting, spool
from spangate_core.store.intake.feedback import Feedback, Waiting
from spangate_core.store.intake.fragments import Fragment
from spangate_core.store.intake.spool import Spooled
from spangate_core.store.upkeep import carry_over

log = logging.getLogger(__name__)

T = TypeVar("T")

# A transaction holds SQLite's one write lock, and acknowledgements wait for it.
_TRACES_A_STEP, _BYTES_A_STEP = 512, 3 * 2**20
_CALLS_A_STEP = _FEEDBACK_A_STEP = 200
# A step reads its traces whole, and that of a batch job can hold thousands of calls.
_FEEDBACK_ALONGSIDE = 2000
_POLL_SECONDS, _RETRY_SECONDS = 0.2, 2
# Rules that no running process has renewed for this long give way to those of one that runs.
_RENEW_SECONDS, _HOLD_SECONDS = 60, 300


@dataclass(slots=True)
class _Taken:
    """What one spooled request holds."""

    received_at: float
    pieces: list[Fragment] = field(default_factory=list)
    said: list[tuple[str, Feedback]] = field(default_factory=list)
    #: Its spans that could not be read, each with the cause.
    unread: list[tuple[str, bytes]] = field(default_factory=list)


class Pipeline:
    def __init__(
        self, config: Config, store: Database, clock: Clock, *, sorts: bool = True
    ) -> None:
        """Unless ``sorts`` is off, its config's rules become the store's when it starts."""
        self._config = config
        self._store = store
        self._clock = clock
        self._curator: Curator | None = None
        self._uses = UseFinder(config, store, clock)
        self._rules = rules_of(config) if sorts else None
        self._claimed_at: float | None = None

    async def run(self, stop: asyncio.Event) -> None:
        """Curate until ``stop`` is set. What is left then stays in the store."""
        while not stop.is_set():
            try:
                await self.catch_up(stop=stop)
            except StoreError:
                log.exception("curation is waiting for the store")
                await wait(stop, _RETRY_SECONDS)
            await wait(stop, _POLL_SECONDS)

    async def catch_up(self, *, force: bool = False, stop: asyncio.Event | None = None) -> int:
        """Curate all that is acknowledged by now, and return the number of new calls.

        ``force`` does not wait for the rest of a call, or for a conversation to fall idle.
        """
        new = 0
        last = await self._store.read(spool.newest)
        while not (stop and stop.is_set()):
            # Stored calls go first, so that new turns find their conversations in the new task.
            if await carry_over.advance(self._store, self._config) or await self._sort():
                continue
            # In turns with the rest, since an upgraded store can have many calls to go through.
            finding = await self._uses.step()
            # Assembly goes next, so that a backlog builds in the spool, which is bounded.
            if due := await self._store.read(self._due):
                new += await self._assemble(due, force=False)
            elif batch := await self._store.read(spool.oldest, _BYTES_A_STEP, last):
                await self._take(batch)
            elif not (await self._attach(force=False) or finding):
                break
        if force:
            for traces in _steps(await self._store.read(fragments.unsettled)):
                new += await self._assemble(traces, force=True)
            await self._store.commit(Lane.CURATION, conversations.end_all, self._clock())
            while await self._sort() or await self._attach(force=True):
                pass
            await self._uses.finish()
        return new

    async def _sort(self) -> bool:
        """Sort one page of the calls that await this config's rules, if there are any."""
        if self._rules is None:
            return False
        now, first = self._clock(), self._claimed_at is None
        if self._claimed_at is None or now >= self._claimed_at + _RENEW_SECONDS:
            await self._store.commit(
                Lane.CURATION,
                sorting.claim,
                self._rules,
                now=now,
                until=now + _HOLD_SECONDS,
                insist=first,
            )
            self._claimed_at = now
        if (after := await self._store.read(sorting.unsorted_after, self._rules)) is None:
            return False
        rules = self._rules
        moved = await self._or_singly(
            lambda size: self._store.commit(Lane.CURATION, sort_page, self._config, size),
            _CALLS_A_STEP,
            [1],
            lambda connection, _size, _error: sorting.skip(connection, rules, after),
            "a call could not be sorted again, and stays as it is",
        )
        if moved:
            log.info("stored calls were sorted again", extra={"calls": moved})
        return True

    async def _attach(self, *, force: bool) -> bool:
        """Deal with one batch of the feedback that is due, if there is any."""

        def due(connection: Connection, limit: int) -> tuple[list[Waiting], float]:
            until = spool.drained_until(connection, self._clock())
            more = _FEEDBACK_ALONGSIDE if limit > 1 else 0
            return feedback.due(connection, until, limit, force=force, alongside=more), until

        def work(connection: Connection, limit: int) -> None:
            waiting, until = due(connection, limit)
            attach(connection, waiting, self._config, until, force=force)

        if not (first := (await self._store.read(due, 1))[0]):
            return False
        await self._or_singly(
            lambda limit: self._store.commit(Lane.CURATION, work, limit),
            _FEEDBACK_A_STEP,
            [1],
            lambda connection, _, error: self._set_feedback_aside(connection, first[0], error),
            "feedback could not be attached, and was set aside",
        )
        return True

    async def _or_singly(
        self,
        step: Callable[[T], Awaitable[int | None]],
        whole: T,
        singles: Iterable[T],
        set_aside: Callable[[Connection, T, Exception], None],
        complaint: str,
    ) -> int:
        """Do a step and return its count. One record that breaks it must not hold up the rest."""

        async def attempt(part: T, alone: bool) -> int:
            try:
                return await step(part) or 0
            except StoreError:
                raise
            except Exception as error:
                if alone:
                    log.exception(complaint)
                    await self._store.commit(Lane.CURATION, set_aside, part, error)
                    return 0
            return sum([await attempt(single, alone=True) for single in singles])

        return await attempt(whole, alone=False)

    def _due(self, connection: Connection) -> list[str]:
        # A trace's time is not up while requests from before then, perhaps its own, are unread.
        until = spool.drained_until(connection, self._clock())
        return fragments.due(connection, until, count=_TRACES_A_STEP, size=_BYTES_A_STEP)

    async def _take(self, batch: Sequence[Spooled]) -> None:
        async def step(part: Sequence[Spooled]) -> None:
            found = await asyncio.to_thread(lambda: {s.id: self._read(s) for s in part})
            await self._store.commit(Lane.CURATION, self._store_fragments, found)

        complaint = "a request could not be read, and was set aside"
        await self._or_singly(step, batch, zip(batch), self._set_request_aside, complaint)

    def _read(self, spooled: Spooled) -> _Taken:
        taken = _Taken(spooled.received_at)

        def read(part: Spooled) -> None:
            pieces = fragments_of(part)
            taken.said += feedback_of(part, pieces, self._config.curation.feedback)
            taken.pieces += pieces

        try:
            read(spooled)
        except Exception:
            if spooled.signal != TRACES.name:
                raise
            # One span must not cost the others of its request.
            for part in span_by_span(spooled):
                try:
                    read(part)
                except Exception as error:
                    if not taken.unread:
                        log.exception("a span could not be read, and was set aside")
                    taken.unread.append((describe(error), part.request))
        return taken

    def _store_fragments(self, connection: Connection, found: dict[int, _Taken]) -> None:
        settle, ours = self._config.curation.settle, []
        for taken in map(found.__getitem__, sorted(spool.claim(connection, list(found)))):
            ours += taken.pieces
            feedback.add(connection, taken.said, taken.received_at + settle)
            for cause, content in taken.unread:
                spool.put_aside(connection, TRACES.name, cause, content, self._clock())
        fragments.add(connection, ours, settle)

    async def _assemble(self, traces: Sequence[str], *, force: bool) -> int:
        return await self._or_singly(
            lambda part: self._store.commit(Lane.CURATION, self._file_calls, part, force),
            traces,
            zip(traces),
            self._set_trace_aside,
            "a trace could not be curated, and was set aside",
        )

    def _file_calls(self, connection: Connection, traces: Sequence[str], force: bool) -> int:
        self._curator = self._curator or Curator(self._config, identity.salt(connection))
        now = self._clock()
        until = spool.drained_until(connection, now)
        waiting = fragments.of_traces(connection, fragments.expire(connection, traces, until))
        settings = self._config.curation
        done = {t: assemble(pieces, until, settings, force=force) for t, pieces in waiting.items()}
        _note_progress(connection, done)
        parents = {
            trace: {f.span_id: up for f in pieces if (up := f.content.get("parent_id"))}
            for trace, pieces in waiting.items()
        }
        ready = [call for each in done.values() for call in each.calls]
        return self._curator.file(connection, ready, parents, now)

    def _set_feedback_aside(self, connection: Connection, bad: Waiting, error: Exception) -> None:
        spool.put_aside(connection, "feedback", describe(error), pack(bad.feedback), self._clock())
        feedback.remove(connection, [bad.id])

    def _set_request_aside(
        self, connection: Connection, one: Sequence[Spooled], error: Exception
    ) -> None:
        [bad] = one
        if spool.claim(connection, [bad.id]):
            spool.put_aside(connection, bad.signal, describe(error), bad.request, self._clock())

    def _set_trace_aside(
        self, connection: Connection, one: Sequence[str], error: Exception
    ) -> None:
        content = fragments.packed(connection, one[0])
        spool.put_aside(connection, "assembly", describe(error), content, self._clock())
        fragments.forget(connection, one)


def _note_progress(connection: Connection, done: Mapping[str, Assembly]) -> None:
    fragments.forget(connection, [trace for trace, each in done.items() if each.next_due is None])
    kept = [each for each in done.values() if each.next_due is not None]
    fragments.mark_used(connection, [f for each in kept if not each.settled for f in each.used])
    fragments.remove(connection, [fragment for each in kept for fragment in each.finished])
    fragments.look_again(
        connection,
        {t: (each.next_due, each.settled) for t, each in done.items() if each.next_due is not None},
    )


def _steps(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    step: list[str] = []
    held = 0
    for trace, size in sizes.items():
        if step and (len(step) == _TRACES_A_STEP or held + size > _BYTES_A_STEP):
            yield step
            step, held = [], 0
        step.append(trace)
        held += size
    if step:
        yield step
