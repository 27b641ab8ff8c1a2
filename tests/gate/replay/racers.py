"""Eight processes that ask questions until the budget is spent. Each question names its process.

Every tenth goes to the model "late", and the rest to "small".

Usage: python -m tests.gate.replay.racers CONFIG
"""

import asyncio
import itertools
import multiprocessing
import os
import sys
import time
from pathlib import Path

from spangate_core.config import load_config
from spangate_core.records.calls import Request
from spangate_core.redact import Redactor
from spangate_core.store import open_store
from spangate_core.store.spend.ledger import Account
from spangate_gate.holds import Held, Lack
from spangate_gate.replay import plan
from spangate_gate.replay.replayer import Replayer

PROCESSES = 8


async def race(config, start):
    numbers = itertools.count()

    async def work():
        for number in numbers:
            request = Request([{"role": "user", "content": f"{os.getpid()} {number}"}])
            model = "late" if number % 10 == 3 else "small"
            try:
                await replayer.ask(Account("g", model, "replay"), request)
            except Held as held:
                if held.cause is Lack.BUDGET:
                    return
                await asyncio.sleep(0.1)

    async with open_store(config) as store:
        redactor = Redactor(b"k" * 32, config)
        replayer = Replayer(config, {}, store, redactor, time.time, asyncio.Event())
        start.wait()
        workers = 2 * config.providers["fake"].concurrency  # More than may hold a reservation.
        await asyncio.gather(*(work() for _ in range(workers)))
        await replayer.close()


def main():
    plan.RUNAWAY_TOKENS = 0  # Or so small a cap would have them call one at a time.
    # Forked, so that the imports are paid for once.
    config, forking = load_config(Path(sys.argv[1]), {}), multiprocessing.get_context("fork")
    start = forking.Barrier(PROCESSES)
    racers = [
        forking.Process(target=lambda: asyncio.run(race(config, start))) for _ in range(PROCESSES)
    ]
    for racer in racers:
        racer.start()
    while forking.active_children():  # Also reaps the killed, which would pass for alive.
        time.sleep(0.02)
    print(*sorted(racer.exitcode for racer in racers))


if __name__ == "__main__":
    main()
