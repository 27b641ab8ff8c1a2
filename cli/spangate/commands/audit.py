"""``spangate audit``."""

import asyncio
from pathlib import Path

from spangate.access.store import existing_store
from spangate.output.listing import require_task
from spangate.output.render import console, openings_table, print_json
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.store.engine import audit


def run(path: Path | None, task: str | None, *, as_json: bool) -> None:
    openings = asyncio.run(_read(Settings.load(path).config, task))
    if as_json:
        print_json({"openings": openings})
    else:
        console().print(openings_table(openings) if openings else "The seal has not been opened.")


async def _read(config: Config, task: str | None) -> list[audit.Opening]:
    async with existing_store(config) as store:
        openings = await store.read(audit.latest, None, task)
        # A mistyped task must not look untouched. One whose calls are gone still has its log.
        if not any(each.subject == task for each in openings):
            await require_task(store, config, task)
        return openings[::-1]
