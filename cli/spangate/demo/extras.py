"""For ``--keep``: a prose task with two live arms and answers to label, and a comparison."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from importlib import resources
from pathlib import Path

import yaml

from spangate.demo.application import Application
from spangate.demo.server import command
from spangate.demo.tickets import tickets
from spangate_gate.present.store_status import Status

_REPLIES, _SEED = 400, 4


async def fill_the_pages(
    path: Path, app: Application, look: Callable[[], Awaitable[Status]]
) -> None:
    _extend_config(path)
    await command(path.parent, "experiment support large small tiny --limit 200 --paid")
    for number, ticket in enumerate(itertools.islice(tickets(_SEED), _REPLIES)):
        await app.reply(ticket, "stand-in-tiny" if number % 2 else "stand-in-large")
    while (await look()).calls_by_task.get("reply", 0) < _REPLIES:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    await command(path.parent, "judge prepare reply small tiny --labels 50 --paid")


def _extend_config(path: Path) -> None:
    """The server takes it up as it runs."""
    config = yaml.safe_load(path.read_text())
    more = yaml.safe_load(resources.files(__package__).joinpath("more.yaml").read_text())
    merged = {key: config.get(key, {}) | section for key, section in more.items()}
    path.write_text(yaml.safe_dump(config | merged, sort_keys=False))
