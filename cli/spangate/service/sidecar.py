"""The sidecar: receive, redact, spool and forward, with no store and no gate."""

import time

from prometheus_client.core import Metric

from spangate.service.collecting import start_collecting
from spangate.service.process import Process
from spangate_collector.forward.local import open_local
from spangate_collector.forward.media import MediaRelay
from spangate_collector.forward.series import spool_metrics
from spangate_core.config.settings import Settings
from spangate_core.errors import StoreError
from spangate_core.redact import load_key

# As for a store: a fault that no later write has confirmed may be over.
_FAULT_SECONDS = 30


def check_sidecar(settings: Settings) -> None:
    if not settings.config.forward:
        raise settings.config.fault(("forward",), "a sidecar needs a destination.")


async def start_sidecar(process: Process) -> None:
    settings = process.settings()
    key = load_key(settings.config, settings.environment, shared=True)
    outbox = await process.stack.enter_async_context(open_local(settings.config.data_dir))

    async def held() -> list[Metric]:
        return spool_metrics(process.settings().config, sum((await outbox.sizes()).values()))

    down_until = 0.0

    def wrote(fault: StoreError | None) -> None:
        nonlocal down_until
        down_until = time.monotonic() + _FAULT_SECONDS if fault else 0

    async def require_writable() -> list[Metric]:
        if time.monotonic() < down_until:
            raise StoreError("the spool cannot be written.")
        return []

    process.sources.append(held)
    relay = MediaRelay(process.settings, key, outbox, time.monotonic)
    await start_collecting(process, key, outbox, relay.keep, wrote)
    # Last, so that the sizes still show. No probe: an unready sidecar takes its pod out of service.
    process.sources.append(require_writable)
