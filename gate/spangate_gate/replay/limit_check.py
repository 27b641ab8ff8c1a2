"""Have an endpoint show, with one small call, that it obeys the output limit.

The answer is cached under the endpoint's ``target``. While it is there, every process knows that
calls to the endpoint may run side by side; a halt removes it.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable

from spangate_core.records.calls import Request
from spangate_core.store.spend.ledger import Account
from spangate_gate.replay.cap import Cap
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.plan import Plan, Planner

#: Its answer is several times the limit, and yet costs little where the limit is ignored.
COUNTING = Request([{"role": "user", "content": "Count from 1 to 1000, with spaces between."}])
_LIMIT = 256
_TRIES = 3


class LimitCheck:
    def __init__(
        self, planner: Planner, cap: Cap, call: Callable[[Account, Plan], Awaitable[object]]
    ) -> None:
        self._planner = planner
        self._cap = cap
        self._call = call
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._failures = Counter[str]()

    async def before(self, account: Account, plan: Plan) -> None:
        """Make the small call if it is due. Where it fails, the ledger lets ``plan`` go alone."""
        alone = plan.endpoint.provider.concurrency == 1
        if alone or not plan.worst_case or plan.target in self._cap.obedient:
            return
        async with self._turns[plan.target]:
            if self.is_given_up(plan) or not await self._cap.awaits_check(account, plan):
                return
            limit = min(_LIMIT, plan.prepared.output_limit)
            small = self._planner.limit_check(plan.model, COUNTING, limit)
            if not isinstance(await self._call(account, small), Completion):
                self._failures[plan.target] += 1

    def is_given_up(self, plan: Plan) -> bool:
        """Some servers refuse a small limit. An ordinary answer that keeps its own then counts."""
        return self._failures[plan.target] >= _TRIES
