"""Move what was acknowledged from the spool, through assembly, into calls and cases.

Each step takes its input and writes its output in one transaction, so any process may do it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from spangate_collector.assemble.extract import fragments_of, span_by_span
from spangate_collector.curate.filing import Filing
from spangate_collector.curate.sorting import rules_of, sort_page
from spangate_collector.curate.uses.finder import UseFinder
from spangate_collector.feedback.attach import attach
from spangate_collector.feedback.extract import feedback_of
from spangate_collector.otlp.signals import TRACES
from spangate_collector.second_try import ASSEMBLY, FEEDBACK, SecondTry
from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.logs import describe
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import conversations
from spangate_core.store.engine import turns
from spangate_core.store.engine.sql import pack
from spangate_core.store.intake import feedback, fragments, sorting, spool
from spangate_core.store.intake.feedback import Feedback, Waiting
from spangate_core.store.intake.fragments import Fragment, PackedFragments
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
# Between looks, while other collectors have claimed all that there is to do.
_OTHERS_SECONDS = 0.1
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
        self,
        config: Config,
        store: Database,
        clock: Clock,
        *,
        sorts: bool = True,
        samples: bool = False,
    ) -> None:
        """Unless ``sorts`` is off, its config's rules become the store's when it starts, and
        what was set aside before then is tried again.

        With ``samples``, a call that retention would remove at once is only counted.
        """
        self._config = config
        self._store = store
        self._clock = clock
        self._filing = Filing(config, clock, samples=samples)
        self._uses = UseFinder(config, store, clock)
        self._second_try = SecondTry(config, store, self._filing) if sorts else None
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
            retrying = self._second_try is not None and await self._second_try.step()
            due, spooled = await self._store.read(self._waiting, last)
            # Assembly goes next, so that a backlog builds in the spool, which is bounded.
            if due and (filed := await self._file_next()) is not None:
                new += filed
            elif spooled and await self._take_next(last):
                continue
            elif due or spooled:
                await asyncio.sleep(_OTHERS_SECONDS)
            elif not (await self._attach(force=False) or finding or retrying):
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

    def _waiting(self, connection: Connection, last: int) -> tuple[bool, bool]:
        """Return whether a trace is due, and whether a request is spooled."""
        until = self._filing.until(connection)
        return fragments.any_due(connection, until), spool.holds(connection, last)

    async def _file_next(self) -> int | None:
        """Return the number of new calls, or ``None`` if other collectors have every step."""
        count, size = _TRACES_A_STEP, _BYTES_A_STEP
        try:
            return await self._store.commit(Lane.PREPARING, self._filing.next_step, count, size)
        except StoreError:
            raise
        except Exception:
            until = await self._store.read(self._filing.until)
            first = await self._store.read(fragments.due, until, count=count, size=size)
        return await self._assemble([trace.id for trace in first], force=False)

    async def _take_next(self, last: int) -> bool:
        """Return whether there was a step that no other collector had."""

        def take_free(connection: Connection) -> bool:
            for ids in spool.steps(connection, _BYTES_A_STEP, last):
                if not turns.taken(connection, [f"request {ids[0]}"]):
                    self._take(connection, spool.load(connection, ids, _BYTES_A_STEP))
                    return True
            return False

        try:
            return await self._store.commit(Lane.PREPARING, take_free)
        except StoreError:
            raise
        except Exception:
            first = await self._store.read(spool.oldest, _BYTES_A_STEP, last)
        await self._or_singly(
            lambda part: self._store.commit(Lane.PREPARING, self._take, part),
            first,
            zip(first),
            self._set_request_aside,
            "a request could not be read, and was set aside",
        )
        return True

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

    def _take(self, connection: Connection, batch: Sequence[Spooled]) -> None:
        settle, found = self._config.curation.settle, {each.id: self._read(each) for each in batch}

        def packed(ids: Iterable[int]) -> PackedFragments:
            return fragments.pack_all([each for id in ids for each in found[id].pieces], settle)

        rows = packed(found)
        turns.share(connection)
        ours = sorted(spool.claim(connection, list(found)))
        for taken in map(found.__getitem__, ours):
            feedback.add(connection, taken.said, taken.received_at + settle)
            for cause, content in taken.unread:
                spool.put_aside(connection, TRACES.name, cause, content, self._clock())
        fragments.add(connection, rows if len(ours) == len(found) else packed(ours))

    async def _assemble(self, traces: Sequence[str], *, force: bool) -> int:
        return await self._or_singly(
            lambda part: self._store.commit(Lane.CURATION, self._filing.of_traces, part, force),
            traces,
            zip(traces),
            self._set_trace_aside,
            "a trace could not be curated, and was set aside",
        )

    def _set_feedback_aside(self, connection: Connection, bad: Waiting, error: Exception) -> None:
        spool.put_aside(connection, FEEDBACK, describe(error), pack(bad.feedback), self._clock())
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
        spool.put_aside(connection, ASSEMBLY, describe(error), content, self._clock())
        fragments.forget(connection, one)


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
