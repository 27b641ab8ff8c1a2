"""A provider's limits on requests and tokens a minute."""

import orjson

from spangate_core.clock import Clock
from spangate_core.config import Provider
from spangate_core.records.calls import BYTES_A_TOKEN
from spangate_gate.providers.api import Prepared


class RateLimiter:
    """Spaces calls evenly, with no burst: providers enforce a minute's limit over seconds too."""

    def __init__(self, provider: Provider, clock: Clock) -> None:
        self._requests, self._tokens = provider.requests_per_minute, provider.tokens_per_minute
        self._clock = clock
        self._free_at = clock()

    def book(self, prepared: Prepared) -> float:
        """Take the next turn, and return the seconds until it comes."""
        minutes = 1 / self._requests if self._requests else 0
        if self._tokens:
            # The output limit counts in full, since providers admit a call before they know better.
            tokens = len(orjson.dumps(prepared.body)) / BYTES_A_TOKEN + prepared.output_limit
            minutes = max(minutes, tokens / self._tokens)
        now = self._clock()
        turn = max(now, self._free_at)
        self._free_at = turn + minutes * 60
        return turn - now
