"""The spend cap: no call starts until its worst case is set aside in the ledger."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.records.calls import JsonObject
from spangate_core.records.own_calls import CallMarks
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.spend import completions, halts, ledger, own_calls
from spangate_core.store.spend.halts import Halt
from spangate_core.store.spend.ledger import Account, Limit, ReservationRefused, Wish
from spangate_core.store.spend.own_calls import OwnCall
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
    #: Is stored with the reservation, so that it is there before any gateway's trace of it.
    call: OwnCall | None = None
    sent: bool = False
    #: Left unknown, a call that was sent is booked at its reservation.
    cost: int | None = None
    cached: list[JsonObject] = field(default_factory=list)
    halt: Halt | None = None


class _Application(NamedTuple):
    wish: Wish
    plan: Plan
    call: OwnCall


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
        self._retention = config.curation.retention
        self._store = store
        self._clock = clock
        self._stop = stop
        self._holder = new_holder()
        # A run is one process and ends with it, so its cap needs no store.
        self._run_cap = run_cap
        #: What its calls in flight would cost if they ran away.
        self._run_at_risk = 0
        #: The targets that were last seen to have shown that they obey the output limit.
        self.obedient: set[str] = set()
        #: What this process has booked.
        self.spent = 0
        #: The part of it whose cost is unknown.
        self.assumed = 0
        self._settled = asyncio.Event()
        self._reserving = Batch[_Application, _Answer](self._reserve_all)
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

    async def awaits_check(self, account: Account, plan: Plan) -> bool:
        """Whether its endpoint has yet to show that it obeys the limit, and it could then go."""

        def read(connection: Connection) -> bool:
            if completions.find(connection, [plan.target]):
                self.obedient.add(plan.target)
                return False
            refusal = ledger.Balances(connection, self._clock()).refusal(wish)
            return refusal is None or refusal.busy

        self.require_room(plan.worst_case)
        wish = self._wish(account, plan, "")
        return await self._store.read(read)

    @contextlib.asynccontextmanager
    async def spend(
        self, account: Account, plan: Plan, marks: CallMarks
    ) -> AsyncIterator[Bill | Completion]:
        """Reserve the worst case around one attempt, unless its answer has come in meanwhile."""
        wish = self._wish(account, plan, uuid.uuid4().hex)
        call = OwnCall(wish.id, 0, 0, marks)
        bill = Bill(wish.id, call)
        if found := await self._reserve(_Application(wish, plan, call)):
            yield found
            return
        try:
            yield bill
        finally:
            self._run_at_risk -= plan.runaway
            call.ended_at = self._clock()
            if bill.sent:
                self.spent += plan.worst_case if bill.cost is None else bill.cost
                self.assumed += plan.worst_case if bill.cost is None else 0
            try:
                await self._settling.submit(bill)
            finally:
                self._wake()

    def _wish(self, account: Account, plan: Plan, name: str) -> Wish:
        if plan.worst_case:
            self.require_budget()
        of_gate = *self._own.get(account.gate, ()), *self._shares.get(account.gate, ())
        return Wish(
            id=name,
            account=account,
            amount=plan.worst_case,
            runaway=plan.runaway,
            limits=[*self._limits, *of_gate],
            fingerprint=plan.fingerprint,
            lifetime=plan.endpoint.longest_call + _SETTLE_SECONDS,
        )

    async def _reserve(self, asked: _Application) -> Completion | None:
        amount, poll = asked.wish.amount, _FIRST_POLL_SECONDS
        while not self._stop.is_set():
            settled = self._settled
            if self._fits_the_run(amount):
                match await self._ask_the_ledger(asked):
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
        return self.spent + self._run_at_risk + amount <= self._run_cap

    async def _ask_the_ledger(self, asked: _Application) -> _Answer:
        wish = asked.wish
        self._run_at_risk += wish.runaway
        granted, asking = False, self._reserving.submit(asked)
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
                self._run_at_risk -= wish.runaway

    async def _reserve_all(self, asked: list[_Application]) -> list[_Answer]:
        if self._owed:  # Or the same question would wait for its own reservation to expire.
            await self._settle_all([])
        try:
            return await self._store.commit(Lane.GATES, self._grant, asked)
        except StoreError:
            self._owed += [Bill(each.wish.id) for each in asked]  # It may have been committed.
            raise

    async def _settle_all(self, bills: list[Bill]) -> list[None]:
        due, self._owed = self._owed + bills, []
        try:
            await self._store.commit(Lane.GATES, _settle, due, self._clock() - self._retention)
        except StoreError:
            self._owed += due
            raise
        return [None] * len(bills)

    def _grant(self, connection: Connection, asked: list[_Application]) -> list[_Answer]:
        halted = {halt.endpoint: halt for halt in halts.in_force(connection)}
        targets = {each.plan.target for each in asked}
        cached = completions.find(connection, [*targets, *(e.wish.fingerprint for e in asked)])
        self.obedient = (self.obedient - targets) | (targets & cached.keys())
        answers: dict[str, _Answer] = {}
        rest = []
        for wish, plan, _ in asked:
            if wish.fingerprint in cached:
                answers[wish.id] = Completion.from_json(cached[wish.fingerprint])
            elif plan.target in halted:
                answers[wish.id] = halted[plan.target]
            elif wish.amount and plan.target not in cached:
                # It has not shown that it obeys the limit. Under one name, its calls take turns.
                rest.append(replace(wish, fingerprint=plan.target))
            else:
                rest.append(wish)
        now = self._clock()
        refusals = ledger.reserve(connection, rest, holder=self._holder, is_gone=is_gone, now=now)
        answers |= zip((wish.id for wish in rest), refusals, strict=True)
        granted = [each for each in asked if answers[each.wish.id] is None]
        for wish, _, call in granted:
            call.sent_at, call.ended_at = now, now + wish.lifetime
        own_calls.save(connection, [each.call for each in granted])
        return [answers[each.wish.id] for each in asked]

    def _wake(self) -> None:
        self._settled.set()
        self._settled = asyncio.Event()


def _settle(connection: Connection, bills: list[Bill], kept_from: float) -> None:
    unsent = [bill.id for bill in bills if not bill.sent]
    ledger.release(connection, unsent)
    own_calls.remove(connection, unsent)
    own_calls.remove_before(connection, kept_from)
    own_calls.save(connection, [bill.call for bill in bills if bill.sent and bill.call])
    ledger.settle(connection, {bill.id: bill.cost for bill in bills if bill.sent})
    completions.save(connection, [row for bill in bills for row in bill.cached])
    for bill in bills:
        if bill.halt:
            halts.add(connection, bill.halt)
            completions.remove(
                connection, [bill.halt.endpoint]
            )  # Once resumed, it is checked anew.
