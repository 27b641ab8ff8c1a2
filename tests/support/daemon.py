"""Drive a daemon a step at a time."""

import asyncio


async def tick(daemon):
    """Run the gates that are due, and return when they have finished."""
    await daemon.renew()
    await asyncio.gather(*map(daemon.run_if_due, daemon._declarations))
