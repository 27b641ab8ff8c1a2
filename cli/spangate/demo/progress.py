"""The demo's progress, on standard error: bars in a terminal, and a line now and then in a log."""

import math
import time

from rich import progress

from spangate.output.render import console
from spangate_gate.present.store_status import Status

_SECONDS_BETWEEN_LINES = 2


class ProgressBars:
    def __init__(self, calls: int) -> None:
        self._calls = calls
        self._console = console(stderr=True)
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(24),
            progress.TextColumn("{task.fields[note]}"),
            console=self._console,
            transient=True,
            disable=not self._console.is_interactive,
        )
        self._ids: dict[str, progress.TaskID] = {}
        self._last_line = -math.inf

    def show(self, status: Status) -> None:
        rows: list[tuple[str, int, int | None, str]] = [
            ("curated", status.calls, self._calls, f"{status.calls:,} calls")
        ]
        for name, gate in status.gates.items():
            total = None if gate.pairs_needed is None else gate.pairs + gate.pairs_needed
            verdict = f", {gate.verdict.replace('_', ' ')}" if gate.final else ""
            rows.append((name, gate.pairs, total, f"{gate.pairs:,} pairs{verdict}"))
        for name, done, total, note in rows:
            if name not in self._ids:
                self._ids[name] = self.bars.add_task(name, total=None, note="")
            self.bars.update(self._ids[name], completed=done, total=total, note=note)
        if self.bars.disable and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._console.print("; ".join(f"{name}: {note}" for name, _, _, note in rows))
