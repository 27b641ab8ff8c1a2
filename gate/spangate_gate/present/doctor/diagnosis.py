"""What stands between a store's traffic and a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import NoStoreError, StoreError
from spangate_core.store import Connection, Database, open_store
from spangate_core.store.intake.fragments import Fragment
from spangate_core.store.reports.survey import Survey, survey, waiting
from spangate_core.store.spend.halts import Halt
from spangate_gate.explore.bill.retirements import retirements
from spangate_gate.gates.declaration import Declaration
from spangate_gate.grade.threads import in_thread
from spangate_gate.grade.weak_checks import check_grading, check_loading, graded_tasks, read_open
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.present.doctor.arrival import check_arrival, check_key
from spangate_gate.present.doctor.gate_progress import GateProgress
from spangate_gate.present.doctor.gate_state import GateState, state_of
from spangate_gate.present.doctor.libraries import Source, sources
from spangate_gate.present.doctor.listeners import Listeners
from spangate_gate.present.doctor.media import check_media
from spangate_gate.present.doctor.readiness import check_halts
from spangate_gate.present.doctor.retiring import check_retirements
from spangate_gate.present.doctor.tasks import check_tasks
from spangate_gate.replay.plan import halts_to_mend


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """Its fields are the keys of ``doctor --json``."""

    calls: int
    listeners: Listeners
    sources: list[Source]
    findings: list[Notice]


async def diagnosis_of(
    settings: Settings,
    listeners: Listeners,
    now: float,
    has_waiting_calls: Callable[[list[Fragment]], bool],
) -> Diagnosis:
    """Only the collector can tell whether the fragments of a trace hold a call."""
    config = settings.config
    of_graders = await in_thread(list, check_loading(config))
    # A gate cannot even be declared without the source of its task's functions.
    usable = [task for task in graded_tasks(config) if all(f.task != task for f in of_graders)]
    declared = [
        Declaration.of(config, n) for n, gate in config.gates.items() if gate.task in usable
    ]

    def read(connection: Connection) -> tuple[Survey, bool, list[GateState]]:
        found = survey(connection)
        calls_wait = not found.calls and any(map(has_waiting_calls, waiting(connection)))
        return found, calls_wait, [state_of(connection, each, now) for each in declared]

    of_models: list[Notice] = []
    of_media: list[Notice] = []
    halted: list[Halt] = []
    try:
        async with open_store(config, create=False) as store:
            found, calls_wait, standings = await store.read(read)
            of_media += await store.read(check_media, config, found, now)
            of_models += check_retirements(await store.read(retirements, config, now), now)
            halted += await store.read(halts_to_mend, config, now)
            of_graders += await _try_graders(store, config, usable)
    except NoStoreError:
        found, calls_wait, standings = Survey(), False, [GateState() for _ in declared]
    except StoreError as error:
        fix = "Check `store` or `data_dir` in the config, and that the database is up."
        finding = Notice(Code.STORE_UNREADABLE, Severity.BLOCKER, str(error), fix)
        return Diagnosis(calls=0, listeners=listeners, sources=[], findings=[finding])

    findings = [
        *check_key(settings, found, listeners),
        *check_arrival(settings, found, listeners, calls_wait=calls_wait, now=now),
        *_by_task(
            [
                *check_tasks(settings, found),
                *of_media,
                *of_graders,
                *(n for n in of_models if not n.gate),
            ]
        ),
    ]
    for declaration, standing in zip(declared, standings, strict=True):
        findings += [each for each in of_models if each.gate == declaration.name]
        findings += GateProgress(settings, declaration, found, standing, now).findings()
    of_gates = {each.facts.get("model") for each in findings if each.code is Code.GATE_HELD}
    findings += check_halts([e for e in halted if e.model not in of_gates], Code.MODEL_HALTED)
    calls = sum(found.calls.values())
    return Diagnosis(calls=calls, listeners=listeners, sources=sources(found), findings=findings)


async def _try_graders(store: Database, config: Config, tasks: list[str]) -> list[Notice]:
    found: list[Notice] = []
    for task in tasks:
        # A function that hangs would be waited for again on each of a task's uses.
        broken = [each.task or "" for each in found if each.severity is Severity.BLOCKER]
        if all(config.task(each).assertions != config.task(task).assertions for each in broken):
            recorded = await store.read(read_open, config, task)
            found += await in_thread(list, check_grading(config, task, recorded))
    return found


def _by_task(findings: list[Notice]) -> list[Notice]:
    tasks = list(dict.fromkeys(finding.task for finding in findings))
    return sorted(findings, key=lambda finding: tasks.index(finding.task))
