"""Work through a queue with several calls in flight, abandoning none that may be paid for."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from spangate_gate.holds import Held

T = TypeVar("T")


async def work_through(
    items: Iterable[T], workers: int, work: Callable[[T], Awaitable[bool | None]]
) -> bool:
    """Start on no more items once ``work`` returns true or raises. Return whether it was true."""
    queue, over = iter(items), False
    errors: list[Exception] = []

    async def worker() -> None:
        nonlocal over
        try:
            while not (over or errors) and (item := next(queue, None)) is not None:
                if await work(item):
                    over = True
        except Exception as error:
            errors.append(error)

    # Unlike gather, a cancelled group waits until every worker has settled its calls.
    async with asyncio.TaskGroup() as group:
        for _ in range(workers):
            group.create_task(worker())
    for error in sorted(errors, key=lambda error: isinstance(error, Held)):
        if not (over and isinstance(error, Held)):
            raise error
    return over


async def see_through(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Wait for every call even if one is held, and only then raise."""
    waiting, results = list(calls), []
    if len(waiting) == 1:  # Spares it a task.
        return [await waiting[0]]
    for outcome in await asyncio.gather(*waiting, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
