"""``spangate label``: people's verdicts on a calibration's answers, blind to the model."""

import asyncio
import sys
import time
from pathlib import Path

from spangate.access.seal import user
from spangate.access.store_key import key_for
from spangate.commands import sheets
from spangate.commands.asking import Asking, ask, require_source
from spangate.output.listing import require_task
from spangate.output.render import print_json
from spangate_core.config.rubrics import rubric_text
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor
from spangate_core.store import Database, open_store
from spangate_core.text import counted
from spangate_gate.explore.calibrate.exhibits import require_judge
from spangate_gate.explore.calibrate.labels import Book, Given
from spangate_gate.explore.calibrate.sheet import Row, Sheet, sheet_of
from spangate_gate.present.queues.cards import transcript
from spangate_gate.present.queues.labels import LabelQueue, card_of

SHEET = sheets.SheetKind(
    columns=("item", "label", "author", "source", "conversation", "expected", "answer"),
    choices=dict.fromkeys(("pass", "yes", "y", "true", "1", "1.0"), "pass")
    | dict.fromkeys(("fail", "no", "n", "false", "0", "0.0"), "fail"),
    in_words="pass or fail",
    unknown="the item is not in the task's newest calibration. Export it again",
)


def run(
    path: Path | None,
    task: str,
    *,
    load: Path | None,
    export: Path | None,
    author: str | None,
    source: str | None,
    as_json: bool,
) -> None:
    sheets.require_options(load, export, source)
    if not (load or export):
        require_source(source)
        if source == "model" and not author:
            raise SpangateError("name the model that gives the labels, with --by.")
    settings = Settings.load(path)
    config = settings.config
    rubric = rubric_text(require_judge(config, task).rubric)

    async def work() -> tuple[Sheet, int]:
        async with open_store(config, create=False) as store:
            await require_task(store, config, task)
            book = Book(store, Redactor(await key_for(store, settings), config), config, time.time)
            sheet, stored = await store.read(sheet_of, task), 0
            if export:
                write_sheet(export, sheet.rows)
                print(
                    f"Wrote {export}. Fill in its label column with pass or fail, by this rubric:\n"
                    f"{rubric}\n"
                    f"Then: spangate label {task} --from {export} --by NAME --source human "
                    "(or model, if a model filled it in)",
                    file=sys.stderr,
                )
            elif load:
                items = {row.item.id for row in sheet.rows}
                rows = sheets.read_sheet(load, SHEET, items, author=author, source=source)
                given = [Given(e.item, e.choice == "pass", e.author, e.human) for e in rows]
                stored = await book.save(given)
            else:
                queue = LabelQueue(store, config, time.time, task, book.name(author or user()))
                queue.human = source != "model"
                if queue.human:
                    book.require_person(author or user())
                stored = await ask(queue, _asking(store, queue, rubric))
            return await store.read(sheet_of, task), stored

    sheet, stored = asyncio.run(work())
    size, labels = sheet.calibration.size, len(sheet.labelled)
    if as_json:
        counts = {"stored": stored, "size": size, "labels": labels, "labels_owed": size - labels}
        print_json({"task": task} | counts)
        return
    new = "" if export else f"Stored {counted(stored, 'label')}. "
    print(f"{new}People have labelled {labels:,} of {size:,} answers.")
    if by_models := sum(not label.human for row in sheet.rows for label in row.labels):
        print(f"Given by models, and not counted: {by_models:,}.")
    if changed := sum(row.changed for row in sheet.rows):
        print(
            f"Changed after a judge's opinion was shown, and counted as first given: {changed:,}."
        )
    if split := sum(row.passes is None and any(e.human for e in row.labels) for row in sheet.rows):
        print(f"They are evenly split on {split:,}, which one more person must settle.")
    if labels >= size:
        print(f"Next: spangate judge calibrate {task} --paid")
    elif len(sheet.rows) < size:
        print(
            f"Only {len(sheet.rows):,} are prepared. Run the same `spangate judge prepare` again."
        )


def write_sheet(path: Path, rows: list[Row]) -> None:
    with sheets.new_sheet(path, SHEET) as write:
        for card in map(card_of, rows):
            [[*steps, answer]] = card.answers
            write(
                card.item,
                conversation=transcript([*card.request, *steps]),
                expected=card.expected.plain if card.expected else "",
                answer=answer.plain,
            )


def _asking(store: Database, queue: LabelQueue, rubric: str) -> Asking:
    async def progress() -> str:
        sheet = await store.read(sheet_of, queue.task)
        return f"{len(sheet.labelled):,} of {sheet.calibration.size:,} labelled"

    return Asking(
        question=f"Does it meet the rubric? {rubric}",
        headings=("ANSWER TO LABEL",),
        keys={"y": "pass", "p": "pass", "n": "fail", "f": "fail"},
        help="y pass   n fail",
        progress=progress,
        next=queue.next,
    )
