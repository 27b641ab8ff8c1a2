import asyncio
import contextlib
import gzip
import random

import pytest

from spangate_collector.otlp.prepare import Arrival
from spangate_collector.otlp.retries import SlowRequests
from spangate_collector.otlp.signals import TRACES


@pytest.mark.parametrize(
    ("seconds", "fails", "answers"),
    [(10, False, [1, 1, 1]), (0, False, [1, 2, 3]), (10, True, [None, 2, 3])],
)
async def test_only_a_slow_request_that_was_kept_answers_its_retries(
    clock, seconds, fails, answers
):
    requests, tries, begun, ended = SlowRequests(clock), [], asyncio.Event(), asyncio.Event()

    async def keep():
        tries.append(number := len(tries) + 1)
        if number == 1:
            begun.set()
            await ended.wait()
            if fails:
                raise OSError
        return number

    async def send(filler=b"x"):
        with contextlib.suppress(OSError):
            return await requests.once(Arrival(TRACES, filler * 2**20, "identity"), keep)

    first = asyncio.create_task(send())
    await begun.wait()
    clock.advance(seconds)
    again = asyncio.create_task(send())
    await asyncio.wait([again], timeout=0.05)
    ended.set()
    assert [await first, await again, await send()] == answers
    assert await send(b"y") == answers[-1] + 1


async def test_a_retry_is_known_though_it_is_small_and_packed_anew(clock):
    requests, tries = SlowRequests(clock), []
    body = random.Random(1).randbytes(2**16)

    async def keep():
        clock.advance(10)
        tries.append(len(tries) + 1)
        return tries[-1]

    sent = [gzip.compress(each, mtime=at) for at, each in enumerate([body, body, body + b"x"])]
    assert [await requests.once(Arrival(TRACES, each, "gzip"), keep) for each in sent] == [1, 1, 2]
