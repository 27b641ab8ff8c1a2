"""Run every gate on its schedule, while this daemon holds its lease."""

import asyncio
import contextlib
import logging
import random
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
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.lease import LEASE_SECONDS, RENEW_SECONDS, Lease
from spangate_gate.gates.run import Run
from spangate_gate.gates.schedule import next_run
from spangate_gate.gates.status import gate_status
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
    for name in config.gates:
        declaration = Declaration.of(config, name)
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
        self._declarations = {name: Declaration.of(config, name) for name in config.gates}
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
            loops = [group.create_task(self._watched(each)) for each in self._declarations]
            while not await wait(self._stop, RENEW_SECONDS):
                await self._renew_or_log()
            _, unfinished = await asyncio.wait(loops, timeout=GRACE_SECONDS)
            for loop in unfinished:
                loop.cancel()

    async def renew(self) -> None:
        """Keep the gates that this daemon holds, and take those that no other does."""
        taken = await self._store.commit(Lane.GATES, self._take_leases)
        for name in sorted(taken.keys() ^ self._leases.keys()):
            message = "running this gate" if name in taken else "another daemon took this gate"
            log.info(message, extra={"gate": name})
        self._leases = taken

    async def close(self) -> None:
        await self._replayer.close()
        # Left unreleased, a lease only has to expire.
        with contextlib.suppress(StoreError):
            await self._store.commit(Lane.GATES, leases.release, self._holder)

    def _take_leases(self, connection: Connection) -> dict[str, Lease]:
        now, taken = self._clock(), {}
        lapsed = self._renewals.lapsed(leases.expiries(connection))
        for name, declaration in self._declarations.items():
            until = now + LEASE_SECONDS
            gone = (lambda _holder: True) if name in lapsed else is_gone
            fence = leases.acquire(
                connection, name, self._holder, now=now, until=until, is_gone=gone
            )
            if fence is not None:
                taken[name] = Lease(self._store, name, fence)
                if taken[name] != self._leases.get(name):
                    ledger.book_gate(connection, name)
                    lifecycle.adopt(connection, declaration, now)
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

    async def _watched(self, name: str) -> None:
        # A call may wait its turn behind those of every gate.
        longest = max((each.timeout for each in self._config.providers.values()), default=0)
        with watched(f"gate {name}", 2 * longest * len(self._declarations)):
            await self._keep_running(name)

    async def _keep_running(self, name: str) -> None:
        while not self._stop.is_set():
            try:
                pause = min(await self.run_if_due(name), _POLL_SECONDS)
            except Stopping:
                return
            except StoreError:
                pause = RENEW_SECONDS  # Renewing logs it.
            except Exception:  # Left to rise, it would cut off the other gates' paid calls.
                log.exception("a run failed", extra={"gate": name})
                pause = _AFTER_FAULT_SECONDS
            await wait(self._stop, pause)

    async def run_if_due(self, name: str) -> float:
        """Return the seconds until it is worth asking again."""
        declaration = self._declarations[name]
        if (lease := self._leases.get(name)) is None:
            return _POLL_SECONDS
        record = await self._store.read(gates.get, name)
        now = self._clock()
        if (left := next_run(declaration, record, self._started_at) - now) > 0 and not is_ahead(
            record.last_run_at, now
        ):
            return left
        try:
            held = await self._run(declaration, lease)
            await lease.commit(lifecycle.finish, declaration, held, record.requested, self._clock())
        except leases.LeaseLost:
            return RENEW_SECONDS
        status = await self._store.read(gate_status, declaration, self._clock())
        if self._logged.get(name) != (state := (status.verdict, status.hold)):
            self._logged[name] = state
            fields = {"verdict": status.verdict, "pairs": status.pairs, "reason": status.reason}
            log.info("gate ran", extra={"gate": name} | fields)
        return 0

    async def _run(self, declaration: Declaration, lease: Lease) -> Held | None:
        try:
            run = Run(self._config, declaration, lease, self._replayer, self._clock)
            await run.on_schedule(self._rng)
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
