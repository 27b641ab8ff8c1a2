"""One run of one gate: draw, replay and grade until the pairs run out or the test is decided."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace

from spangate_core.clock import HOUR, Clock
from spangate_core.config import Config
from spangate_core.records.calibrations import Trust
from spangate_core.records.verdicts import Epoch, Pair, Phase, Scores
from spangate_core.store import Connection, Lane
from spangate_core.store.gates import epochs, pairs
from spangate_core.store.spend import completions, ledger
from spangate_gate.decide.verdict import decide
from spangate_gate.gates import lifecycle
from spangate_gate.gates.budget_shares import share_of
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import top_up
from spangate_gate.gates.lease import Lease
from spangate_gate.gates.pair_replay import Deferred, PairReplay
from spangate_gate.holds import Held, Lack
from spangate_gate.replay.holders import is_gone
from spangate_gate.replay.replayer import Replayer
from spangate_gate.replay.workers import work_through

#: Takes in the pairs graded so far, and returns whether the phase is over.
_Look = Callable[[], Awaitable[bool]]


class Run:
    def __init__(
        self,
        config: Config,
        declaration: Declaration,
        lease: Lease,
        replayer: Replayer,
        clock: Clock,
    ) -> None:
        self._config = config
        self._declaration = declaration
        self._lease = lease
        self._replayer = replayer
        self._clock = clock
        self._pairing = PairReplay(declaration, replayer)
        providers = (config.models[model].provider for model in declaration.models)
        # More pairs in flight than the slower endpoint takes would only be paid for too early.
        self._workers = min(config.providers[provider].concurrency for provider in providers)
        #: The pairs that it has graded.
        self.graded = 0
        #: Whether it has brought the test to its verdict.
        self.decided = False

    async def on_schedule(self, rng: random.Random) -> None:
        """Go on with the test or the watch. Raises ``Held`` where the run stops short."""
        declaration, lease = self._declaration, self._lease
        await lease.commit(ledger.book_abandoned, is_gone, self._clock())
        epoch = await lease.commit(lifecycle.begin, declaration, self._clock())
        if isinstance(trust := await lease.store.read(lifecycle.trust_of, declaration), str):
            return
        if epoch.closed_at is None:
            phase, look = Phase.TEST, self._tester(epoch, trust)
        elif lifecycle.passed(epoch) and declaration.gate.watch_pairs_per_run:
            phase, look = Phase.WATCH, self._watcher(epoch)
        else:
            return
        if await look():  # A crash can fall between the last pair and its verdict.
            return
        self._replayer.require_ready(*declaration.called)
        share = await lease.store.read(share_of, self._config, declaration.name, self._clock())
        self._replayer.cap.set_share(declaration.name, share)
        if epoch.closed_at and epoch.closed_at > self._clock() + HOUR:
            # No traffic is newer than a pass that is dated ahead, so the watch would be blind.
            epoch = replace(epoch, closed_at=0)
        if held := await lease.commit(top_up, declaration, epoch, phase, rng, self._clock()):
            raise held
        _hold_for(await self._replay(epoch, phase, look))

    async def to_the_end(self, epoch: Epoch, trust: Trust | None) -> None:
        """Grade the pairs that one look has claimed. What fails gets its second run at once."""
        look = self._tester(epoch, trust)
        if not await look() and await self._replay(epoch, Phase.TEST, look):
            _hold_for(await self._replay(epoch, Phase.TEST, look))
        await look()  # Another process may have graded the rest.

    async def _replay(self, epoch: Epoch, phase: Phase, look: _Look) -> list[Deferred]:
        """Return what was put off, unless the phase is over."""
        ids = [self._config.models[name].model for name in self._declaration.models]
        sample = await self._lease.store.read(_sample, epoch, phase, ids)
        deferred = []

        async def grade(pair: Pair) -> bool:
            outcome = await self._score(pair, sample)
            if isinstance(outcome, Deferred):
                await self._lease.commit(pairs.strike, pair, outcome.roles)
                deferred.append(outcome)
                return False
            await self._lease.commit(pairs.grade, pair, outcome, self._clock())
            self.graded += 1
            return await look()

        pending = await self._lease.store.read(pairs.pending, epoch.id, phase)
        return [] if await work_through(pending, self._workers, grade) else deferred

    async def _score(self, pair: Pair, sample: str) -> Scores | Deferred:
        request = await self._lease.store.read(pairs.request_of, pair)
        if request is None:
            return pairs.unknown("not_permitted")
        try:
            return await self._pairing.score(pair, request, sample)
        finally:
            # An answer that was on its way during an erasure has reached the cache since.
            if await self._lease.store.read(pairs.is_erased, pair):
                await self._lease.store.commit(Lane.GATES, completions.remove_answers, [request])

    def _tester(self, epoch: Epoch, trust: Trust | None) -> _Look:
        declaration, turn = self._declaration, asyncio.Lock()
        scores: list[Scores] = []

        def news(connection: Connection) -> tuple[Epoch, list[Scores]]:
            graded = pairs.completed(connection, epoch.id, Phase.TEST, start=len(scores))
            return epochs.get(connection, epoch.id), graded

        async def look() -> bool:
            async with turn:
                current, graded = await self._lease.store.read(news)
                if current.closed_at is not None:
                    return True
                if graded:
                    # Not at the draw: a mistyped address shows nothing, so it costs no attempt.
                    if current.attempt is None:
                        current = await self._lease.commit(epochs.count_attempt, epoch, trust)
                    scores.extend(graded)
                    finding = decide(scores, declaration.rule.of_epoch(current))
                    await self._lease.commit(
                        lifecycle.record, declaration, epoch.id, finding, self._clock()
                    )
                    self.decided = finding.final
                return self.decided

        return look

    def _watcher(self, epoch: Epoch) -> _Look:
        return lambda: self._lease.commit(
            lifecycle.watch, self._declaration, epoch.id, self._clock()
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
