"""Read a test's pairs as they are graded or reviewed, and store what they show."""

import asyncio

from spangate_core.clock import Clock
from spangate_core.records.calibrations import Trust
from spangate_core.records.verdicts import Epoch, Finding, Phase, Scores
from spangate_core.store import Connection
from spangate_core.store.gates import epochs, pairs
from spangate_gate.decide.verdict import decide
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.lease import Lease


class EpochReader:
    def __init__(
        self,
        declaration: Declaration,
        epoch: Epoch,
        trust: Trust | None,
        lease: Lease,
        clock: Clock,
    ) -> None:
        self._declaration, self._trust, self._lease, self._clock = declaration, trust, lease, clock
        self._epoch = epoch
        self._turn = asyncio.Lock()
        self._scores: list[Scores] = []
        self.finding: Finding | None = None
        #: Whether this reader has brought the test to its verdict.
        self.decided = False

    async def look(self) -> bool:
        """Take in what is new, and return whether the test is over."""
        async with self._turn:
            while True:
                self._epoch, start, graded = await self._lease.store.read(self._news)
                self._scores[start:] = graded
                if (epoch := self._epoch).closed_at is not None or not graded:
                    return epoch.closed_at is not None
                # Not at the draw: a mistyped address shows nothing, so it costs no attempt.
                counted = epoch
                if epoch.attempt is None:
                    counted = await self._lease.commit(epochs.count_attempt, epoch, self._trust)
                self.finding = finding = decide(
                    self._scores, self._declaration.rule.of_epoch(counted)
                )
                given = self._declaration, epoch, finding, self._clock()
                if finding == epoch.finding or await self._lease.commit(lifecycle.record, *given):
                    self.decided = finding.final
                    return finding.final

    def _news(self, connection: Connection) -> tuple[Epoch, int, list[Scores]]:
        epoch = epochs.get(connection, self._epoch.id)
        start = len(self._scores) if epoch.amendments == self._epoch.amendments else 0
        return epoch, start, pairs.completed(connection, epoch.id, Phase.TEST, start=start)
