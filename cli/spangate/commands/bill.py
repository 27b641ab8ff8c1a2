"""``spangate bill``."""

import asyncio
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path

from spangate.access.store import existing_store
from spangate.output.bill import blocks_of
from spangate.output.render import console, print_json
from spangate.output.report import as_markdown, print_blocks
from spangate_collector.curate.uses.finder import UseFinder
from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.store import Database
from spangate_core.store.upkeep import carry_over
from spangate_gate.explore.bill.statement import Statement, statement_of

NO_CALLS = (
    "No calls yet. They show here about half a minute after they reach `spangate serve`, and "
    "`spangate doctor` says if none do. Or run `spangate import` on traces you have."
)


def run(
    path: Path | None,
    task: str | None,
    *,
    since: str | None,
    until: str | None,
    whole: bool,
    markdown: bool,
    as_json: bool,
) -> None:
    if markdown and as_json:
        raise SpangateError("give --json or --markdown, not both.")
    config, now = Settings.load(path).config, time.time()
    start = _midnight("--since", since) if since else 0
    end = _midnight("--until", until) + DAY if until else None
    if end is not None and end <= start:
        raise SpangateError("--until is before --since.")
    bill = asyncio.run(_read(config, now, task, start, end))
    if as_json:
        print_json(bill)
    elif not bill.rows and (since or until):
        print("No call was recorded on those days.")
    elif not bill.rows:
        print(NO_CALLS)
    elif markdown:
        print(as_markdown(blocks_of(bill, config, now, whole=whole)), end="")
    else:
        print_blocks(console(), blocks_of(bill, config, now, whole=whole))


async def _read(
    config: Config, now: float, task: str | None, since: float, until: float | None
) -> Statement:
    async with existing_store(config) as store:
        await catch_up(store, config)
        return await store.read(statement_of, config, now, task=task, since=since, until=until)


async def catch_up(store: Database, config: Config) -> None:
    if await store.read(carry_over.is_due):
        print("Counting the calls of an earlier release, once.", file=sys.stderr)
        while await carry_over.advance(store, config):
            pass
    await UseFinder(config, store, time.time).upgrade()


def _midnight(flag: str, day: str) -> float:
    try:
        return datetime.combine(date.fromisoformat(day), datetime.min.time(), UTC).timestamp()
    except ValueError:
        raise SpangateError(f"{flag} is a UTC date, such as 2026-01-05.") from None
