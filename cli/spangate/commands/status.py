"""``spangate status``."""

import asyncio
import os
import time
from pathlib import Path

from rich.console import Console

from spangate.access.store import is_sidecar_folder, read_store, sidecar_notice
from spangate.output.render import console, openings_table, print_gates, print_json, table
from spangate_core.config import read_environment
from spangate_core.config.settings import Settings
from spangate_core.records.calls import Reason
from spangate_core.records.cases import Partition
from spangate_gate.present.doctor.removals import check_removals
from spangate_gate.present.store_status import Status, status_of


def read_status(path: Path | None, server: str | None) -> Status:
    if server is not None:
        from spangate_gate.api.client import fetch_status

        return asyncio.run(fetch_status(server, read_environment(os.environ, path)))
    config = Settings.load(path).config
    return read_store(config, status_of, config, time.time())


def run(path: Path | None, *, server: str | None, as_json: bool) -> None:
    if server is None and not as_json and is_sidecar_folder(config := Settings.load(path).config):
        print(sidecar_notice(config))
        return
    status = read_status(path, server)
    if as_json:
        print_json(status)
        return
    out = console()
    print_tasks(out, status)
    print_gates(out, status.gates)
    if not status.gates:
        out.print("\nNo gate is declared. Add one under `gates` in the config.")
    if by_hand := [opening for opening in status.openings if opening.action != "draw"]:
        out.line()
        out.print(openings_table(by_hand))


def print_tasks(out: Console, status: Status) -> None:
    removed = {(t, why): n for t, causes in status.removed.items() for why, n in causes.items()}
    removals = list(check_removals(removed))
    if status.calls:
        headers = "Task", ">Calls", ">Train", ">Validation", ">Calibration", ">Decision (sealed)"
        rows = (
            [task, *(f"{n:,}" for n in (count, *(status.cases[task][p] for p in Partition)))]
            for task, count in status.calls_by_task.items()
        )
        out.print(table(headers, rows))
    elif removals:
        out.print("The store holds no call now.")
    elif status.spool_bytes or status.open_traces:
        out.print(
            "Telemetry has arrived, but no model call is curated yet. That takes curation.settle "
            "after its trace ends; `spangate curate --now` does not wait."
        )
    else:
        out.print("No calls yet. `spangate doctor` says what to set in the application.")
    for removal in removals:
        out.print(f"{removal.task}: {removal.seen}")
    for task, reasons in status.not_replayable.items():
        for reason, count in reasons.items():
            out.print(f"{task}: {count:,} not replayable ({reason}). {Reason(reason).advice}")
    if status.set_aside:
        out.print(f"{status.set_aside:,} requests or traces were set aside; see the log.")
