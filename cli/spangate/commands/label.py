"""``spangate label``: people's verdicts on a calibration's answers, blind to the model."""

import asyncio
import sys
import time
from pathlib import Path

import typer
from rich.console import Console
from rich.text import Text

from spangate.access.seal import user
from spangate.access.store_key import key_for
from spangate.commands.label_files import SOURCES, read_labels, write_sheet
from spangate.output.listing import require_task
from spangate.output.render import console, print_json
from spangate_core.config.rubrics import rubric_text
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor
from spangate_core.store import open_store
from spangate_core.text import counted, one_line, printable
from spangate_gate.explore.calibrate.exhibits import answer_text, context_of, require_judge
from spangate_gate.explore.calibrate.labels import Book, Given
from spangate_gate.explore.calibrate.sheet import Row, Sheet, sheet_of

_KEYS = {"y": True, "p": True, "n": False, "f": False}
_HELP = "y pass   n fail   s skip   u undo   a show all   q quit"
_SHORT = 1200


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
    if load and export:
        raise SpangateError("give --from or --export, not both.")
    if source is not None and source not in SOURCES:
        raise SpangateError("--source is human or model.")
    if not (load or export):
        if source is None and not sys.stdin.isatty():
            raise SpangateError(
                "standard input is no terminal, so say who gives the labels: --source human, "
                "or --source model."
            )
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
                stored = await book.save(read_labels(load, items, author=author, source=source))
            else:
                stored = await _ask(book, sheet, rubric, author or user(), source != "model")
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


async def _ask(book: Book, sheet: Sheet, rubric: str, author: str, human: bool) -> int:
    """Each label is stored as it is given. Return how many stand."""
    out, name = console(stderr=True), book.name(author)
    queue = sheet.open_to(name)
    given: list[int] = []
    place, whole = 0, False
    while place < len(queue) or given:
        if place < len(queue):
            done = f"{len(sheet.labelled) + len(given):,} of {sheet.calibration.size:,} labelled"
            _show(out, queue[place], rubric, done, whole)
            while (key := _key()) not in (*_KEYS, "s", "a", "q") and not (key == "u" and given):
                out.print(_HELP)
        else:
            out.print("That was the last. u undoes, and any other key ends.")
            key = "u" if _key() == "u" else "q"
        whole = key == "a"
        if key == "q":
            break
        if key == "u":
            place = given.pop()
            await book.undo(queue[place].item, author)
        elif key in _KEYS:
            await book.save([Given(queue[place].item.id, _KEYS[key], author, human)])
            given.append(place)
        place += key not in "ua"
    return len(given)


def _show(out: Console, row: Row, rubric: str, done: str, whole: bool) -> None:
    exhibit = row.item.exhibit
    out.clear()
    out.rule(done)
    pieces = [(who, text if whole else _short(text)) for who, text in context_of(exhibit)]
    if expected := exhibit.get("expected_answer"):
        pieces.append(("expected answer", answer_text(expected)))
    for who, text in [*pieces, ("ANSWER TO LABEL", answer_text(exhibit["answer"]))]:
        out.print(Text(one_line(who, 60), "bold"))
        # Behind a bar, so that no text can pose as a heading.
        lines = Text("\n".join(map(printable, text.split("\n")))).wrap(out, max(out.width - 2, 1))
        for line in lines:
            line.rstrip()
            out.print(Text.assemble(("│ ", "dim"), line))
    out.rule()
    out.print(Text.assemble(("Does it meet the rubric? ", "bold"), rubric, "\n", (_HELP, "dim")))


def _short(text: str) -> str:
    if len(text) <= _SHORT:
        return text
    half = _SHORT // 2
    return (
        f"{text[:half]}\n… {len(text) - _SHORT:,} characters more; a shows them …\n{text[-half:]}"
    )


def _key() -> str:
    """Ctrl-C and the end of input quit. Nothing else runs meanwhile, so this may block."""
    try:
        if sys.stdin.isatty():
            return typer.getchar().lower() or "q"
        while (key := sys.stdin.read(1)).isspace():
            pass
    except (KeyboardInterrupt, EOFError):
        return "q"
    return key.lower() or "q"
