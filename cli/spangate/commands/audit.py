"""``spangate audit``."""

from pathlib import Path

from spangate.context import read_store
from spangate.render import console, openings_table, print_json
from spangate_core.settings import Settings
from spangate_core.store import audit


def run(path: Path | None, task: str | None, *, as_json: bool) -> None:
    openings = read_store(Settings.load(path).config, audit.latest, None, task)[::-1]
    if as_json:
        print_json({"openings": openings})
    else:
        console().print(openings_table(openings) if openings else "The seal has not been opened.")
