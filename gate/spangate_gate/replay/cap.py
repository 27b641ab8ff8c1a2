"""The spend cap: no call starts until its worst case is set aside in the ledger."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.records.calls import JsonObject
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.spend import completions, halts, ledger
from spangate_core.store.spend.halts import Halt
from spangate_core.store.spend.ledger import Account, Limit, ReservationRefused, Wish
from spangate_gate.holds import Held, Lack, Stopping
from spangate_gate.replay.batch import Batch
from spangate_gate.replay.completion import Completion
from spangate_gate.replay.holders import is_gone, new_holder
from spangate_gate.replay.limits import (
    NO_BUDGET,
    crossed,
    crossed_run,
    explain,
    explain_run,
    limits_of,
)
from spangate_gate.replay.plan import Plan

# How long after its time-out a call may still be settled by the process that made it.
_SETTLE_SECONDS = 60
# Another process's settling cannot wake us.
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 1


@dataclass(slots=True)
class Bill:
    """Filled in by the caller, and committed as one, so that what was paid for is never lost."""

    id: str
    sent: bool = False
    #: Left unknown, a call that was sent is booked at its reservation.
    cost: int | None = None
    cached: JsonObject | None = None
    halt: Halt | None = None


#: ``None`` grants a reservation. A completion is one that another process has paid for meanwhile.
_Answer = ReservationRefused | Halt | Completion | None


class Cap:
    def __init__(
        self,
        config: Config,
        store: Database,
        clock: Clock,
        stop: asyncio.Event,
        run_cap: int | None,
    ) -> None:
        self._limits = limits_of(config.budget)
        self._own = {name: limits_of(gate.budget, name) for name, gate in config.gates.items()}
        self._shares: dict[str, Sequence[Limit]] = {}
        self._store = store
        self._clock = clock
        self._stop = stop
        self._holder = new_holder()
        # A run is one process and ends with it, so its cap needs no store.
        self._run_cap = run_cap
        self._run_reserved = 0
        #: What this process has booked.
        self.spent = 0
        #: The part of it whose cost is unknown.
        self.assumed = 0
        self._settled = asyncio.Event()
        self._reserving = Batch[tuple[Wish, str], _Answer](self._reserve_all)
        self._settling = Batch[Bill, None](self._settle_all)
        #: What could not be written while the store was down.
        self._owed: list[Bill] = []

    async def close(self) -> None:
        await self._reserving.drain()
        await self._settling.drain()
        if self._owed:
            with contextlib.suppress(StoreError):  # They are then booked in full, once they expire.
                await self._settle_all([])

    def require_budget(self) -> None:
        if not self._limits:
            raise Held(Lack.BUDGET, NO_BUDGET)

    def require_room(self, amount: int) -> None:
        """Raise ``Held`` if this run's own cap can no longer take a call of this worst case."""
        if amount and self._run_cap is not None and self.spent + amount > self._run_cap:
            raise Held(Lack.BUDGET, explain_run(self._run_cap, self.spent, amount))

    def set_share(self, gate: str, limits: Sequence[Limit]) -> None:
        self._shares[gate] = limits

    async def crossings(self) -> list[str]:
        """Say which of a command's caps its spending has crossed, and by how much."""
        found = list(crossed_run(self._run_cap, self.spent))
        if self.spent:  # Its calls fitted when they began, so no crossing is an earlier one.
            limits = [*self._limits, *itertools.chain(*self._shares.values())]
            with contextlib.suppress(StoreError):  # The command has a fault of its own to report.
                found += crossed(limits, await self._store.read(ledger.Balances, self._clock()))
        return found

    @contextlib.asynccontextmanager
    async def spend(self, account: Account, plan: Plan) -> AsyncIterator[Bill | Completion]:
        """Reserve the worst case around one attempt, unless its answer has come in meanwhile."""
        bill = Bill(uuid.uuid4().hex)
        if found := await self._reserve(account, plan, bill):
            yield found
            return
        try:
            yield bill
        finally:
            self._run_reserved -= plan.worst_case
            if bill.sent:
                self.spent += plan.worst_case if bill.cost is None else bill.cost
                self.assumed += plan.worst_case if bill.cost is None else 0
            try:
                await self._settling.submit(bill)
            finally:
                self._wake()

    async def _reserve(self, account: Account, plan: Plan, bill: Bill) -> Completion | None:
        amount, poll = plan.worst_case, _FIRST_POLL_SECONDS
        if amount:
            self.require_budget()
        of_gate = *self._own.get(account.gate, ()), *self._shares.get(account.gate, ())
        wish = Wish(
            id=bill.id,
            account=account,
            amount=amount,
            limits=[*self._limits, *of_gate],
            fingerprint=plan.fingerprint,
            lifetime=plan.endpoint.longest_call + _SETTLE_SECONDS,
        )
        while not self._stop.is_set():
            settled = self._settled
            if self._fits_the_run(amount):
                match await self._ask_the_ledger(wish, plan.target):
                    case Halt(reason=reason):
                        raise Held(Lack.HALT, reason)
                    case ReservationRefused(limit=Limit() as limit, busy=False):
                        raise Held(Lack.BUDGET, explain(limit, amount))
                    case Completion() | None as found:
                        return found
            # Most of a reservation comes back, so what is in flight may yet make room.
            await wait(settled, poll)
            poll = min(2 * poll, _LONGEST_POLL_SECONDS)
        raise Stopping

    def _fits_the_run(self, amount: int) -> bool:
        if self._run_cap is None or not amount:
            return True
        self.require_room(amount)
        return self.spent + self._run_reserved + amount <= self._run_cap

    async def _ask_the_ledger(self, wish: Wish, target: str) -> _Answer:
        self._run_reserved += wish.amount
        granted, asking = False, self._reserving.submit((wish, target))
        try:
            answer = await asyncio.shield(asking)
            granted = answer is None
            return answer
        except asyncio.CancelledError:
            # Left behind, it would be booked in full for a call that was never made.
            asking.add_done_callback(lambda _: self._settling.submit(Bill(wish.id)).cancel())
            raise
        finally:
            if not granted:
                self._run_reserved -= wish.amount

    async def _reserve_all(self, asked: list[tuple[Wish, str]]) -> list[_Answer]:
        if self._owed:  # Or the same question would wait for its own reservation to expire.
            await self._settle_all([])
        try:
            return await self._store.commit(Lane.GATES, self._grant, asked)
        except StoreError:
            self._owed += [Bill(wish.id) for wish, _ in asked]  # The commit may have gone through.
            raise

    async def _settle_all(self, bills: list[Bill]) -> list[None]:
        due, self._owed = self._owed + bills, []
        try:
            await self._store.commit(Lane.GATES, _settle, due)
        except StoreError:
            self._owed += due
            raise
        return [None] * len(bills)

    def _grant(self, connection: Connection, asked: list[tuple[Wish, str]]) -> list[_Answer]:
        halted = {halt.endpoint: halt for halt in halts.in_force(connection)}
        cached = completions.find(connection, (wish.fingerprint for wish, _ in asked))
        answers: dict[str, _Answer] = {}
        for wish, target in asked:
            if wish.fingerprint in cached:
                answers[wish.id] = Completion.from_json(cached[wish.fingerprint])
            elif target in halted:
                answers[wish.id] = halted[target]
        rest = [wish for wish, _ in asked if wish.id not in answers]
        refusals = ledger.reserve(
            connection, rest, holder=self._holder, is_gone=is_gone, now=self._clock()
        )
        answers |= zip((wish.id for wish in rest), refusals, strict=True)
        return [answers[wish.id] for wish, _ in asked]

    def _wake(self) -> None:
        self._settled.set()
        self._settled = asyncio.Event()


def _settle(connection: Connection, bills: list[Bill]) -> None:
    ledger.release(connection, (bill.id for bill in bills if not bill.sent))
    ledger.settle(connection, {bill.id: bill.cost for bill in bills if bill.sent})
    completions.save(connection, [bill.cached for bill in bills if bill.cached])
    for bill in bills:
        if bill.halt:
            halts.add(connection, bill.halt)
