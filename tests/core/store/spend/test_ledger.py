import asyncio
import uuid

import pytest

from spangate_core.clock import DAY
from spangate_core.store import Lane, open_store
from spangate_core.store.spend import ledger
from spangate_core.store.spend.ledger import (
    Account,
    Balance,
    Limit,
    Line,
    ReservationRefused,
    Window,
    Wish,
)

ACCOUNT = Account("g", "small", "replay")


def wish(amount, *limits, account=ACCOUNT, fingerprint=None, **windows):
    own = uuid.uuid4().hex
    return Wish(
        id=own,
        account=account,
        amount=amount,
        limits=[*limits, *(Limit(Window(window), limit) for window, limit in windows.items())],
        fingerprint=fingerprint or own,
        lifetime=60,
    )


@pytest.fixture
def reserve_all(store, clock):
    def reserve_all(*wishes, on=store, holder="alive", gone=()):
        options = {"holder": holder, "is_gone": gone.__contains__, "now": clock()}
        return on.commit(Lane.GATES, ledger.reserve, wishes, **options)

    return reserve_all


@pytest.fixture
def reserve(store, reserve_all):
    """Return a reservation's id, or its refusal."""

    async def reserve(amount, on=store, **limits):
        asked = wish(amount, **limits)
        return (await reserve_all(asked, on=on))[0] or asked.id

    return reserve


@pytest.fixture
def settle(store):
    return lambda reservation, cost: store.commit(Lane.GATES, ledger.settle, {reservation: cost})


@pytest.fixture
def balances(store, clock):
    async def read():
        return list((await store.read(ledger.balances, clock())).values())

    return read


@pytest.mark.parametrize(("cost", "booked", "assumed"), [(30, 30, 0), (0, 0, 0), (None, 100, 100)])
async def test_a_reservation_is_settled_once(
    store, reserve, settle, balances, cost, booked, assumed
):
    reservation = await reserve(100)
    assert await balances() == [Balance(0, 100)] * 3
    await settle(reservation, cost)
    await settle(reservation, 7)
    assert await balances() == [Balance(booked, 0)] * 3
    assert await store.read(ledger.lines) == [Line("2026-01-05", ACCOUNT, 1, booked, assumed)]


async def test_a_limit_can_be_reached_but_not_passed(reserve, settle):
    limit = 10**18  # The largest budget, which no float holds to the nano-dollar.
    first = await reserve(limit - 40, daily=limit)
    assert await reserve(41, daily=limit) == ReservationRefused(
        Limit(Window.DAILY, limit), busy=True
    )
    await settle(first, None)
    assert await reserve(41, daily=limit) == ReservationRefused(
        Limit(Window.DAILY, limit), busy=False
    )
    assert isinstance(await reserve(40, daily=limit), str)
    assert isinstance(await reserve(0, daily=1), str)


async def test_a_refusal_names_the_window_that_stays_shut_longest(reserve):
    await reserve(5)
    refusal = await reserve(10, daily=9, monthly=9, total=12)
    assert refusal == ReservationRefused(Limit(Window.MONTHLY, 9), busy=False)


async def test_a_cost_belongs_to_the_day_of_its_reservation(clock, reserve, settle, balances):
    reservation = await reserve(100)
    clock.advance(DAY)
    await settle(reservation, 30)
    assert [each.booked for each in await balances()] == [0, 30, 30]
    clock.advance(26 * DAY)
    assert [each.booked for each in await balances()] == [0, 0, 30]


async def test_a_clock_set_back_opens_no_fresh_window(clock, reserve, settle):
    await settle(await reserve(100), 100)
    clock.advance(-10 * DAY)
    assert await reserve(1, daily=100) == ReservationRefused(Limit(Window.DAILY, 100), busy=False)


async def test_expired_reservations_are_booked_in_full(store, clock, reserve, settle, balances):
    first, _ = await reserve(60), await reserve(40)
    clock.advance(59)
    assert await reserve(1, daily=100) == ReservationRefused(Limit(Window.DAILY, 100), busy=True)
    clock.advance(1)
    assert await reserve(1, daily=100) == ReservationRefused(Limit(Window.DAILY, 100), busy=False)
    await settle(first, 1)
    assert await balances() == [Balance(100, 0)] * 3
    assert await store.read(ledger.lines) == [Line("2026-01-05", ACCOUNT, 2, 100, 100)]


async def test_two_processes_cannot_both_take_the_last_of_a_budget(store, configure, reserve):
    async def take(on):
        return [await reserve(10, on, total=255) for _ in range(10)]

    async with open_store(configure()) as second:
        taken = await asyncio.gather(*map(take, [store, second] * 2))
    assert sum(isinstance(answer, str) for answers in taken for answer in answers) == 25


async def test_wishes_that_come_together_count_against_each_other(reserve_all, balances):
    first = wish(60, daily=100, fingerprint="same")
    rest = wish(1, fingerprint="same"), wish(41, daily=100), wish(40, daily=100)
    twin, no_room = (
        ReservationRefused(None, busy=True),
        ReservationRefused(Limit(Window.DAILY, 100), busy=True),
    )
    assert await reserve_all(first, *rest) == [None, twin, no_room, None]
    assert await reserve_all(wish(0, fingerprint="same")) == [twin]
    assert await balances() == [Balance(0, 100)] * 3


@pytest.mark.parametrize("share", [False, True])
async def test_a_gates_limit_counts_its_own_calls_and_a_share_may_be_passed_once(
    reserve_all, share
):
    limit, other = Limit(Window.DAILY, 100, "g", share), Account("h", "small", "replay")
    answers = await reserve_all(wish(500, account=other), *(wish(60, limit) for _ in range(3)))
    assert [each is None for each in answers] == [True, True, share, False]


async def test_the_calls_of_the_dead_are_booked_and_unsent_ones_are_not(
    store, reserve_all, balances
):
    unsent = wish(7)
    await reserve_all(wish(60), holder="dead")
    await reserve_all(wish(30), unsent)
    await store.commit(Lane.GATES, ledger.release, [unsent.id])
    await reserve_all(gone=["dead"])
    assert await balances() == [Balance(60, 30)] * 3
    assert await store.read(ledger.lines) == [Line("2026-01-05", ACCOUNT, 1, 60, 60)]
