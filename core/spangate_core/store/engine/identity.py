"""What must never change in a store's life: its salt, and the redaction key that fills it."""

import secrets

from sqlalchemy import Connection, select

from spangate_core.errors import StoreError
from spangate_core.store.engine.sql import upsert
from spangate_core.store.schema import identity


def create_salt(connection: Connection) -> None:
    _set_once(connection, "salt", secrets.token_hex(16))


def salt(connection: Connection) -> str:
    value = _value(connection, "salt")
    assert value is not None, "a store is made with its salt"
    return value


def oldest_reader(connection: Connection) -> str | None:
    """Return the oldest format whose release can use this store, if a migration has stated it."""
    return _value(connection, "oldest_reader")


def key_fingerprint(connection: Connection) -> str | None:
    return _value(connection, "redaction_key")


def detectors(connection: Connection) -> str | None:
    """Return the generation of the detectors under which stored conversations are known."""
    return _value(connection, "detectors")


def set_detectors(connection: Connection, generation: str) -> None:
    row = {"name": "detectors", "value": generation}
    upsert(connection, identity, [row], lambda new: {"value": new.value})


def require_key(connection: Connection, fingerprint: str) -> None:
    """Record the redaction key's fingerprint, or refuse a key other than the recorded one."""
    if (recorded := _set_once(connection, "redaction_key", fingerprint)) != fingerprint:
        raise StoreError(
            f"this store was filled under the redaction key with fingerprint {recorded}, and the "
            f"key in use has {fingerprint}. Another key would put one conversation on both sides "
            "of the seal. Restore SPANGATE_REDACTION_KEY, or redaction.key in data_dir."
        )


def _set_once(connection: Connection, name: str, value: str) -> str | None:
    upsert(connection, identity, [{"name": name, "value": value}])
    return _value(connection, name)


def _value(connection: Connection, name: str) -> str | None:
    query = select(identity.c.value).where(identity.c.name == name)
    return next(map(str, connection.scalars(query)), None)
