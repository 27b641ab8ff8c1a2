"""``spangate doctor``."""

import asyncio
import textwrap
import time
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.access.store import is_sidecar_folder
from spangate.output.render import console, print_json, table
from spangate_collector.assemble.traces import has_waiting_calls
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError, SpangateError
from spangate_core.text import counted, one_line
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.present.doctor.arrival import check_sidecar_folder
from spangate_gate.present.doctor.diagnosis import Diagnosis, diagnosis_of
from spangate_gate.present.doctor.libraries import Source
from spangate_gate.present.doctor.listeners import Listeners, probe
from spangate_gate.present.doctor.rejection import rejected_config

_COLOURS = {Severity.BLOCKER: "bold red", Severity.WARNING: "yellow", Severity.NOTE: "dim"}
_INDENT, _WIDEST = 11, 100
_TASKS_SHOWN, _SOURCES_SHOWN = 10, 20


def run(path: Path | None, *, as_json: bool) -> None:
    try:
        settings = Settings.load(path)
    except ConfigError as error:
        notice = rejected_config(str(error))
        raise ConfigError(f"{notice.seen}\n{notice.fix}") from None
    listeners = probe(settings.config)
    diagnosis = asyncio.run(diagnose(settings, listeners, time.time()))
    if why := _why_rejected(settings, listeners):
        diagnosis = replace(diagnosis, findings=[rejected_config(why), *diagnosis.findings])
    if as_json:
        print_json(diagnosis)
    else:
        print_diagnosis(console(), diagnosis)


def _why_rejected(settings: Settings, listeners: Listeners) -> str | None:
    """A running process says only that it was, and over TLS is not asked. So check as it does."""
    if listeners.config_in_force is not False and not (settings.config.tls and listeners.web):
        return None
    from spangate.service.collecting import check_collecting
    from spangate.service.gating import check_gating
    from spangate.service.process import check_redaction

    try:
        for check in check_redaction, check_collecting, check_gating:
            check(settings)
    except SpangateError as error:
        return str(error)
    if listeners.config_in_force is False:
        return (
            "it changes a key that takes a restart, or needs a variable that the running process "
            "lacks. Its pages and its log say which."
        )
    return None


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
    groups = groupby(diagnosis.findings, lambda f: (f.task, f.gate, f.code is Code.MODEL_HALTED))
    for (task, gate, halted), findings in groups:
        if task and not gate and (tasks := tasks + 1) > _TASKS_SHOWN:
            continue
        heading = f"Gate {gate}" if gate else f"Task {task}" if task else "Collecting"
        out.print(Text("Models" if halted else heading, "bold"))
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
