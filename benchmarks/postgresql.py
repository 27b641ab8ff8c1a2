"""The tests' scratch PostgreSQL server. It runs with fsync off, which flatters a rate."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from benchmarks.usage import cpu_seconds
from spangate_core.store import Lane
from spangate_core.store.engine.driver import LOCK_SPACE
from tests.support.programs import postgres_server

_LOOK_SECONDS = 0.02
_LOCKS = """
    SELECT count(*) FILTER (WHERE NOT granted),
           count(*) FILTER (WHERE granted AND classid = $1 AND objid = $2
                            AND mode = 'ExclusiveLock')
    FROM pg_locks
"""


@dataclass
class LockSeconds:
    #: Of all sessions together, for any lock or row.
    waited: float = 0
    #: For which one session had the lane of curation to itself.
    held: float = 0
    #: The server's CPU that looking took.
    looking: float = 0


async def _look_at_locks(url: str, seconds: LockSeconds, stop: threading.Event) -> None:
    connection = await asyncpg.connect(url)
    try:
        then = time.monotonic()
        while not stop.wait(_LOOK_SECONDS):
            waiting, holding = await connection.fetchrow(_LOCKS, LOCK_SPACE, Lane.CURATION)
            now = time.monotonic()
            seconds.waited += waiting * (now - then)
            seconds.held += holding * (now - then)
            then = now
        seconds.looking = cpu_seconds([connection.get_server_pid()])
    finally:
        await connection.close()


@contextlib.contextmanager
def lock_seconds(url: str | None) -> Iterator[LockSeconds]:
    """Sample a server's locks, if there is a server. The figures are whole once this has ended."""
    seconds, stop = LockSeconds(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        looking = url and pool.submit(asyncio.run, _look_at_locks(url, seconds, stop))
        try:
            yield seconds
        finally:
            stop.set()
        if looking:
            looking.result()


async def _data_folder(url: str) -> Path:
    connection = await asyncpg.connect(url)
    try:
        return Path(await connection.fetchval("SHOW data_directory"))
    finally:
        await connection.close()


@contextlib.contextmanager
def scratch_server() -> Iterator[tuple[str, int]]:
    """Yield its URL and its process id."""
    with postgres_server() as url:
        folder = asyncio.run(_data_folder(url))
        yield url, int((folder / "postmaster.pid").read_text().split()[0])
