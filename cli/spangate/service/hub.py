"""The roles that work on the store: its opening, and the collector that curates."""

import contextlib
from collections.abc import Sequence

from prometheus_client.core import Metric

from spangate.access.store_key import keyed_store
from spangate.service.collecting import start_collecting
from spangate.service.process import Process
from spangate_collector.curate.retention import Retention
from spangate_collector.forward.series import spool_metrics
from spangate_collector.forward.stored import StoredOutbox
from spangate_collector.metrics import curation_metrics
from spangate_collector.otlp.media import wanted, wishes_of
from spangate_collector.pipeline import Pipeline
from spangate_core.errors import StoreError
from spangate_core.pulse import watched
from spangate_core.records.media import CaughtMedia
from spangate_core.store import Connection, Database, Lane
from spangate_core.store.cases import conversations, media
from spangate_core.store.intake import spool
from spangate_core.store.upkeep import dates


async def attach_store(process: Process) -> tuple[Database, bytes]:
    """Return the store and the redaction key that it is filled under."""
    store, key = await process.stack.enter_async_context(keyed_store(process.settings()))
    process.probes += [lambda: store.read(spool.size), store.require_writable]

    def series(connection: Connection) -> list[Metric]:
        held = spool_metrics(process.settings().config, spool.size(connection))
        return curation_metrics(connection) + held

    async def stored_series() -> list[Metric]:
        await store.require_writable()
        return await store.read(series)

    process.sources.append(stored_series)
    return store, key


async def start_curating(process: Process, store: Database, key: bytes) -> None:
    async def keep_media(caught: Sequence[CaughtMedia]) -> bool:
        config = process.settings().config
        if chosen := wanted(caught, wishes_of(config)):
            await store.commit(
                Lane.SPOOL, media.hold, chosen, config.limits.media_size, process.clock()
            )
        return True  # Spans are not refused for want of room for their images.

    closed = await start_collecting(process, key, StoredOutbox(store, process.clock), keep_media)

    async def curate() -> None:
        async for settings, ended in process.live.generations():
            # A shorter conversation_idle also applies to the conversations that are waiting.
            now, waits = process.clock(), settings.config.curation
            idle = waits.conversation_idle
            with contextlib.suppress(StoreError):
                await store.commit(Lane.CURATION, conversations.end_all, now + idle)
                await store.commit(Lane.CURATION, dates.bring_back, now, max(idle, waits.settle))
            with watched("curation"):
                await Pipeline(settings.config, store, process.clock, samples=True).run(ended)
        await closed.wait()
        with contextlib.suppress(StoreError):
            # A replica on its way out must not take the sorting back from its successor.
            await Pipeline(process.settings().config, store, process.clock, sorts=False).catch_up()

    async def retain() -> None:
        async for settings, ended in process.live.generations():
            with watched("retention"):
                await Retention(settings.config, store, process.clock).run(ended)

    process.jobs += [curate, retain]
