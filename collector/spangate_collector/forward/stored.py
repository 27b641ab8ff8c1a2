"""A hub's queues, which are tables in the store, so that any replica can empty them."""

from collections.abc import Sequence

from spangate_collector.forward.outbox import BATCH_BYTES, BATCH_ROWS, Admission, Queued, admit
from spangate_collector.otlp.signals import METRICS
from spangate_core.clock import Clock
from spangate_core.config import Config
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.intake import outbox, spool


class StoredOutbox:
    def __init__(self, store: Database, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def push(self, config: Config, signal: str, *parts: bytes) -> Admission | None:
        """Queue a request for curation and for every destination, or for none of them."""

        def push(connection: Connection) -> Admission | None:
            sizes, size = outbox.sizes(connection) if config.forward else {}, sum(map(len, parts))
            if (admission := admit(config, sizes, signal, size)) is None:
                return None
            requests, limit = [(signal, part) for part in parts], config.limits.spool_size
            if signal != METRICS.name and not spool.push(
                connection, requests, limit, self._clock()
            ):
                return None
            for part in parts:
                outbox.push(connection, admission.queued, signal, part)
            return admission

        return await self._store.commit(Lane.SPOOL if config.forward else Lane.RECEIVING, push)

    async def take(self, destination: str, seconds: float) -> list[Queued]:
        now = self._clock()
        # Asked first without the write lock, since the answer is mostly no.
        if not await self._store.read(outbox.available, destination, now, 1):
            return []
        return await self._store.commit(
            Lane.SPOOL,
            outbox.take,
            destination,
            now=now,
            until=now + seconds,
            rows=BATCH_ROWS,
            size=BATCH_BYTES,
        )

    async def finish(self, destination: str, done: Sequence[int], undone: Sequence[int]) -> None:
        await self._store.commit(Lane.SPOOL, outbox.finish, destination, done, undone)

    async def put_last(self, id: int) -> None:
        await self._store.commit(Lane.SPOOL, outbox.put_last, id)

    async def sizes(self) -> dict[str, int]:
        return await self._store.read(outbox.sizes)
