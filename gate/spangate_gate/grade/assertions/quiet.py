"""Keep what a team's function prints or logs about a sealed case out of sight."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_silent = ContextVar("silent", default=False)
is_silent = _silent.get


@contextlib.contextmanager
def silent() -> Iterator[None]:
    """Drop the output of the functions that this context calls, also through a thread."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)
