"""Time, as Unix seconds. Whatever depends on it takes a clock as an argument."""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from spangate_core.pulse import beat

if TYPE_CHECKING:
    import asyncio

Clock = Callable[[], float]

HOUR = 3600
DAY = 24 * HOUR
DAYS_A_MONTH = 30


def iso(moment: float) -> str:
    """Return RFC 3339 in UTC, with a fraction only where there is one."""
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def day_of(moment: float) -> str:
    """Return the UTC date, such as ``2026-01-05``."""
    return iso(moment)[:10]


async def wait(event: "asyncio.Event", seconds: float) -> bool:
    """Sleep until ``event`` is set or ``seconds`` pass, and return whether it is set."""
    import asyncio  # Here, since `spangate --help` loads this module.

    beat(seconds)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
