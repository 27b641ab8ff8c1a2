"""``spangate doctor``."""

import asyncio
import textwrap
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.access.store import is_sidecar_folder
from spangate.output.render import console, print_json, table
from spangate_collector.assemble.traces import has_waiting_calls
from spangate_core.config.settings import Settings
from spangate_core.text import counted, one_line
from spangate_gate.notices import Notice, Severity
from spangate_gate.present.doctor.arrival import check_sidecar_folder
from spangate_gate.present.doctor.diagnosis import Diagnosis, diagnosis_of
from spangate_gate.present.doctor.libraries import Source
from spangate_gate.present.doctor.listeners import Listeners, probe

_COLOURS = {Severity.BLOCKER: "bold red", Severity.WARNING: "yellow", Severity.NOTE: "dim"}
_INDENT, _WIDEST = 11, 100
_TASKS_SHOWN, _SOURCES_SHOWN = 10, 20


def run(path: Path | None, *, as_json: bool) -> None:
    settings = Settings.load(path)
    diagnosis = asyncio.run(diagnose(settings, probe(settings.config), time.time()))
    if as_json:
        print_json(diagnosis)
    else:
        print_diagnosis(console(), diagnosis)


async def diagnose(settings: Settings, listeners: Listeners, now: float) -> Diagnosis:
    if is_sidecar_folder(settings.config):
        # Tasks and gates are the hub's to judge, even where the two share a config.
        findings = list(check_sidecar_folder(settings, listeners))
        return Diagnosis(calls=0, listeners=listeners, sources=[], findings=findings)
    return await diagnosis_of(settings, listeners, now, has_waiting_calls)


def print_diagnosis(out: Console, diagnosis: Diagnosis) -> None:
    if diagnosis.sources:
        out.print(f"The store holds {counted(diagnosis.calls, 'call')}. The newest of each task:\n")
        rows = (
            [s.task, _library(s), f"{s.calls:,}", f"{s.replayable:,}"]
            for s in diagnosis.sources[:_SOURCES_SHOWN]
        )
        out.print(table(["Task", "Library (scope)", ">Calls", ">Replayable"], rows))
        out.line()
    elif diagnosis.listeners.otlp_grpc and diagnosis.listeners.otlp_http:
        out.print("Both OTLP ports answer.\n")
    tasks = 0
    for (task, gate), findings in groupby(diagnosis.findings, lambda f: (f.task, f.gate)):
        if task and not gate and (tasks := tasks + 1) > _TASKS_SHOWN:
            continue
        heading = f"Gate {gate}" if gate else f"Task {task}" if task else "Collecting"
        out.print(Text(heading, "bold"))
        for finding in findings:
            _print_finding(out, finding)
    if tasks > _TASKS_SHOWN or len(diagnosis.sources) > _SOURCES_SHOWN:
        out.print("Only the busiest tasks are shown. --json has them all.")
    counts = Counter(finding.severity for finding in diagnosis.findings)
    blockers, warnings = counts[Severity.BLOCKER], counts[Severity.WARNING]
    out.print(f"{counted(blockers, 'blocker')}, {counted(warnings, 'warning')}.")


def _library(source: Source) -> str:
    return f"{source.library} ({one_line(source.scope, 80)})" if source.scope else source.library


def _print_finding(out: Console, finding: Notice) -> None:
    width = max(min(out.width, _WIDEST) - _INDENT, 20)
    parts = (finding.severity, _COLOURS[finding.severity], finding.seen), ("fix", "", finding.fix)
    for label, style, text in parts:
        if text:
            lines = textwrap.wrap(
                one_line(text, 2000), width, break_on_hyphens=False, break_long_words=False
            )
            body = ("\n" + " " * _INDENT).join(lines)
            out.print(Text.assemble((f"  {label}".ljust(_INDENT), style), body), soft_wrap=True)
    if finding.snippet:
        # At the margin and never wrapped, so that YAML can be pasted as it is.
        out.print(Text(f"\n{finding.snippet}", "cyan"), soft_wrap=True)
    out.line()
