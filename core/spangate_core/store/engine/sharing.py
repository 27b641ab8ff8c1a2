"""Let the parts of one report share what they read.

A read sees one snapshot, so an answer that is kept until it ends cannot be stale.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

P = ParamSpec("P")
T = TypeVar("T")

_ANSWERS = "answers"


@contextlib.contextmanager
def shared_reads(connection: Connection) -> Iterator[None]:
    """Within this, each ``shared`` query is asked once. Nothing may be written meanwhile."""
    if is_sharing(connection):
        yield
        return
    info = connection.info
    info[_ANSWERS] = {}
    try:
        yield
    finally:
        info.pop(_ANSWERS, None)


def is_sharing(connection: Connection) -> bool:
    return _ANSWERS in connection.info


def shared(
    query: Callable[Concatenate[Connection, P], T],
) -> Callable[Concatenate[Connection, P], T]:
    """Mark a query whose arguments can be hashed, and whose answer no caller changes."""

    @functools.wraps(query)
    def ask(connection: Connection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        answers: dict[Any, T] = connection.info.get(_ANSWERS, {})
        if (key := (query, args, *kwargs.items())) not in answers:
            answers[key] = query(connection, *args, **kwargs)
        return answers[key]

    return ask
