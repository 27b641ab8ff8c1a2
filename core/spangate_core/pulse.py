"""Notice a loop that has stopped going round.

Every loop waits or goes to the store, and each of those is a beat, so a loop need only say that it
is to be watched.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

#: Far beyond any step, since a restart may follow.
PATIENCE_SECONDS = 900


@dataclass(eq=False, slots=True)
class _Loop:
    name: str
    patience: float
    due_at: float = 0


_loops: set[_Loop] = set()
_current = ContextVar[_Loop | None]("loop", default=None)


@contextlib.contextmanager
def watched(name: str, longest_call: float = 0) -> Iterator[None]:
    """Watch this task and those that it starts. A step may take ``longest_call`` more."""
    _loops.add(loop := _Loop(name, PATIENCE_SECONDS + longest_call))
    token = _current.set(loop)
    beat()
    try:
        yield
    finally:
        _current.reset(token)
        _loops.remove(loop)


@contextlib.contextmanager
def resting() -> Iterator[None]:
    """Wait for as long as it takes, behind work that is watched itself."""
    beat(math.inf)
    try:
        yield
    finally:
        if loop := _current.get():
            loop.due_at = time.monotonic() + loop.patience


def beat(sleeping: float = 0) -> None:
    if loop := _current.get():
        loop.due_at = max(loop.due_at, time.monotonic() + sleeping + loop.patience)


def loops() -> list[str]:
    return sorted({loop.name for loop in _loops})


def stuck() -> list[str]:
    return sorted(loop.name for loop in _loops if loop.due_at < time.monotonic())
