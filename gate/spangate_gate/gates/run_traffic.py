"""Read no more of the traffic than a scheduled run needs, and once for gates that are due together.

A smaller sample is the first part of a larger one, in the random order of the conversations' lots.
So a test that moves on to a larger one still draws from all the calls alike.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from spangate_core.clock import Clock
from spangate_core.pulse import resting
from spangate_core.records.verdicts import Epoch
from spangate_core.store import Connection, Database
from spangate_core.store.gates.drawable import TrafficCall
from spangate_gate.gates import lifecycle
from spangate_gate.gates.basis import passed
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import pool_of
from spangate_gate.gates.traffic import (
    MOST_CALLS,
    Reader,
    Traffic,
    Wanted,
    covered_since,
    read_calls,
    traffic_of,
)
from spangate_gate.holds import Stopping

USUAL_CALLS = 15_000
#: Of these, so many must be the gate's own for its coverage to be known to about a point.
_OWN_SHARE = 0.2
_SHARED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class _Reading:
    wanted: Wanted
    calls: list[TrafficCall]
    #: When it began: by the clock, and by one that never goes back.
    at: float
    began: float


class TrafficReader:
    def __init__(self, store: Database, clock: Clock, stop: asyncio.Event) -> None:
        self._store, self._clock, self._stop = store, clock, stop
        # Side by side they would end no sooner, and take the memory and the pages' time.
        self._one_at_a_time = asyncio.Lock()
        self._kept: list[_Reading] = []

    def forget(self) -> None:
        self._kept = []

    async def read(
        self, declaration: Declaration, epoch: Epoch, due_since: float, *, widest: bool = False
    ) -> Traffic:
        """Nothing that it returns was read before ``due_since``, by ``time.monotonic``."""
        with resting():
            await self._one_at_a_time.acquire()
        try:
            if self._stop.is_set():
                raise Stopping
            now, began = self._clock(), time.monotonic()

            def read(connection: Connection, wanted: Wanted) -> list[TrafficCall]:
                # What people saw before the epoch began must be known, since it may not be drawn.
                oldest = max(now - _SHARED_SECONDS, epoch.opened_at)
                for each in self._kept:
                    same = each.wanted == replace(wanted, since=each.wanted.since)
                    near = 0 <= wanted.since - each.wanted.since <= now - each.at
                    if same and near and each.began >= due_since and each.at >= oldest:
                        return each.calls
                while sum(len(each.calls) for each in self._kept) > MOST_CALLS - wanted.most:
                    del self._kept[0]
                self._kept.append(_Reading(wanted, read_calls(connection, wanted), now, began))
                return self._kept[-1].calls

            if widest:
                return await self._store.read(traffic_of, declaration, epoch, now, read=read)
            return await self._store.read(_enough, declaration, epoch, now, read)
        finally:
            self._one_at_a_time.release()


def _enough(
    connection: Connection, declaration: Declaration, epoch: Epoch, now: float, read: Reader
) -> Traffic:
    gate = declaration.gate
    traffic = traffic_of(connection, declaration, epoch, now, most=USUAL_CALLS, read=read)
    if traffic.sampled:
        testing = traffic.restarts or epoch.closed_at is None
        draws = pool_of(connection, declaration, epoch, traffic.covered, now).slots
        thin = traffic.own_calls < _OWN_SHARE * USUAL_CALLS
        if thin or traffic.coverage.problem or (testing and len(draws) < gate.pairs_per_run):
            traffic = traffic_of(connection, declaration, epoch, now, read=read)
    watching = passed(epoch) and not (traffic.restarts or lifecycle.unwatched(declaration, epoch))
    if not (traffic.sampled and watching):
        return traffic
    # A sample of the whole window holds few of the calls since the pass, or none.
    epoch, best = lifecycle.as_watched(epoch, now), -1
    for since, most in _places_to_watch(declaration, epoch, now):
        covered = covered_since(connection, declaration, epoch, traffic.basis, since, most, read)
        if (found := len(pool_of(connection, declaration, epoch, covered, now).slots)) > best:
            traffic, best = replace(traffic, covered=covered), found
        if best >= gate.watch_pairs_per_run:
            break
    return traffic


def _places_to_watch(
    declaration: Declaration, epoch: Epoch, now: float
) -> Iterator[tuple[float, int]]:
    """Yield from when to sample, and how many calls. A long watch uses its first sample up."""
    since = max(epoch.closed_at or 0, now - declaration.gate.window)
    yield since, USUAL_CALLS
    lately = (epoch.last_pair_at or 0) - declaration.config.curation.conversation_idle
    if lately > since:
        yield lately, USUAL_CALLS
    yield since, MOST_CALLS
