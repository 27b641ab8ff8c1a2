"""Keep one request that always meets a rate limit or a 503 from holding a test for ever.

It cannot be told from a provider under load, so it takes several runs, and its score is unknown.
"""

from collections.abc import Awaitable, Callable

from spangate_core.records.verdicts import Pair
from spangate_core.store.gates import pairs
from spangate_gate.gates.lease import Lease
from spangate_gate.gates.pair_replay import Deferred
from spangate_gate.grade.pairs import GradedPair
from spangate_gate.holds import Busy

_RUNS, _MARK = 3, "busy "


class BusyPairs:
    """For one run."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._gave_up = False

    async def score(
        self,
        pair: Pair,
        scoring: Callable[[], Awaitable[GradedPair | Deferred]],
        require_answering: Callable[[str], Awaitable[None]],
    ) -> GradedPair | Deferred:
        marks = [each.split(" ", 2) for each in pair.strikes if each.startswith(_MARK)]
        suspects = {model for _, _, model in marks}
        # First, since the model is paused afterwards. An outage then counts against no pair.
        for model in sorted(suspects):
            await require_answering(model)
        try:
            return await scoring()
        except Busy as busy:
            # One a run, or a quota that only trivial prompts fit in would soon close the test.
            if len(marks) + 1 >= _RUNS and busy.model in suspects and not self._gave_up:
                self._gave_up = True
                return GradedPair(pairs.unknown(f"never answered ({busy.fault})"))
            mark = f"{_MARK}{min(len(marks), _RUNS)} {busy.model}"
            await self._lease.commit(pairs.strike, pair, pair.strikes | {mark})
            raise
