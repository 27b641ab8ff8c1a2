"""For ``--keep``: a prose task with two live arms and answers to label, a comparison, a failure."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from importlib import resources
from pathlib import Path

import yaml

from spangate.demo.application import Application
from spangate.demo.server import command
from spangate.demo.tickets import tickets
from spangate_gate.explore.plan.config_file import add_to_config
from spangate_gate.present.store_status import Status

_REPLIES, _SEED = 400, 4


async def fill_the_pages(
    path: Path, routing: str, app: Application, look: Callable[[], Awaitable[Status]]
) -> None:
    # The server takes it up as it runs.
    more = resources.files(__package__).joinpath("more.yaml").read_text()
    add_to_config(path, yaml.safe_load(more.replace("$ROUTING", routing)))
    await command(path.parent, f"experiment {routing} large small tiny --limit 120 --paid")
    for number, ticket in enumerate(itertools.islice(tickets(_SEED), _REPLIES)):
        await app.reply_in_a_trial(ticket, "stand-in-tiny" if number % 2 else "stand-in-large")
    while (await look()).calls_by_task.get("trial", 0) < _REPLIES:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    while not (await look()).gates["route-on-tiny"].final:  # noqa: ASYNC110
        await asyncio.sleep(0.25)
    await command(path.parent, "judge prepare trial small tiny --labels 50 --paid")
