"""Run every gate on its schedule, while this daemon holds its lease."""

import asyncio
import contextlib
import functools
import logging
import math
import random
import time
from collections.abc import Mapping

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.net.serving import GRACE_SECONDS
from spangate_core.pulse import watched
from spangate_core.redact import Redactor
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.gates import gates, leases
from spangate_core.store.spend import halts, ledger
from spangate_core.timekeeping import Renewals, is_ahead
from spangate_gate.gates import lifecycle
from spangate_gate.gates.declaration import Declaration, declarations_of
from spangate_gate.gates.lease import LEASE_SECONDS, RENEW_SECONDS, Lease
from spangate_gate.gates.run import Run
from spangate_gate.gates.run_traffic import TrafficReader
from spangate_gate.gates.schedule import next_run
from spangate_gate.gates.status import gate_status
from spangate_gate.gates.turns import Turn, Turns
from spangate_gate.grade.assertions import Grader
from spangate_gate.holds import Held, Lack, Stopping
from spangate_gate.replay.holders import is_gone, new_holder
from spangate_gate.replay.plan import Planner
from spangate_gate.replay.replayer import Replayer

log = logging.getLogger(__name__)

# Another replica may be asked for a run at any time, and the wall clock can jump.
_POLL_SECONDS = 1
# A run whose end could not be recorded is still due, and would be paid for again and again.
_AFTER_FAULT_SECONDS = 300


def check_gates(config: Config, now: float) -> None:
    """Refuse at start what no run could ever do."""
    planner = Planner(config, {}, lambda: now)
    for declaration in declarations_of(config).values():
        Grader(declaration.task)
        for model in declaration.called:
            planner.price(model)


class Daemon:
    def __init__(
        self,
        config: Config,
        environment: Mapping[str, str],
        key: bytes,
        store: Database,
        *,
        clock: Clock,
        rng: random.Random,
        stop: asyncio.Event,
    ) -> None:
        self._store = store
        self._clock = clock
        self._stop = stop
        self._started_at = clock()
        self._replayer = Replayer(config, environment, store, Redactor(key, config), clock, stop)
        self._config = config
        self._rng = rng
        self._declarations = declarations_of(config)
        self._turns = Turns(self._declarations.values(), stop)
        self._traffic = TrafficReader(store, clock, stop)
        self._runs: dict[str, asyncio.Task[None]] = {}
        #: When each gate was last found not to be due, and when it will be.
        self._idle: dict[str, tuple[float, float]] = {}
        self._cut_off = False
        self._holder = new_holder()
        self._leases: dict[str, Lease] = {}
        self._renewals = Renewals(LEASE_SECONDS)
        self._logged: dict[str, tuple[str, str | None]] = {}

    async def run(self) -> None:
        """Work until told to stop, then give the calls in flight a while to be answered."""
        if not self._declarations:
            await self._stop.wait()
            return
        await self._renew_or_log()
        async with asyncio.TaskGroup() as group:
            scheduler = group.create_task(self._schedule(group))
            while not await wait(self._stop, RENEW_SECONDS):
                await self._renew_or_log()
            at_work = [scheduler, *self._runs.values()]
            _, unfinished = await asyncio.wait(at_work, timeout=GRACE_SECONDS)
            for each in unfinished:
                each.cancel()

    async def renew(self) -> None:
        """Keep the gates that this daemon holds, and take those that no other does."""
        taken = await self._store.commit(Lane.GATES, self._take_leases)
        for name in sorted(taken.keys() ^ self._leases.keys()):
            message = "running this gate" if name in taken else "another daemon took this gate"
            log.info(message, extra={"gate": name})
        for name, lease in taken.items():
            if lease is not self._leases.get(name):
                self._idle.pop(name, None)
        self._leases = taken

    async def close(self) -> None:
        await self._replayer.close()
        # Left unreleased, a lease only has to expire.
        with contextlib.suppress(StoreError):
            await self._store.commit(Lane.GATES, leases.release, self._holder)

    def _take_leases(self, connection: Connection) -> dict[str, Lease]:
        now, stored, gone = self._clock(), leases.holdings(connection), functools.cache(is_gone)
        lapsed = self._renewals.lapsed({name: held.expires_at for name, held in stored.items()})
        fences = leases.acquire(
            connection,
            self._declarations,
            self._holder,
            until=now + LEASE_SECONDS,
            is_free=lambda held: held.expires_at <= now or held.gate in lapsed or gone(held.holder),
            stored=stored,
        )
        taken = {}
        for name, fence in fences.items():
            if (lease := self._leases.get(name)) is None or lease.fence != fence:
                lease = Lease(self._store, name, fence)
                ledger.book_gate(connection, name)
                lifecycle.adopt(connection, self._declarations[name], now)
            taken[name] = lease
        return taken

    async def _renew_or_log(self) -> None:
        try:
            await self.renew()
        except StoreError:
            if not self._cut_off:
                log.exception("the gates are waiting for the store")
            self._cut_off = True
        else:
            if self._cut_off:
                log.info("the store is back")
            self._cut_off = False

    async def _schedule(self, group: asyncio.TaskGroup) -> None:
        # Neighbours in the queue can share what they read.
        names = sorted(self._declarations, key=lambda name: self._declarations[name].gate.task)
        with watched("gates"):
            while not self._stop.is_set():
                self._runs = {name: run for name, run in self._runs.items() if not run.done()}
                if not self._runs:
                    self._traffic.forget()
                with contextlib.suppress(StoreError):  # Renewing logs it.
                    asked = await self._store.read(gates.asked_for) if self._leases else set()
                    now = self._clock()
                    for name in () if self._stop.is_set() else names:
                        if name not in self._runs and self._may_be_due(name, name in asked, now):
                            self._runs[name] = group.create_task(self._attend(name))
                await wait(self._stop, _POLL_SECONDS)

    def _may_be_due(self, name: str, asked: bool, now: float) -> bool:
        seen_at, due_at = self._idle.get(name, (None, -math.inf))
        return name in self._leases and (asked or due_at <= now or is_ahead(seen_at, now))

    async def _attend(self, name: str) -> None:
        # A call may wait its turn behind those of every gate that is at work.
        longest = max((each.timeout for each in self._config.providers.values()), default=0)
        at_work = min(len(self._declarations), self._turns.most_at_once)
        with watched(f"gate {name}", 2 * longest * at_work):
            try:
                while not self._stop.is_set() and await self.run_if_due(name):
                    pass
            except Stopping:
                pass
            except StoreError:
                await wait(self._stop, RENEW_SECONDS)  # Renewing logs it.
            except Exception:  # Left to rise, it would cut off the other gates' paid calls.
                log.exception("a run failed", extra={"gate": name})
                await wait(self._stop, _AFTER_FAULT_SECONDS)

    async def run_if_due(self, name: str) -> bool:
        """Return whether it ran to its end."""
        declaration = self._declarations[name]
        if (lease := self._leases.get(name)) is None:
            return False
        self._idle.pop(name, None)
        # Before any wait, so that gates which fall due together can share a reading.
        due_since = time.monotonic()
        record = await self._store.read(gates.get, name)
        now, due_at = self._clock(), next_run(declaration, record, self._started_at)
        if due_at > now and not is_ahead(record.last_run_at, now):
            if lease is self._leases.get(name):
                self._idle[name] = now, due_at
            return False
        if record.requested > record.served:  # The request may have come just now.
            due_since = time.monotonic()
        try:
            async with self._turns.of(declaration) as turn:
                held = await self._run(declaration, lease, turn, due_since)
                given = declaration, held, record.requested, self._clock()
                await lease.commit(lifecycle.finish, *given)
                await self._log(declaration)
        except leases.LeaseLost:
            return False
        return True

    async def _log(self, declaration: Declaration) -> None:
        name = declaration.name
        record = await self._store.read(gates.get, name)
        if self._logged.get(name) != (state := (record.verdict, record.hold)):
            status = await self._store.read(gate_status, declaration, self._clock())
            self._logged[name] = state
            fields = {"verdict": status.verdict, "pairs": status.pairs, "reason": status.reason}
            log.info("gate ran", extra={"gate": name} | fields)

    async def _run(
        self, declaration: Declaration, lease: Lease, turn: Turn, due_since: float
    ) -> Held | None:
        read = functools.partial(self._traffic.read, declaration, due_since=due_since)
        try:
            run = Run(self._config, declaration, lease, self._replayer, self._clock, turn)
            await run.on_schedule(read, self._rng)
            if run.decided:  # Its share of the budget is free for the others.
                await lease.commit(gates.wake, list(self._config.gates), Lack.BUDGET)
            return None
        except Held as held:
            # The call that causes a halt may also empty the budget, which would then hide it.
            in_force = await self._store.read(halts.in_force)
            halted = self._replayer.planner.halts_on(declaration.called, in_force)
            return Held(Lack.HALT, halted[0].reason) if halted else held
        except (Stopping, StoreError, leases.LeaseLost):
            raise
        except Exception:
            log.exception("a run failed", extra={"gate": declaration.name})
            return Held(Lack.FAULT, "the last run met an internal fault; see the log.")
