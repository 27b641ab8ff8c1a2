"""The store holds dates from a wrong clock, or the clock is behind the store's dates."""

import asyncio
import random
from datetime import UTC, datetime

import pytest

from spangate_core.clock import DAY, HOUR
from spangate_core.store import Lane
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import Account, Wish
from spangate_core.timekeeping import Renewals
from spangate_gate.gates.daemon import Daemon
from spangate_gate.gates.lease import LEASE_SECONDS
from tests.support.databases import ON_BOTH, database  # noqa: F401

YEAR = 365 * DAY


@pytest.fixture
def reserve(store, clock):
    def reserve(*amounts):
        account = Account("g", "small", "replay")
        wishes = [
            Wish(id="id", account=account, amount=amount, limits=[], fingerprint="f", lifetime=60)
            for amount in amounts
        ]
        terms = {"holder": "elsewhere", "is_gone": lambda _holder: False, "now": clock()}
        return store.commit(Lane.GATES, ledger.reserve, wishes, **terms)

    return reserve


@ON_BOTH
async def test_spend_that_is_dated_ahead_holds_only_the_day_and_month_that_find_it(
    store, clock, reserve
):
    async def spend(amount, *date):
        await on(*date)
        await reserve(amount)
        await store.commit(Lane.GATES, ledger.settle, {"id": None})

    async def on(*date):
        clock.now = datetime(*date, tzinfo=UTC).timestamp()
        await reserve()
        whole, own = [await store.read(ledger.balances, clock(), gate) for gate in (None, "g")]
        assert whole == own
        return [each.booked for each in whole.values()]

    await spend(7, 2026, 2, 20)
    await spend(100, 2027, 1, 5)
    assert await on(2026, 1, 5) == await on(2026, 1, 5, 23) == [107, 107, 107]
    assert await on(2026, 1, 6) == [0, 107, 107]
    assert await on(2026, 2, 1) == [0, 7, 107]
    await spend(30, 2027, 1, 5)  # Once more.
    assert await on(2026, 2, 1) == [137, 137, 137]
    assert await on(2026, 2, 2) == [0, 137, 137]
    assert await on(2026, 1, 1) == [137, 137, 137]
    assert await on(2027, 1, 5) == [130, 130, 137]


async def test_a_reservation_that_is_dated_ahead_does_not_block_its_question(store, clock, reserve):
    clock.advance(YEAR)
    await reserve(100)
    clock.advance(-YEAR)
    assert await reserve(5) == [None]
    assert [line.assumed for line in await store.read(ledger.lines)] == [100]


async def test_a_lease_that_is_dated_ahead_lasts_only_while_it_is_renewed(
    world, settings, store, clock, monkeypatch
):
    await world.traffic(20)
    monkeypatch.setattr("spangate_gate.gates.daemon.Renewals", lambda s: Renewals(s, clock))
    holder = Daemon(
        settings(),
        {},
        b"k" * 32,
        store,
        clock=lambda: clock() + YEAR,
        rng=random.Random(2),
        stop=asyncio.Event(),
    )
    await holder.renew()
    await world.start()
    clock.advance(LEASE_SECONDS - 1)
    await holder.renew()
    assert (await world.tick(after=1)).pairs == 0
    assert (await world.tick(after=LEASE_SECONDS - 1)).pairs == 0
    assert (await world.tick(after=1)).verdict == "meets_gate"
    await holder.close()


@pytest.mark.parametrize("jump", [5 * HOUR, YEAR])
async def test_a_pass_that_is_dated_ahead_is_still_watched_on_schedule(world, clock, jump):
    clock.advance(jump)
    await world.traffic(8)
    await world.start()
    assert (await world.tick()).verdict == "meets_gate"
    clock.advance(-jump)
    await world.traffic(7)
    assert [(await world.tick()).watch_pairs for _ in range(2)] == [5, 5]
    assert (await world.next_run()).watch_pairs == 7


async def test_a_clock_set_back_does_not_bring_an_old_revision_back(world, clock):
    await world.traffic(10, tags={"spangate.revision": "1"}, ago=DAY)
    await world.traffic(50, tags={"spangate.revision": "2"})
    await world.start()
    assert (await world.tick()).revision == "2"
    status = await world.tick(after=-5 * HOUR)
    assert (status.verdict, status.revision, status.verdict_changes) == ("meets_gate", "2", 1)


async def test_a_look_that_is_dated_ahead_is_not_trusted(world, clock):
    clock.advance(YEAR)
    await world.traffic(12)
    await world.look()
    clock.advance(-DAY)
    assert (await world.look()).stored
    clock.advance(DAY - YEAR)
    assert (await world.look()).status.verdict == "insufficient_data"
