"""The tests' scratch PostgreSQL server. It runs with fsync off, which flatters a rate."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

import asyncpg

from tests.support.programs import postgres_server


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
