"""What was deleted leaves PostgreSQL's own files."""

import asyncio

import asyncpg
import pytest

from spangate_core.config import Config
from spangate_core.store import open_store
from spangate_core.store.upkeep import compaction

pytestmark = pytest.mark.real


async def test_deleted_rows_leave_the_files_once_nobody_can_read_them(postgres_url, monkeypatch):
    async def in_file():
        await own.execute("CHECKPOINT")
        read = "SELECT pg_read_binary_file(pg_relation_filepath('names'))"
        return b"Adler" in await own.fetchval(read)

    async with open_store(Config(store=postgres_url)):
        own, reader = [await asyncpg.connect(postgres_url) for _ in range(2)]
    await own.execute("INSERT INTO names VALUES ('task', 'Adler'), ('task', 'kept')")
    async with reader.transaction(isolation="repeatable_read"):
        await reader.execute("SELECT 1")
        await own.execute("DELETE FROM names WHERE name = 'Adler'")
        compacting = asyncio.create_task(compaction.compact_postgresql(postgres_url))
        assert not (await asyncio.wait([compacting], timeout=0.3))[0]
        assert await in_file()
    assert await compacting == []
    assert not await in_file()
    monkeypatch.setattr(compaction, "_LARGEST_TABLE", 0)
    assert "names" in await compaction.compact_postgresql(postgres_url)
    await asyncio.gather(own.close(), reader.close())
