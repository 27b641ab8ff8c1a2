"""``spangate curate``."""

import asyncio
import time
from pathlib import Path

from spangate.access.store import existing_store
from spangate.output.render import print_json
from spangate_collector.curate.retention import Retention
from spangate_collector.pipeline import Pipeline
from spangate_core import logs
from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.store import Lane
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.gates import gates
from spangate_core.text import counted
from spangate_gate.holds import Lack


def run(path: Path | None, *, now: bool, as_json: bool) -> None:
    config = Settings.load(path).config
    logs.configure(config.log_level)
    new, removed, total = asyncio.run(_curate(config, now))
    if as_json:
        print_json({"new_calls": new, "removed_calls": removed, "calls": total})
    else:
        print(f"Curated {counted(new, 'new call')}. The store holds {total:,}.")
        if removed:
            print(f"Retention removed {removed:,}, by age or beyond max_cases_per_task.")
        if now:
            print("Every conversation now counts as idle, and gates that lacked cases run again.")


async def _curate(config: Config, now: bool) -> tuple[int, int, int]:
    async with existing_store(config) as store:
        new = await Pipeline(config, store, time.time).catch_up(force=now)
        removed = await Retention(config, store, time.time).catch_up(trust_clock=True)
        if now:
            await store.commit(Lane.GATES, gates.wake, list(config.gates), Lack.CASES)
        return new, removed.total(), await store.read(tallies.total, Tally.CALLS)
