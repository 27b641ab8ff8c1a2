"""A calibration as a labeller may see it. Nothing here names a model."""

from dataclasses import dataclass
from http import HTTPStatus

from spangate_core.config import Config
from spangate_core.config.rubrics import rubric_text
from spangate_core.records.calibrations import CalibrationItem
from spangate_core.records.calls import JsonObject
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.explore import calibrations
from spangate_gate.explore.calibrate.sheet import Sheet, sheet_of
from spangate_gate.grade.judge.trust import first_step
from spangate_gate.web.parameters import Digest, OfTask, Page, Paging, page_of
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


@dataclass(frozen=True, slots=True)
class Undoable:
    item: str
    passes: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class NextItem:
    progress: Progress
    #: Both are ``None`` when nothing is left for this person.
    item: str | None
    exhibit: JsonObject | None
    #: How many labels they have given, and the newest that they may take back.
    own: int
    last: Undoable | None


class ItemCursor(OfTask):
    #: The item to start from, or to start after.
    at: Digest = ""
    after: Digest = ""


async def progress(site: Site, asked: Paging) -> Page[Progress]:
    """For each task with a judge: the labels that it has, and that it needs."""

    def query(connection: Connection, config: Config) -> Page[Progress]:
        judged = page_of([name for name, task in config.tasks.items() if task.judge], asked)
        prepared = (task for task in judged.items if calibrations.latest(connection, task))
        sheets = {task: sheet_of(connection, task) for task in prepared}
        found = [_progress(config, task, sheets.get(task)) for task in judged.items]
        return Page(found, judged.next_page_token)

    return await site.quick.read(query, site.config)


async def turn(site: Site, asked: ItemCursor, name: str) -> NextItem:
    def query(connection: Connection, config: Config) -> NextItem:
        sheet = _sheet(connection, config, asked.task)
        # Each person starts somewhere else, so that two at once do not label the same answers.
        start = asked.at or (f"{asked.after}~" if asked.after else digest(name))
        queue = sorted(sheet.open_to(name), key=lambda row: row.item.id < start)
        given = calibrations.labels_of(connection, (row.item.id for row in sheet.rows))
        own = [e for labels in given.values() for e in labels if e.human and e.author == name]
        counted = {row.item.id for row in sheet.rows if row.frozen is not None}
        last = max((e for e in own if e.item not in counted), key=lambda e: e.at, default=None)
        return NextItem(
            progress=_progress(config, asked.task, sheet),
            item=queue[0].item.id if queue else None,
            exhibit=queue[0].item.exhibit if queue else None,
            own=len(own),
            last=Undoable(last.item, last.passes) if last else None,
        )

    return await site.quick.read(query, site.config)


async def changeable(site: Site, task: str, item: str) -> CalibrationItem:
    sheet = await site.quick.read(_sheet, site.config, task)
    if (row := next((row for row in sheet.rows if row.item.id == item), None)) is None:
        raise HttpError(
            HTTPStatus.NOT_FOUND, "That answer is no longer among those to be labelled."
        )
    if row.frozen is not None:
        message = "The judge has been measured on that answer's label, so it stands."
        raise HttpError(HTTPStatus.CONFLICT, message)
    return row.item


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
