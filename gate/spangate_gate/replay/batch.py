"""Serve the callers that arrive together in one trip to the store, since trips are what costs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batch(Generic[T, R]):
    def __init__(self, serve: Callable[[list[T]], Awaitable[Sequence[R]]]) -> None:
        self._serve = serve
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._server: asyncio.Task[None] | None = None

    def submit(self, item: T) -> asyncio.Future[R]:
        """The item is served even if its result is cancelled."""
        result: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        self._server = self._server or asyncio.create_task(self._serve_all())
        return result

    async def drain(self) -> None:
        while self._server:
            await asyncio.shield(self._server)

    async def _serve_all(self) -> None:
        try:
            while self._waiting:
                group, self._waiting = self._waiting, []
                try:
                    values = await self._serve([item for item, _ in group])
                except Exception as error:
                    for _, result in group:
                        if not result.cancelled():
                            result.set_exception(error)
                else:
                    for (_, result), value in zip(group, values, strict=True):
                        if not result.cancelled():
                            result.set_result(value)
        finally:
            self._server = None
