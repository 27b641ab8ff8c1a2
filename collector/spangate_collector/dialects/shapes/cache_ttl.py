"""How many of a call's cache writes last an hour, which costs more than the usual minutes."""

from typing import Any

from spangate_collector.dialects.shapes.values import literal
from spangate_core.records.calls import token_count

#: Where a file's count goes. Its name is one that ``hour_writes`` reads.
HOUR_WRITES = "spangate.usage.cache_write_1h_tokens"


def hour_writes(usage: Any, name: str = "") -> int:
    """Each library nests the count its own way, but all have ``1h`` in its name."""
    match usage:
        case {"ttl": "1h", "inputTokens": count}:  # Bedrock's.
            return token_count(count) or 0
        case dict():
            return max((hour_writes(value, key) for key, value in usage.items()), default=0)
        case list():
            return max(map(hour_writes, usage), default=0)
        case str() if "1h" in usage and isinstance(found := literal(usage), dict):
            return hour_writes(found)
    return (token_count(usage) or 0) if "1h" in name else 0
