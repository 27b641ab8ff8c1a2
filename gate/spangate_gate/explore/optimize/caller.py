"""Every call of a search. Asked again, in this run or a later one, each has the same outcome."""

import copy
from collections import defaultdict
from collections.abc import Collection

from spangate_core.records.calls import Request
from spangate_core.records.cases import Case
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import cases
from spangate_core.store.explore import optimizations
from spangate_core.store.explore.optimizations import Pinned
from spangate_core.store.spend import completions
from spangate_core.store.spend.ledger import Account
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.replayer import Failed, Replayer

ACCOUNT = "(optimize)"


class CacheExhausted(Exception):
    """The cache takes the search no further."""


class Caller:
    def __init__(self, store: Database, replayer: Replayer, pinned: Pinned) -> None:
        self._store = store
        self._replayer = replayer
        self._pinned = pinned
        self.paying = False
        #: By model: the fingerprints that were found while nothing could be paid for.
        self.hits: defaultdict[str, set[str]] = defaultdict(set)
        self._asked: dict[str, str] = {}

    async def ask(
        self,
        model: str,
        purpose: str,
        request: Request,
        case: Case,
        *,
        sample: str = "",
        quoting: Collection[str] = (),
    ) -> Completion | Failed:
        """``Failed`` is always certain. Raises ``Held``, ``Stopping`` or ``CacheExhausted``."""
        planned = self._replayer.planner.plan(model, request, sample)
        plan, found = await self._replayer.cache.find(planned)
        if (cause := self._pinned.failed.get(plan.fingerprint)) is not None:
            return Failed(cause, certain=True)
        if not self.paying:
            if found is None:
                raise CacheExhausted
            self.hits[model].add(plan.fingerprint)
            return found
        if quoting and plan.fingerprint not in self._pinned.quoted:
            # Before the call, so that no crash leaves an answer that erasure cannot find.
            self._pinned.quoted[plan.fingerprint] = sorted(quoting)
            await self.save()
        self._asked.setdefault(case.id, completions.asked(case.call.request))
        for failed_before in False, True:
            outcome = await self._replayer.ask(
                Account(ACCOUNT, model, purpose, task=self._pinned.task),
                request,
                case=case.call.request,
                sample=sample,
                failed_before=failed_before,
                only_run=True,
            )
            if isinstance(outcome, Completion):
                return outcome
            if outcome.certain:
                break
        assert isinstance(outcome, Failed)
        # An answer on a later try would send the search another way, to be paid for anew.
        self._pinned.failed[plan.fingerprint] = outcome.cause
        await self.save()
        return outcome

    async def save(self) -> None:
        # A copy, since other calls add to it while the store reads it.
        await self._store.commit(Lane.GATES, optimizations.save, copy.deepcopy(self._pinned))

    async def drop_erased(self) -> None:
        """An answer that was on its way during an erasure has reached the cache since."""
        await self._store.commit(Lane.GATES, _drop_erased, dict(self._asked), self._pinned.train)


def _drop_erased(connection: Connection, asked: dict[str, str], train: list[str]) -> None:
    used = {*asked, *train}
    erased = used - cases.entries(connection, used).keys()
    completions.remove_asked(connection, (asked[case] for case in erased & asked.keys()))
    optimizations.erase_reflections(connection, erased)
