"""Transactions. Writers that arrive together share one commit, since a durable one takes 4 ms."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, func, select

from spangate_core.errors import StoreError
from spangate_core.pulse import beat
from spangate_core.store.engine.driver import LOCK_SPACE, Driver, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

_MAX_GROUP = 256
# It must lapse by itself: a replica that is not ready is sent nothing to write.
_FAULT_SECONDS = 30


class Lane(IntEnum):
    """Transactions of one lane run one at a time, across all processes."""

    #: These two are the exceptions. This one only adds requests to the spool.
    RECEIVING = -1
    #: These enter ``CURATION`` before they write. See ``turns``.
    PREPARING = 0
    SCHEMA = 1
    SPOOL = 2
    CURATION = 3
    GATES = 4


def hold(connection: Connection, lane: Lane) -> None:
    """Enter a lane of a higher number, for the rest of the transaction."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(LOCK_SPACE, lane)))


def hold_gates(connection: Connection) -> None:
    """Keep gates out of a transaction in ``Lane.CURATION`` that moves or removes their cases."""
    hold(connection, Lane.GATES)


@dataclass(frozen=True, slots=True)
class _Job:
    work: Callable[[Connection], Any]
    result: asyncio.Future[Any]


class Database:
    def __init__(self, driver: Driver) -> None:
        self.name = driver.name
        self._driver = driver
        self._jobs: defaultdict[Lane, list[_Job]] = defaultdict(list)
        self._write_fault: tuple[float, str] | None = None
        self._writers: dict[Lane, asyncio.Task[None]] = {}
        # SQLite has one writer. A queue here is fair, where its busy handler sleeps and starves.
        self._turn = asyncio.Lock() if driver.has_one_writer else contextlib.nullcontext()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run ``query`` on one snapshot of the store."""
        beat()
        # Cancelling a statement half-way would cost the pool its connection.
        reading = asyncio.ensure_future(
            self._driver.read(lambda connection: query(connection, *args, **kwargs))
        )
        try:
            return await asyncio.shield(reading)
        finally:
            if not reading.done():
                await asyncio.gather(reading, return_exceptions=True)

    async def commit(
        self,
        lane: Lane,
        work: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run ``work`` and return once it is durable. Cancelling the caller does not stop it.

        ``work`` runs again if another job of its group fails, so it must change only the store.
        """
        beat()
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs[lane].append(_Job(lambda connection: work(connection, *args, **kwargs), result))
        if lane not in self._writers:
            self._writers[lane] = asyncio.create_task(self._write(lane))
        return await result

    async def require_writable(self) -> None:
        """Raise if the last commit failed a moment ago. A full disk can still be read."""
        if self._write_fault and time.monotonic() < self._write_fault[0] + _FAULT_SECONDS:
            raise StoreError(self._write_fault[1])

    async def close(self) -> None:
        await asyncio.gather(*self._writers.values())
        await self._driver.close()

    async def _write(self, lane: Lane) -> None:
        waiting = self._jobs[lane]
        # A second job would prepare, and wait for others, in the lane that the first has entered.
        most = 1 if lane is Lane.PREPARING else _MAX_GROUP
        try:
            while waiting:
                async with self._turn:
                    group, waiting[:] = waiting[:most], waiting[most:]
                    await self._deliver(lane, group)
        finally:
            del self._writers[lane]

    async def _deliver(self, lane: Lane, group: list[_Job]) -> None:
        try:
            values = await self._driver.write(lane, lambda opened: [j.work(opened) for j in group])
        except Exception as error:
            if isinstance(error, Unavailable):
                self._write_fault = time.monotonic(), str(error)
            # One job's fault must not fail the others; the store's own fault fails them all.
            blameless = len(group) > 1 and not isinstance(error, Unavailable)
            for job in group:
                if blameless:
                    await self._deliver(lane, [job])
                elif not job.result.cancelled():
                    job.result.set_exception(error)
        else:
            self._write_fault = None
            for job, value in zip(group, values, strict=True):
                if not job.result.cancelled():
                    job.result.set_result(value)
