"""Two daemons on one store, on the manual clock."""

import asyncio
import random
import threading

import pytest

from spangate_core.store import Lane
from spangate_core.store.gates import leases
from spangate_gate.gates.daemon import Daemon
from spangate_gate.gates.lease import LEASE_SECONDS
from tests.support.daemon import tick


@pytest.fixture
async def standby(settings, store, clock):
    daemon = Daemon(
        settings(), {}, b"k" * 32, store, clock=clock, rng=random.Random(2), stop=asyncio.Event()
    )
    yield daemon
    await daemon.close()


async def test_a_standby_works_only_once_the_holder_has_let_go(world, standby, clock):
    await world.start()
    await world.traffic(20)
    clock.advance(LEASE_SECONDS - 1)
    await tick(standby)
    assert world.asked() == []
    await world.close()
    await tick(standby)
    assert (await world.status()).verdict == "meets_gate"


async def test_a_daemon_that_lost_its_lease_records_nothing(world, standby, clock, provider):
    asked, release = threading.Event(), threading.Event()
    provider.answer = lambda _body: asked.set() or (release.wait() and "yes")
    await world.start()
    await world.traffic(20)
    stalled = asyncio.create_task(tick(world.daemon))
    await asyncio.to_thread(asked.wait)
    clock.advance(LEASE_SECONDS)
    await standby.renew()
    release.set()
    await stalled
    status = await world.status()
    assert (status.pairs, status.last_run_at, len(world.asked())) == (0, None, 1)

    # What it paid for is in the cache all the same.
    await tick(standby)
    assert ((await world.status()).pairs, len(world.asked())) == (8, 8)


async def test_each_new_holder_raises_the_fence(store):
    def acquire(holder, now, gone=False):
        def take(connection):
            terms = {"until": now + 10, "is_free": lambda held: gone or held.expires_at <= now}
            stored = leases.holdings(connection)
            return leases.acquire(connection, ["g"], holder, stored=stored, **terms).get("g")

        return store.commit(Lane.GATES, take)

    steps = ("a", 0), ("b", 9), ("a", 30), ("b", 40), ("a", 41), ("a", 41, True)
    assert [await acquire(*step) for step in steps] == [1, None, 1, 2, None, 3]
