"""``spangate serve`` and ``spangate daemon``: the gates, with and without the collector."""

from pathlib import Path

from spangate.service import process
from spangate.service.collecting import check_collecting
from spangate.service.gating import check_gating, start_gating
from spangate.service.hub import attach_store, start_curating
from spangate_core.config.settings import Settings


def run(path: Path | None, *, collect: bool) -> None:
    async def start(running: process.Process) -> None:
        store, key = await attach_store(running)
        if collect:
            await start_curating(running, store, key)
        await start_gating(running, store, key)

    checks = [check_collecting, check_gating] if collect else [check_gating]
    process.run("serve" if collect else "daemon", path, lambda: Settings.load(path), checks, start)
