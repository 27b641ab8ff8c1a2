"""Any spans and log records go through the pipeline into a real store, and none is set aside.

Slower than ``dialects``, whose corpus it can be given. ``FUZZ_STORE`` may name an empty PostgreSQL
database, which refuses values that SQLite takes.
"""

import asyncio
import hashlib
import os
import tempfile
import time
from pathlib import Path

import yaml
import zstandard

from fuzz.support import captures
from spangate_collector.pipeline import Pipeline
from spangate_core.config import Config, load_config
from spangate_core.store import Lane, open_store
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.intake import spool

seeds, mutate = captures.scenarios, captures.MUTATOR.mutate


def check(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "spangate.yaml"
        url = os.environ.get("FUZZ_STORE")
        path.write_text(yaml.safe_dump({"store": url} if url else {}))
        asyncio.run(_curate(load_config(path, {}), data))


async def _curate(config: Config, data: bytes) -> None:
    async with open_store(config) as store:
        before = await store.read(tallies.total, Tally.SET_ASIDE)
        for batch in captures.batches_in(data):
            for items in batch.signal.item_lists(batch.request):
                for item in (item for item in items if any(item.trace_id)):
                    # In a store that is kept, the calls would be taken for resent ones.
                    item.trace_id = hashlib.sha256(data + item.trace_id).digest()[:16]
            body = zstandard.compress(batch.request.SerializeToString(), level=1)
            await store.commit(
                Lane.SPOOL, spool.push, [(batch.signal.name, body)], 2**30, time.time()
            )
        await Pipeline(config, store, time.time).catch_up(force=True)
        assert await store.read(tallies.total, Tally.SET_ASIDE) == before, "see the log above"
