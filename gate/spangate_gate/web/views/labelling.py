"""How far the labelling of each task's calibration has come."""

from dataclasses import dataclass
from http import HTTPStatus

from spangate_core.config import Config
from spangate_core.config.rubrics import rubric_text
from spangate_core.store import Connection
from spangate_core.store.explore import calibrations
from spangate_gate.explore.calibrate.sheet import Sheet, sheet_of
from spangate_gate.grade.judge.trust import first_step
from spangate_gate.web.parameters import Page, Paging, page_of
from spangate_gate.web.refusal import HttpError
from spangate_gate.web.site import Site


@dataclass(frozen=True, slots=True, kw_only=True)
class Progress:
    task: str
    rubric: str
    #: The labels that the judge is measured at; 0 before ``judge prepare``.
    size: int
    prepared: int
    labels: int


async def progress(site: Site, asked: Paging) -> Page[Progress]:
    """For each task with a judge: the labels that it has, and that it needs."""

    def query(connection: Connection, config: Config) -> Page[Progress]:
        judged = page_of([name for name, task in config.tasks.items() if task.judge], asked)
        prepared = (task for task in judged.items if calibrations.latest(connection, task))
        sheets = {task: sheet_of(connection, task) for task in prepared}
        found = [_progress(config, task, sheets.get(task)) for task in judged.items]
        return Page(found, judged.next_page_token)

    return await site.quick.read(query, site.config)


async def progress_of(site: Site, task: str) -> Progress:
    return _progress(site.config, task, await site.quick.read(_sheet, site.config, task))


def _sheet(connection: Connection, config: Config, task: str) -> Sheet:
    if config.task(task).judge is None:
        raise HttpError(HTTPStatus.NOT_FOUND, "There is no task of that name with a judge.")
    if calibrations.latest(connection, task) is None:
        raise HttpError(HTTPStatus.NOT_FOUND, f"Nothing is prepared yet. {first_step(task)}")
    return sheet_of(connection, task)


def _progress(config: Config, task: str, sheet: Sheet | None) -> Progress:
    judge = config.task(task).judge
    assert judge is not None
    return Progress(
        task=task,
        rubric=rubric_text(judge.rubric),
        size=sheet.calibration.size if sheet else 0,
        prepared=len(sheet.rows) if sheet else 0,
        labels=len(sheet.labelled) if sheet else 0,
    )
