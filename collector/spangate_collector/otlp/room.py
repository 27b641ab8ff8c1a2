"""Bound the memory of requests in flight. One that finds no room waits, unread, with its sender."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from spangate_collector.otlp.refusals import Refusal, Refused, not_whole

T = TypeVar("T")

BODY_SECONDS = 60
# Under the 10 s that exporters wait, so that they hear a refusal and retry.
_WAIT_SECONDS = 5
#: How long a body may take to arrive while others wait for its room.
_TURN_SECONDS = 1
_FULL_REQUESTS, _MOST_WAITING = 3, 256
# A request costs this much whatever its size, which bounds the number of small ones.
_LEAST_BYTES, _LEAST_ROOM = 2**16, 2**20


class Room:
    """First come, first served, except that a slow reader's room goes to the last to come.

    Stalled senders look like any other until they are read. In strict order, a good one behind
    many of them would never have its turn.
    """

    def __init__(self, request_size: int) -> None:
        self._free = _FULL_REQUESTS * max(request_size, _LEAST_ROOM)
        self._waiting: dict[RoomShare, tuple[int, asyncio.Future[bool]]] = {}
        #: With the time at which each began, oldest first.
        self._readers: dict[RoomShare, tuple[float, asyncio.Timeout]] = {}
        self._watch: asyncio.TimerHandle | None = None

    @contextlib.asynccontextmanager
    async def reading(self, place: "RoomShare", size: int) -> AsyncIterator[None]:
        await self._enter(place, max(size, _LEAST_BYTES))
        try:
            async with asyncio.timeout(BODY_SECONDS) as deadline:
                self._readers[place] = asyncio.get_running_loop().time(), deadline
                yield
        except TimeoutError:
            self.resize(place, 0, newest_first=True)
            raise not_whole() from None
        finally:
            self._readers.pop(place, None)

    def resize(self, place: "RoomShare", size: int, *, newest_first: bool = False) -> None:
        self._free += place.size - size
        place.size = size
        self._admit(newest_first=newest_first)

    async def _enter(self, place: "RoomShare", size: int) -> None:
        loop = asyncio.get_running_loop()
        if not self._waiting and size <= self._free:
            self.resize(place, size)
            return
        if len(self._waiting) >= _MOST_WAITING:
            self._answer(next(iter(self._waiting)), admitted=False)
        turn = loop.create_future()
        self._waiting[place] = size, turn
        self._watch = self._watch or loop.call_later(_TURN_SECONDS / 4, self._end_slow_turns)
        try:
            await asyncio.wait([turn], timeout=_WAIT_SECONDS)
        finally:
            self._waiting.pop(place, None)
        if not (turn.done() and turn.result()):
            raise Refused(Refusal.UNAVAILABLE, "too many requests are in flight. Retry.")

    def _admit(self, *, newest_first: bool) -> None:
        while self._waiting:
            place = next(reversed(self._waiting) if newest_first else iter(self._waiting))
            if (size := self._waiting[place][0]) > self._free:
                return
            self._free -= size
            place.size = size
            self._answer(place, admitted=True)

    def _answer(self, place: "RoomShare", *, admitted: bool) -> None:
        self._waiting.pop(place)[1].set_result(admitted)

    def _end_slow_turns(self) -> None:
        loop, self._watch = asyncio.get_running_loop(), None
        if not self._waiting:
            return
        # The oldest keeps its room, or a large request on a slow link might never get through.
        for began, deadline in list(self._readers.values())[1:]:
            if loop.time() >= began + _TURN_SECONDS and not deadline.expired():
                deadline.reschedule(loop.time())
        self._watch = loop.call_later(_TURN_SECONDS / 4, self._end_slow_turns)


class RoomShare:
    """One request's share of the room."""

    def __init__(self, room: Room) -> None:
        self.size = 0
        self._room = room
        self._work: asyncio.Task[Any] | None = None

    def reading(self, size: int) -> contextlib.AbstractAsyncContextManager[None]:
        """Wait for room for ``size`` bytes. The block reads them, and is cut short if slow."""
        return self._room.reading(self, size)

    def resize(self, size: int) -> None:
        self._room.resize(self, max(size, _LEAST_BYTES))

    async def see_through(self, work: Coroutine[Any, Any, T]) -> T:
        """Finish ``work``, and keep the room until then, even if the caller is cancelled."""
        self._work = task = asyncio.create_task(work)
        return await asyncio.shield(task)

    def leave(self) -> None:
        work, self._work = self._work, None
        if work is None or work.done():
            self._room.resize(self, 0)
        else:
            work.add_done_callback(self._leave_after)

    def _leave_after(self, work: asyncio.Task[Any]) -> None:
        if not work.cancelled():
            work.exception()  # Nobody is left to tell, and asyncio would log it.
        self.leave()
