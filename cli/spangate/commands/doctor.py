"""``spangate doctor``."""

import asyncio
import textwrap
import time
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.render import console, one_line, print_json, table
from spangate_collector.assemble import has_waiting_calls
from spangate_core.diagnose.arrival import check_arrival, check_key
from spangate_core.diagnose.findings import Code, Finding, Severity, counted
from spangate_core.diagnose.libraries import Source, sources
from spangate_core.diagnose.listeners import Listeners, probe
from spangate_core.diagnose.tasks import check_tasks
from spangate_core.errors import NoStoreError, StoreError
from spangate_core.settings import Settings
from spangate_core.store import Connection, open_store
from spangate_core.store.survey import Survey, survey, waiting
from spangate_gate.advice.weakness import check_grading, check_loading, graded_tasks, read_open
from spangate_gate.declaration import Declaration
from spangate_gate.outlook import Outlook
from spangate_gate.standing import Standing, standing_of

_COLOURS = {Severity.BLOCKER: "bold red", Severity.WARNING: "yellow", Severity.NOTE: "dim"}
_INDENT, _WIDEST = 11, 100
_TASKS_SHOWN, _SOURCES_SHOWN = 10, 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """Its fields are the keys of ``doctor --json``."""

    calls: int
    listeners: Listeners
    sources: list[Source]
    findings: list[Finding]


def run(path: Path | None, *, as_json: bool) -> None:
    settings = Settings.load(path)
    diagnosis = asyncio.run(diagnose(settings, probe(settings.config), time.time()))
    if as_json:
        print_json(diagnosis)
    else:
        print_diagnosis(console(), diagnosis)


async def diagnose(settings: Settings, listeners: Listeners, now: float) -> Diagnosis:
    config = settings.config
    of_graders = list(check_loading(config))
    # A gate cannot even be declared without the source of its task's functions.
    usable = [task for task in graded_tasks(config) if all(f.task != task for f in of_graders)]
    declared = [
        Declaration.of(config, n) for n, gate in config.gates.items() if gate.task in usable
    ]

    def read(connection: Connection) -> tuple[Survey, bool, list[Standing]]:
        found = survey(connection)
        calls_wait = not found.calls and any(map(has_waiting_calls, waiting(connection)))
        return found, calls_wait, [standing_of(connection, each, now) for each in declared]

    try:
        async with open_store(config, create=False) as store:
            found, calls_wait, standings = await store.read(read)
            for task in usable:
                of_graders += check_grading(config, task, await store.read(read_open, config, task))
    except NoStoreError:
        found, calls_wait, standings = Survey(), False, [Standing() for _ in declared]
    except StoreError as error:
        fix = "Check `store` or `data_dir` in the config, and that the database is up."
        finding = Finding(Code.STORE_UNREADABLE, Severity.BLOCKER, str(error), fix)
        return Diagnosis(calls=0, listeners=listeners, sources=[], findings=[finding])

    findings = [
        *check_key(settings, found, listeners),
        *check_arrival(settings, found, listeners, calls_wait=calls_wait, now=now),
        *_by_task([*check_tasks(config, found), *of_graders]),
    ]
    for declaration, standing in zip(declared, standings, strict=True):
        findings += Outlook(settings, declaration, found, standing, now).findings()
    calls = sum(found.calls.values())
    return Diagnosis(calls=calls, listeners=listeners, sources=sources(found), findings=findings)


def _by_task(findings: list[Finding]) -> list[Finding]:
    tasks = list(dict.fromkeys(finding.task for finding in findings))
    return sorted(findings, key=lambda finding: tasks.index(finding.task))


def print_diagnosis(out: Console, diagnosis: Diagnosis) -> None:
    if diagnosis.sources:
        out.print(f"{counted(diagnosis.calls, 'call')} arrived. The newest of each task:\n")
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


def _print_finding(out: Console, finding: Finding) -> None:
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
