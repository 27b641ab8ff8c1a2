"""What the store needs of a database: to run a function in a transaction, off the event loop."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import orjson
from sqlalchemy import Connection

from spangate_core.errors import StoreError

T = TypeVar("T")

LOCK_SPACE = 0x5350_4754  # "SPGT": keeps our advisory locks apart from other programs'.
ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
}


class Unavailable(StoreError):
    """The store's own fault, such as a full disk, as against a refusal that the work raised."""

    def __init__(self, name: str, cause: object) -> None:
        super().__init__(f"store {name}: {str(cause).rstrip('.')}.")


class Driver(Protocol):
    name: str
    #: Whether transactions of different lanes exclude each other too.
    has_one_writer: bool

    async def read(self, query: Callable[[Connection], T]) -> T: ...

    async def write(self, lane: int, work: Callable[[Connection], T]) -> T: ...

    async def close(self) -> None: ...
