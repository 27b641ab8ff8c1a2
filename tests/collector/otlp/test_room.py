import asyncio

import pytest

from spangate_collector.otlp import room as module
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.room import Room, RoomShare

SIZE = 2**20


@pytest.fixture
async def send():
    """Start a full-size request. Its body arrives when `arrive` is set."""
    room, tasks = Room(SIZE), []

    async def send(work=None):
        admitted, arrive, place = asyncio.Event(), asyncio.Event(), RoomShare(room)

        async def request():
            try:
                async with place.reading(SIZE):
                    admitted.set()
                    await (asyncio.sleep(0) if work else arrive.wait())
                if work:
                    await place.see_through(work.wait())
            finally:
                place.leave()

        tasks.append(task := asyncio.create_task(request()))
        task.admitted, task.arrive = admitted, arrive
        await settle()
        return task

    yield send
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def admitted(requests):
    return [n for n, request in enumerate(requests) if request.admitted.is_set()]


async def test_requests_wait_their_turn_and_give_their_room_back(send, monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 1000)
    requests = [await send() for _ in range(7)]
    assert admitted(requests) == [0, 1, 2]
    requests[3].cancel()
    await settle()
    requests[0].arrive.set()
    requests[1].cancel()
    await settle()
    assert admitted(requests) == [0, 1, 2, 4, 5]


async def test_waiting_is_bounded_in_number_and_time(send, monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 1000)
    monkeypatch.setattr(module, "_MOST_WAITING", 2)
    requests = [await send() for _ in range(6)]
    assert [request.done() for request in requests[3:]] == [True, False, False]
    monkeypatch.setattr(module, "_WAIT_SECONDS", 0)
    for request in requests[3], await send():
        with pytest.raises(Refused, match="in flight") as refused:
            await request
        assert refused.value.retryable


async def test_slow_readers_but_the_oldest_give_way_to_the_newest(send, monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 0.2)
    requests = [await send() for _ in range(8)]
    for slow in requests[1:3]:
        with pytest.raises(Refused, match="too slowly"):
            await slow
    await settle()
    assert admitted(requests) == [0, 1, 2, 6, 7]
    assert not requests[0].done()


async def test_a_sender_that_hangs_up_keeps_its_room_until_the_work_is_done(send):
    work = asyncio.Event()
    for request in [await send(work) for _ in range(3)]:
        request.cancel()
    late = await send()
    assert not late.admitted.is_set()
    work.set()
    await late.admitted.wait()
