"""``spangate eval``: a verdict as an exit code, with reports for CI."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from spangate.commands.status import read_status
from spangate.output.render import console, print_gates, print_json
from spangate.output.summaries import Facts, exit_code, junit, markdown, unfinished_junit
from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_gate.gates.status import GateStatus


@dataclass(frozen=True, slots=True)
class Reports:
    junit: Path | None
    markdown: Path | None

    def require_writable(self) -> None:
        """Before anything is paid for; and so that an error leaves no earlier verdict behind."""
        self._write(self.junit, unfinished_junit(), "w")
        self._write(self.markdown, "", "a")

    def write(self, name: str, gate: GateStatus, more: Facts = ()) -> None:
        self._write(self.junit, junit(name, gate, more), "w")
        self._write(self.markdown, markdown(name, gate, more), "a")  # As a job's summary is.

    @staticmethod
    def _write(path: Path | None, text: str, mode: str) -> None:
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open(mode, encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise SpangateError(f"cannot write {path}: {error.strerror}.") from None


def standing(
    path: Path | None, name: str, reports: Reports, *, server: str | None, as_json: bool
) -> int:
    reports.require_writable()
    gates = read_status(path, server).gates
    if (gate := gates.get(name)) is None:
        raise SpangateError(f'there is no gate "{name}". {suggest(name, gates)}')
    reports.write(name, gate)
    with _whoever_reads():
        if as_json:
            print_json(gate)
        else:
            print_gates(console(), {name: gate})
    return exit_code(gate)


def one_look(
    path: Path | None,
    terms: Mapping[str, object],
    reports: Reports,
    *,
    paid: bool,
    cap: float | None,
    as_json: bool,
) -> int:
    from spangate.commands import gate

    reports.require_writable()
    name, outcome, paying = gate.look(path, terms, paid=paid, cap=cap)
    reports.write(name, outcome.status, gate.remarks(outcome))
    with _whoever_reads():
        gate.show(name, outcome, paying, as_json=as_json)
    return gate.finish(outcome, paying) or exit_code(outcome.status)


@contextlib.contextmanager
def _whoever_reads() -> Iterator[None]:
    """Other commands exit 0 when their reader has gone. Here that would be a pass."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
