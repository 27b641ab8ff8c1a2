"""``spangate collector``: a sidecar that only forwards, or a hub's collector that curates."""

from dataclasses import replace
from pathlib import Path

from spangate.service import process
from spangate.service.collecting import check_collecting
from spangate.service.sidecar import check_sidecar, start_sidecar
from spangate_core.config.load import destination_from
from spangate_core.config.settings import Settings

#: A fixed name, so that what is spooled follows the hub to a new address.
_HUB = "hub"


def run(path: Path | None, forward: str | None) -> None:
    def load() -> Settings:
        settings = Settings.load(path)
        if forward is None:
            return settings
        hub = destination_from("--forward", forward, settings.environment, name=_HUB)
        others = [each for each in settings.config.forward if each.label != _HUB]
        return replace(
            settings, config=settings.config.model_copy(update={"forward": [hub, *others]})
        )

    config = load().config
    if forward or (config.forward and not config.store and not config.gates):
        process.run("sidecar", path, load, [check_sidecar, check_collecting], start_sidecar)
    else:
        process.run("collector", path, load, [check_collecting], _start_hub)


async def _start_hub(running: process.Process) -> None:
    # Imported here, since a sidecar must not pay for the store.
    from spangate.service.hub import attach_store, start_curating

    await start_curating(running, *await attach_store(running))
