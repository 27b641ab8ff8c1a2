"""Know a large request that is sent again because the answer to it took too long.

Redacted anew each time, it would take too long each time, and its sender would never stop.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

from spangate_collector.otlp.prepare import Arrival
from spangate_core.clock import Clock

# Text that repeats itself packs to a small part of its size.
_LARGE_BYTES, _LARGE_PACKED_BYTES = 2**20, 2**16
# It holds the time, and an exporter may pack each try anew.
_GZIP_HEADER_BYTES = 10
# Exporters wait 5 s or more. A stock Collector retries for five minutes.
_SLOW_SECONDS, _REMEMBERED_SECONDS = 2, 300


class SlowRequests:
    def __init__(self, elapsed: Clock) -> None:
        self._elapsed = elapsed
        #: By signal and digest: when each began, and its response, or ``None`` if it failed.
        self._known: dict[tuple[str, bytes], tuple[float, asyncio.Future[Any]]] = {}

    async def once(self, arrival: Arrival, keep: Callable[[], Awaitable[Any]]) -> Any:
        """Return the response to an earlier, slow copy of the request, else that of ``keep``."""
        is_packed = arrival.encoding not in ("", "identity")
        if len(arrival.body) < (_LARGE_PACKED_BYTES if is_packed else _LARGE_BYTES):
            return await keep()
        key = arrival.signal.name, await asyncio.to_thread(_digest, arrival)
        began, loop = self._elapsed(), asyncio.get_running_loop()
        if earlier := self._known.get(key):
            is_retry = began - earlier[0] >= _SLOW_SECONDS
            response = await asyncio.shield(earlier[1]) if is_retry else None
            return await keep() if response is None else response
        answered, response = loop.create_future(), None
        self._known[key] = began, answered
        try:
            response = await keep()
        finally:
            answered.set_result(response)
            if response is not None and self._elapsed() - began >= _SLOW_SECONDS:
                loop.call_later(_REMEMBERED_SECONDS, self._known.pop, key)
            else:
                del self._known[key]
        return response


def _digest(arrival: Arrival) -> bytes:
    start = _GZIP_HEADER_BYTES if arrival.encoding == "gzip" else 0
    return hashlib.sha256(memoryview(arrival.body)[start:]).digest()
