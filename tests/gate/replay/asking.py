"""What the tests of this folder share."""

import asyncio
import time

from tests.support.spangate import PATIENCE

#: In nano-dollars: 100 tokens in and 10 out, at $1 and $4 a million.
USUAL = 140_000
#: The fake bills the check of the output limit as a usual call.
CHECK = USUAL
#: The 134 bytes of the request for "q" and 1,024 more as input, and 4,096 tokens of output.
WORST = (134 + 1024) * 1000 + 4096 * 4000
FREE = {"small": {"price": {"input": 0, "output": 0}}}


async def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.005)
