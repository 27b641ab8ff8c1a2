"""One run of one gate: draw, replay and grade until the pairs run out or the test is decided."""

import functools
import random
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Protocol

from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.records.calibrations import Trust
from spangate_core.records.verdicts import Epoch, Finding, Pair, Phase
from spangate_core.store import Connection, Lane
from spangate_core.store.engine import identity
from spangate_core.store.gates import epochs, pairs, reviews
from spangate_core.store.spend import completions, ledger
from spangate_gate.gates import lifecycle
from spangate_gate.gates.baseline import set_baseline
from spangate_gate.gates.basis import basis_of, passed
from spangate_gate.gates.budget_shares import share_of
from spangate_gate.gates.busy_pairs import BusyPairs
from spangate_gate.gates.cache_check import check_caches
from spangate_gate.gates.coverage import hold_for
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import top_up, top_up_slices
from spangate_gate.gates.lease import Lease
from spangate_gate.gates.pair_replay import Deferred, PairReplay
from spangate_gate.gates.progress import EpochReader
from spangate_gate.gates.reviewing import MOST_OWED
from spangate_gate.gates.traffic import Traffic
from spangate_gate.gates.turns import Turn
from spangate_gate.grade.pairs import GradedPair
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.holders import is_gone
from spangate_gate.replay.replayer import Replayer
from spangate_gate.replay.workers import work_through

#: Takes in the pairs graded so far, and returns whether the phase is over.
_Look = Callable[[], Awaitable[bool]]
_Step = Callable[[], Awaitable[None]]


class TrafficSource(Protocol):
    async def __call__(self, epoch: Epoch, *, widest: bool = False) -> Traffic: ...


class Run:
    def __init__(
        self,
        config: Config,
        declaration: Declaration,
        lease: Lease,
        replayer: Replayer,
        clock: Clock,
        turn: Turn | None = None,
    ) -> None:
        self._turn = turn or Turn()
        self._config = config
        self._declaration = declaration
        self._lease = lease
        self._replayer = replayer
        self._clock = clock
        providers = (config.models[model].provider for model in declaration.models)
        # More pairs in flight than the slower endpoint takes would only be paid for too early.
        self._workers = min(config.providers[provider].concurrency for provider in providers)
        #: The pairs that it has graded.
        self.graded = 0
        self._busy = BusyPairs(lease)
        self._reader: EpochReader | None = None

    @property
    def decided(self) -> bool:
        """Whether it has brought the test to its verdict."""
        return self._reader is not None and self._reader.decided

    async def on_schedule(self, read: TrafficSource, rng: random.Random) -> None:
        """Go on with the test or the watch. Raises ``Held`` where the run stops short."""
        # The traffic is large and the calls are slow, so it is let go before they begin.
        if calls := await self._draw(read, rng):
            await calls()

    async def to_the_end(
        self, epoch: Epoch, traffic: Traffic, trust: Trust | None, rng: random.Random
    ) -> None:
        """Grade the pairs that one look has claimed. What fails gets its second run at once."""
        self._reader = reader = EpochReader(
            self._declaration, epoch, trust, self._lease, self._clock
        )

        async def replay() -> None:
            if await self._replay(epoch, Phase.TEST, reader.look):
                _hold_for(await self._replay(epoch, Phase.TEST, reader.look))

        async def draw_for_slices() -> None:
            await self._draw_for_slices(epoch, traffic, rng)

        if not await reader.look():
            await replay()
            await _check_slices(reader, draw_for_slices, replay)

    async def _draw(self, read: TrafficSource, rng: random.Random) -> _Step | None:
        """Return what replays the pending pairs, unless there is nothing to do."""
        declaration, lease, clock = self._declaration, self._lease, self._clock
        await lease.commit(ledger.book_abandoned, is_gone, clock())
        epoch = await lease.commit(lifecycle.begin, declaration, clock())
        traffic = await read(epoch)
        epoch = await lease.commit(lifecycle.take_in, declaration, epoch, traffic, clock())
        if isinstance(trust := await lease.store.read(lifecycle.trust_of, declaration), str):
            return None
        if epoch.closed_at is not None and not passed(epoch):
            return None
        if traffic.coverage.problem:
            raise hold_for(traffic.coverage)
        if epoch.closed_at is None:
            return await self._test(epoch, traffic, trust, read, rng)
        if lifecycle.unwatched(declaration, epoch):
            return None
        return await self._watch(epoch, traffic, rng)

    async def _test(
        self,
        epoch: Epoch,
        traffic: Traffic,
        trust: Trust | None,
        read: TrafficSource,
        rng: random.Random,
    ) -> _Step | None:
        self._reader = reader = EpochReader(
            self._declaration, epoch, trust, self._lease, self._clock
        )

        async def look() -> bool:
            if not (over := await reader.look()) and reader.finding:
                _require_reviewers(reader.finding)
            return over

        async def replay() -> None:
            _hold_for(await self._replay(epoch, Phase.TEST, look))

        async def draw_for_slices() -> None:
            # A small slice has few calls in the usual sample.
            if not (widest := await read(epoch, widest=True)).restarts:
                await self._draw_for_slices(epoch, widest, rng)

        async def calls() -> None:
            await replay()
            await _check_slices(reader, draw_for_slices, replay)

        if await look():  # A crash can fall between the last pair and its verdict.
            return None
        await self._get_ready()
        if not (reader.finding and reader.finding.waits_for_slices):
            held = await self._lease.commit(
                top_up, self._declaration, epoch, traffic, rng, self._clock()
            )
            if held and not (reader.finding and reader.finding.owed):
                raise held
        return calls

    async def _draw_for_slices(self, epoch: Epoch, traffic: Traffic, rng: random.Random) -> None:
        given = self._declaration, epoch.id, traffic, rng, self._clock()
        await self._lease.commit(top_up_slices, *given)

    async def _watch(self, epoch: Epoch, traffic: Traffic, rng: random.Random) -> _Step | None:
        declaration, lease, clock = self._declaration, self._lease, self._clock

        async def look() -> bool:
            return await lease.commit(lifecycle.watch, declaration, epoch.id, clock())

        async def calls() -> None:
            _hold_for(await self._replay(epoch, Phase.WATCH, look))

        if await look():
            return None
        await self._get_ready()
        if traffic.basis.decided_by == "people" and traffic.basis.baseline is None:
            pairing = await self._pairing(epoch, Phase.WATCH)
            epoch = await set_baseline(declaration, epoch, lease, pairing, self._workers)
        epoch = lifecycle.as_watched(epoch, clock())
        if held := await lease.commit(top_up, declaration, epoch, traffic, rng, clock()):
            raise held
        return calls

    async def _get_ready(self) -> None:
        name = self._declaration.name
        self._replayer.require_ready(*self._declaration.called)
        share = await self._lease.store.read(share_of, self._config, name, self._clock())
        self._replayer.cap.set_share(name, share)

    async def _pairing(self, epoch: Epoch, phase: Phase) -> PairReplay:
        basis, salt = (
            basis_of(self._declaration, epoch),
            await self._lease.store.read(identity.salt),
        )
        return PairReplay(self._declaration, basis, self._replayer, salt, phase, self._clock())

    async def _replay(self, epoch: Epoch, phase: Phase, look: _Look) -> list[Deferred]:
        """Return what was put off, unless the phase is over."""
        ids = [self._config.models[name].model for name in self._declaration.models]
        sample = await self._lease.store.read(_sample, epoch, phase, ids)
        if phase is Phase.TEST:
            await check_caches(self._lease.store, self._replayer, self._declaration, epoch, sample)
        pairing, deferred = await self._pairing(epoch, phase), []

        async def grade(pair: Pair) -> bool:
            if isinstance(outcome := await self._grade(pairing, pair, sample), Deferred):
                await self._lease.commit(pairs.strike, pair, outcome.roles)
                deferred.append(outcome)
                return False
            self.graded += 1
            return await look()

        begun, cut_short = set[int](), False

        def in_this_turn(pending: list[Pair]) -> Iterator[Pair]:
            nonlocal cut_short
            for count, pair in enumerate(e for e in pending if e.position not in begun):
                if cut_short := count >= self._workers and self._turn.is_over:
                    return
                begun.add(pair.position)
                yield pair

        while True:
            these = in_this_turn(await self._lease.store.read(pairs.pending, epoch.id, phase))
            if await work_through(these, self._workers, grade):
                return []
            if not cut_short:
                return deferred
            cut_short = False
            await self._turn.queue()

    async def _grade(self, pairing: PairReplay, pair: Pair, sample: str) -> GradedPair | Deferred:
        store = self._lease.store
        call = await store.read(pairs.call_of, pair)
        try:
            outcome: GradedPair | Deferred = GradedPair(pairs.unknown("not_permitted"))
            if call:
                outcome = await self._busy.score(
                    pair,
                    functools.partial(pairing.score, pair, call, sample),
                    functools.partial(pairing.require_answering, pair, call),
                )
            if isinstance(outcome, GradedPair):
                await self._lease.commit(_store, pair, outcome, self._clock())
            return outcome
        finally:
            # An answer that was on its way during an erasure has reached the cache since.
            erased = await store.read(pairs.is_erased, pair)
            if call and erased:
                await store.commit(Lane.GATES, completions.remove_answers, [call.request])


async def _check_slices(reader: EpochReader, draw: _Step, replay: _Step) -> None:
    """Once the whole has passed, draw for the slices until nothing more can be learnt now."""
    before = None
    while not await reader.look() and reader.finding and reader.finding.waits_for_slices:
        if before == (before := reader.finding):
            return
        await draw()
        await replay()


def _store(connection: Connection, pair: Pair, graded: GradedPair, now: float) -> None:
    scores = graded.scores
    if (blind := graded.blind) and scores.contest and pair.phase is Phase.TEST:
        reviews.keep_answers(connection, blind, blind.request, now)
        if earlier := reviews.find(connection, [blind.item]).get(blind.item):
            scores = replace(
                scores, contest=replace(scores.contest, label=earlier.label(scores.contest))
            )
    pairs.grade(connection, pair, scores, now)


def _require_reviewers(finding: Finding) -> None:
    if len(finding.owed) >= MOST_OWED:
        raise Held(
            Lack.REVIEWS, "replays are paused, so that money is not spent ahead of the reviews."
        )


def _hold_for(deferred: list[Deferred]) -> None:
    if deferred:
        raise Held(
            Lack.PROVIDER,
            f"the calls for {len(deferred)} of this run's pairs failed ({deferred[0].cause}). "
            "The next run tries again.",
        )


def _sample(connection: Connection, epoch: Epoch, phase: Phase, models: list[str]) -> str:
    """Name the cached answers that may be used. Older ones would hide a change at the provider."""
    if phase is Phase.WATCH:
        return f"watch {epoch.id}"
    fresh_from = max(
        epochs.fresh_from(connection, epoch.lineage), epochs.last_alarm(connection, models)
    )
    return f"since {fresh_from}" if fresh_from else ""
