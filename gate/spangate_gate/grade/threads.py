"""Grade on threads of its own, so that a slow grader holds up neither curation nor a shutdown."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from spangate_core.pulse import beat

P = ParamSpec("P")
R = TypeVar("R")

# Each may keep a process for a team's function, with all that the function has loaded.
_THREADS = ThreadPoolExecutor(4, "grade")
_cancelled = contextvars.ContextVar[threading.Event | None]("cancelled", default=None)


async def in_thread(work: Callable[P, R], *arguments: P.args, **options: P.kwargs) -> R:
    """Once this is cancelled, ``require_wanted`` raises within ``work``."""
    context, cancelled = contextvars.copy_context(), threading.Event()
    context.run(_cancelled.set, cancelled)
    try:
        return await asyncio.wrap_future(
            _THREADS.submit(lambda: context.run(work, *arguments, **options))
        )
    finally:
        cancelled.set()
        beat()


def require_wanted() -> None:
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise asyncio.CancelledError
