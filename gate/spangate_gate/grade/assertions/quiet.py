"""Keep what a team's function prints or logs out of results, and sealed cases out of logs.

Functions run on several threads beside Spangate's own output, so a plain redirection will not do.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TextIO

_silent = ContextVar("silent", default=False)
_inside = ContextVar("inside", default=False)
_swapping = threading.Lock()
_users = 0


@contextlib.contextmanager
def silent() -> Iterator[None]:
    """Drop the output of the functions that this context calls, also through ``to_thread``."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


@contextlib.contextmanager
def foreign_code() -> Iterator[None]:
    """Send this thread's output to standard error, or within ``silent`` nowhere."""
    global _users
    with _swapping:
        if not _users:
            out, err = sys.stdout, sys.stderr
            sys.stdout, sys.stderr = _Routed(out, err), _Routed(err, err)
        _users += 1
        # A handler keeps the stream that it was made with. Adding a filter twice does nothing.
        for handler in logging.getLogger().handlers:
            handler.addFilter(_may_be_shown)
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)
        with _swapping:
            _users -= 1
            if not _users:
                sys.stdout, sys.stderr = _plain(sys.stdout), _plain(sys.stderr)


def _may_be_shown(_record: logging.LogRecord | None = None) -> bool:
    return not (_inside.get() and _silent.get())


def _plain(stream: TextIO | Any) -> TextIO | Any:
    return stream.usual if isinstance(stream, _Routed) else stream


class _Routed:
    def __init__(self, usual: TextIO, foreign: TextIO) -> None:
        self.usual, self._foreign = usual, foreign

    def write(self, text: str) -> int:
        if not _inside.get():
            return self.usual.write(text)
        return self._foreign.write(text) if _may_be_shown() else len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)
