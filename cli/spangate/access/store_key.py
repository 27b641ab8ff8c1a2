"""Hold a process to the redaction key that its store is filled under."""

import contextlib
import time
from collections.abc import AsyncIterator

from spangate_collector.curate import regrouping
from spangate_core.config.settings import Settings
from spangate_core.redact.key import find_key, key_fingerprint, load_key
from spangate_core.store import Database, Lane, open_store
from spangate_core.store.engine import identity


@contextlib.asynccontextmanager
async def keyed_store(settings: Settings) -> AsyncIterator[tuple[Database, bytes]]:
    """Open or create the store, with the key that it is filled under."""
    # First, so that an unusable key leaves no empty store behind.
    find_key(settings.config, settings.environment)
    async with open_store(settings.config) as store:
        key = await key_for(store, settings)
        await require_key(store, key)
        if await store.read(regrouping.is_due):
            await store.commit(Lane.CURATION, regrouping.regroup, settings.config, key, time.time())
        yield store, key


async def key_for(store: Database, settings: Settings) -> bytes:
    """Load the key. One is generated only for a store that has never had any."""
    recorded = await store.read(identity.key_fingerprint)
    return load_key(settings.config, settings.environment, recorded=recorded)


async def require_key(store: Database, key: bytes) -> None:
    """Refuse a key other than the store's. The first that is used becomes the store's."""
    await store.commit(Lane.SCHEMA, identity.require_key, key_fingerprint(key))
