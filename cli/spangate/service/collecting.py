"""Receive and forward: all of a sidecar, and the front of a hub. It imports no store."""

import asyncio
import contextlib
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from urllib.parse import urlsplit

from prometheus_client.core import Metric

from spangate.service.process import Process
from spangate_collector.forward.forwarder import Forwarder, connect, headers_of
from spangate_collector.forward.outbox import Outbox
from spangate_collector.forward.series import ForwardSeries, queue_metrics
from spangate_collector.otlp.prepare import Redacted
from spangate_collector.otlp.receivers import receive
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError, StoreError
from spangate_core.net.access import INGEST_ROLES, require_guarded
from spangate_core.net.tls import read_authority
from spangate_core.records.media import CaughtMedia
from spangate_core.redact import key_fingerprint

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 2
_STILL_SENDING = "still sending; these bytes are lost if the spool is deleted"


def check_collecting(settings: Settings) -> None:
    for listener in ("otlp_grpc", "otlp_http"):
        require_guarded(settings, listener, INGEST_ROLES)
    own = {str(settings.config.listen.otlp_grpc), str(settings.config.listen.otlp_http)}
    for destination in settings.config.forward:
        if urlsplit(destination.endpoint).netloc.replace("localhost", "127.0.0.1") in own:
            raise ConfigError(
                f"{destination.endpoint} is this process's own address, so data would go round in "
                "a circle. Forward to the hub, or change `listen`."
            )
        headers_of(destination, settings.environment)
        if destination.ca_file:
            read_authority(destination.ca_file)


async def start_collecting(
    process: Process,
    key: bytes,
    outbox: Outbox,
    keep_media: Callable[[Sequence[CaughtMedia]], Awaitable[bool]],
    wrote: Callable[[StoreError | None], None] = lambda _fault: None,
) -> asyncio.Event:
    """Return an event that is set once the receivers have closed, and the spool can only shrink.

    ``wrote`` is told how each write of a request went.
    """
    series, closed = ForwardSeries(process.registry), asyncio.Event()

    async def spool(signal: str, request: Redacted) -> bool:
        try:
            if request.media and not await keep_media(request.media):
                return False
            if not request.parts:
                return True
            admission = await outbox.push(process.settings().config, signal, *request.parts)
        except StoreError as fault:
            wrote(fault)
            raise
        wrote(None)
        for destination in admission.dropped if admission else ():
            series.count(destination, "dropped")
        return admission is not None

    async def queues() -> list[Metric]:
        return queue_metrics(process.settings().config, await outbox.sizes())

    async def close_receivers() -> None:
        await process.stop.wait()
        await receivers.aclose()
        closed.set()

    @contextlib.asynccontextmanager
    async def forwarders(settings: Settings) -> AsyncIterator[list[Forwarder]]:
        async with contextlib.AsyncExitStack() as stack:
            made = []
            for destination in settings.config.forward:
                sender = connect(destination, settings.environment, key_fingerprint(key))
                stack.push_async_callback(sender.close)
                series.start(destination.label)
                made.append(Forwarder(destination, sender, outbox, series, random.Random()))
            yield made

    async def forward() -> None:
        async for settings, ended in process.live.generations():
            async with forwarders(settings) as current, asyncio.TaskGroup() as group:
                for each in current:
                    group.create_task(each.run(ended))
                await ended.wait()
        try:
            async with forwarders(process.settings()) as last:
                await closed.wait()
                draining = asyncio.gather(*(each.drain() for each in last))
                try:
                    # A pod that is killed at the end of its grace period has no last word.
                    while not (await asyncio.wait([draining], timeout=_REMINDER_SECONDS))[0]:
                        with contextlib.suppress(StoreError):
                            await _warn_of(
                                outbox,
                                "still sending; these bytes are lost if the spool is deleted",
                            )
                finally:
                    draining.cancel()
                    await draining
        finally:
            with contextlib.suppress(StoreError):
                await _warn_of(outbox, "stopping with data unsent; it lasts as long as the spool")

    configured = {destination.label for destination in process.settings().config.forward}
    note = "data waits for a destination that is gone; give another its name to send it"
    await _warn_of(outbox, note, but=configured)
    receivers = await process.stack.enter_async_context(contextlib.AsyncExitStack())
    listening = receive(process.settings, key, spool, process.registry)
    process.addresses |= await receivers.enter_async_context(listening)
    process.sources.append(queues)
    process.jobs += [close_receivers, forward]
    return closed


async def _warn_of(outbox: Outbox, message: str, but: Collection[str] = ()) -> None:
    for name, size in (await outbox.sizes()).items():
        if size and name not in but:
            log.warning(message, extra={"destination": name, "bytes": size})
