"""``spangate store``: back a SQLite store up, or move it to PostgreSQL."""

import asyncio
import sys
from pathlib import Path

from spangate.access.seal import entry
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError, StoreError
from spangate_core.redact import key
from spangate_core.store import Lane, open_store
from spangate_core.store.engine import audit
from spangate_core.store.engine.opening import FILE_NAME
from spangate_core.store.upkeep import transfer


def back_up(path: Path | None, target: Path) -> None:
    config = Settings.load(path).config
    if config.store:
        raise SpangateError("the store is PostgreSQL. Back it up with pg_dump.")
    transfer.back_up(asyncio.run(_file_of(config)), target)
    asyncio.run(_log(config, "backup", "a file"))
    print(f"Wrote {target}. To restore it, make it {FILE_NAME} in an empty data_dir.")
    print(f"It needs {_key_of(config)}, which is not in the backup.")


def copy(path: Path | None, url: str | None) -> None:
    config = Settings.load(path).config
    if not (url := url or config.store):
        raise SpangateError("name the PostgreSQL database: as the argument, or in SPANGATE_STORE.")

    async def copy_rows() -> tuple[str, dict[str, int]]:
        source = await _file_of(config)
        async with open_store(config.model_copy(update={"store": url})) as target:
            return target.name, await target.commit(Lane.SCHEMA, transfer.copy_into, source)

    name, rows = asyncio.run(copy_rows())
    asyncio.run(_log(config, "copy", "PostgreSQL"))
    print(f"Copied {sum(rows.values()):,} rows, with {rows['calls']:,} calls, to {name}.")
    print(f"Give every replica that SPANGATE_STORE, and as {key.VARIABLE} {_key_of(config)}.")


async def _file_of(config: Config) -> Path:
    """Opening it first shows that it is a store, and in this release's format."""
    async with open_store(config.model_copy(update={"store": None}), create=False):
        return config.data_dir / FILE_NAME


async def _log(config: Config, action: str, where: str) -> None:
    """Afterwards and only if it can, since a full or locked store needs its backup the most."""
    reason = f"Wrote the whole store, with its sealed cases, to {where}."
    try:
        async with open_store(config.model_copy(update={"store": None}), create=False) as store:
            await store.commit(Lane.GATES, audit.record, entry(action, reason))
    except StoreError as error:
        print(f"The {action} is whole, but is not in the audit log: {error}", file=sys.stderr)


def _key_of(config: Config) -> str:
    generated = config.data_dir / key.FILE_NAME
    return f"the key in {generated}" if generated.exists() else "the same redaction key as before"
