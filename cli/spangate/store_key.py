"""Hold a process to the redaction key that its store is filled under."""

from spangate_core.redact import key_fingerprint
from spangate_core.store import Database, Lane, identity


async def require_key(store: Database, key: bytes) -> None:
    """Refuse a key other than the store's. The first that is used becomes the store's."""
    await store.commit(Lane.SCHEMA, identity.require_key, key_fingerprint(key))
