"""A sidecar's way with inline media: it goes only to the hubs that ask for it."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from spangate_collector.forward.forwarder import connect
from spangate_collector.forward.outbox import Outbox
from spangate_collector.forward.sender import SendOutcome
from spangate_collector.otlp.media import Wishes, carriers, wanted, wishes_in
from spangate_collector.otlp.signals import LOGS, SIGNALS
from spangate_core.clock import Clock
from spangate_core.config.network import Destination
from spangate_core.config.settings import Settings
from spangate_core.records.media import CaughtMedia
from spangate_core.redact import key_fingerprint

# The application's exporter waits meanwhile.
_ASK_EVERY_SECONDS, _PATIENCE_SECONDS = 10, 2


class MediaRelay:
    def __init__(
        self, settings: Callable[[], Settings], key: bytes, outbox: Outbox, elapsed: Clock
    ) -> None:
        self._settings = settings
        self._key = key
        self._outbox = outbox
        self._elapsed = elapsed
        #: By endpoint. The last answer stands through an outage.
        self._wishes: dict[str, Wishes] = {}
        self._ask_at = elapsed()
        self._asking = asyncio.Lock()

    async def keep(self, caught: Sequence[CaughtMedia]) -> bool:
        """Queue media ahead of its spans. Return false if there is no room."""
        settings = self._settings()
        config = settings.config
        async with self._asking:
            if self._elapsed() >= self._ask_at:
                await asyncio.gather(*(self._ask(each, settings) for each in config.forward))
                self._ask_at = self._elapsed() + _ASK_EVERY_SECONDS
        for hub in config.forward:
            if chosen := wanted(caught, self._wishes.get(hub.endpoint, {})):
                only = [
                    each.model_copy(update={"signals": [LOGS.name] if each is hub else []})
                    for each in config.forward
                ]
                narrowed = config.model_copy(update={"forward": only})
                parts = await asyncio.to_thread(carriers, chosen)
                if await self._outbox.push(narrowed, LOGS.name, *parts) is None:
                    return False
        return True

    async def _ask(self, destination: Destination, settings: Settings) -> None:
        sender = connect(destination, settings.environment, key_fingerprint(self._key))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    result = await sender.send(SIGNALS[destination.signals[0]], b"")
                if result.outcome is SendOutcome.SENT:
                    self._wishes[destination.endpoint] = wishes_in(result.answer, self._key)
        finally:
            await sender.close()
