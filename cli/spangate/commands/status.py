"""``spangate status``."""

import asyncio
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from spangate.access.store import is_sidecar_folder, read_store, sidecar_notice
from spangate.output.overview import print_overview
from spangate.output.render import console, openings_table, print_gates, print_json, table
from spangate_core.config import Config, read_environment
from spangate_core.config.section import suggest
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import Reason
from spangate_core.records.cases import Partition
from spangate_core.store import Connection
from spangate_core.text import counted, printable
from spangate_gate.gates.known import declaration_of, gate_names
from spangate_gate.gates.status import GateStatus, gate_status
from spangate_gate.present.doctor.removals import check_removals
from spangate_gate.present.overview.words import ASK_THE_HUB, CONNECT, gate_sentence, urgency
from spangate_gate.present.store_status import Status, status_of
from spangate_gate.present.wording import headline

_GATES_SHOWN = 10


def read_status(path: Path | None, server: str | None) -> Status:
    if server is not None:
        from spangate_gate.api.client import fetch_status

        return asyncio.run(fetch_status(server, read_environment(os.environ, path)))
    config = Settings.load(path).config
    return read_store(config, status_of, config, time.time())


def run(path: Path | None, gate: str | None, *, server: str | None, as_json: bool) -> None:
    sidecar = server is None and is_sidecar_folder(config := Settings.load(path).config)
    if sidecar and not as_json:
        print(sidecar_notice(config))
        return
    if gate is not None:
        found = _read_gate(path, server, gate)
        if as_json:
            print_json(found)
        else:
            print_gates(console(), {gate: found}, title=gate_sentence(found)[1])
        return
    status = read_status(path, server)
    if sidecar:
        status = replace(status, overview=replace(status.overview, next_step=ASK_THE_HUB, uses=[]))
    if as_json:
        print_json(status)
        return
    out = console()
    if status.overview.next_step != CONNECT:
        print_overview(out, status.overview)
    print_tasks(out, status)
    _print_verdicts(out, status.gates)
    if by_hand := [opening for opening in status.openings if opening.action != "draw"]:
        out.line()
        out.print(openings_table(by_hand))


def _read_gate(path: Path | None, server: str | None, name: str) -> GateStatus:
    """The store also knows the single looks."""

    def require(known: Collection[str]) -> None:
        if name not in known:
            raise SpangateError(f'there is no gate "{name}". {suggest(name, known)}')

    def query(connection: Connection, config: Config) -> GateStatus:
        require(gate_names(connection, config))
        return gate_status(connection, declaration_of(connection, config, name), time.time())

    if server is None:
        config = Settings.load(path).config
        return read_store(config, query, config)
    require(gates := read_status(path, server).gates)
    return gates[name]


def _print_verdicts(out: Console, gates: Mapping[str, GateStatus]) -> None:
    names = sorted(gates, key=lambda name: urgency(gates[name]))
    for name in names[:_GATES_SHOWN]:
        out.print(Text(f"\n{printable(name)}: {headline(gates[name])}", "bold"))
        out.print(Padding(printable(gates[name].reason), (0, 0, 0, 2), expand=False))
    if names:
        more = f"And {counted(len(names[_GATES_SHOWN:]), 'more gate')}. "
        out.print(
            f"\n{more if names[_GATES_SHOWN:] else ''}`spangate status GATE` shows the evidence."
        )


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
