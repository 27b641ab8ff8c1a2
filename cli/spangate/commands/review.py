"""``spangate review``: a person's blind choices between the answers that a gate's models gave."""

import asyncio
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import cast

from spangate.access.seal import user
from spangate.access.store_key import key_for
from spangate.commands import sheets
from spangate.commands.asking import Asking, ask, require_source
from spangate.output.listing import require_task
from spangate.output.render import print_json
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor
from spangate_core.store import Database, open_store
from spangate_core.store.gates import reviews
from spangate_core.store.gates.reviews import Choice, Review
from spangate_core.text import counted, printable
from spangate_gate.explore.calibrate.labels import Book
from spangate_gate.gates.known import gate_names
from spangate_gate.present.queues.queue import Showing
from spangate_gate.present.queues.review_progress import Outlook, outlook_of
from spangate_gate.present.queues.reviews import NO_MODELS, QUESTION, ReviewQueue, as_row

SHEET = sheets.SheetKind(
    columns=("item", "request", "a", "b", "label"),
    choices={"a": "a", "b": "b"} | dict.fromkeys(("tie", "t", "same", "about the same"), "tie"),
    in_words="a, b or tie",
    unknown="no gate has asked for this item, or it was erased. Clear its label",
    no_models=NO_MODELS,
)
_POLL_SECONDS = 1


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
    if source == "model":
        raise SpangateError(f"{NO_MODELS}. Nothing was stored.")
    if not (load or export):
        require_source(source)
    settings = Settings.load(path)
    config = settings.config

    async def work() -> tuple[Outlook, int, int]:
        async with open_store(config, create=False) as store:
            if not await store.read(gate_names, config, task):
                await require_task(store, config, task)
            book = Book(store, Redactor(await key_for(store, settings), config), config, time.time)
            queue = ReviewQueue(store, config, time.time, task, book.name(author or user()))
            stored = read = 0
            if export:
                await _export(queue, export)
            elif load:
                given = await _read(store, book, load, author, source)
                stored, read = await queue.give_all(given), len(given)
            else:
                book.require_person(author or user())
                stored = read = await ask(queue, _asking(store, settings, queue))
            return await store.read(outlook_of, config, time.time(), task), stored, read - stored

    outlook, stored, known = asyncio.run(work())
    if as_json:
        print_json({"stored": stored, "already_reviewed": known} | asdict(outlook))
        return
    if not export:
        print(f"Stored {counted(stored, 'review')}.")
    if known:
        print(f"Already reviewed, and left as first given: {known:,}.")
    print(f"{outlook.left}." if outlook.reviews_owed else "No review is owed.")
    for gate in outlook.gates:
        verdict = f"{gate.verdict.replace('_', ' ')}. " if gate.state == "decided" else ""
        print(printable(f"{gate.name}: {verdict}{gate.words}"))


async def _export(queue: ReviewQueue, path: Path) -> None:
    with sheets.new_sheet(path, SHEET) as write:
        cards = await queue.export()
        for card in cards:
            write(**as_row(card))
    if cards:
        print(
            f"Wrote {counted(len(cards), 'pair')} to {path}, which is sealed content. {QUESTION} "
            "Fill in its label column with a, b or tie, from the top. Say tie rather than guess.\n"
            f"Then: spangate review {queue.task} --from {path} --by NAME --source human",
            file=sys.stderr,
        )


async def _read(
    store: Database, book: Book, path: Path, author: str | None, source: str | None
) -> list[Review]:
    items = await store.read(reviews.items)
    marks = sheets.read_sheet(path, SHEET, items, author=author, source=source)
    for name in {each.author for each in marks}:
        book.require_person(name)
    return [Review(e.item, cast(Choice, e.choice), book.name(e.author), time.time()) for e in marks]


def _asking(store: Database, settings: Settings, queue: ReviewQueue) -> Asking:
    began = time.time()

    async def outlook() -> Outlook:
        return await store.read(outlook_of, settings.config, time.time(), queue.task)

    async def progress() -> str:
        now = await outlook()
        decided = [e for e in now.gates if e.decided_at and e.decided_at >= began]
        news = (f"A gate is decided: {e.verdict.replace('_', ' ')}" for e in decided)
        return ". ".join([*news, now.left])

    async def next_pair() -> Showing | None:
        told = False
        while not (showing := await queue.next()) and (await outlook()).replaying:
            if not told:
                print("More answers are being replayed. Ctrl-C ends.", file=sys.stderr)
            told = True
            try:
                await asyncio.sleep(_POLL_SECONDS)
            except asyncio.CancelledError:  # Ctrl-C ends the sitting as it does at a pair.
                raise EOFError from None
        return showing or await queue.next()

    async def is_final() -> bool:
        return all(gate.state == "decided" for gate in (await outlook()).gates)

    return Asking(
        question=QUESTION,
        headings=("ANSWER A", "ANSWER B"),
        keys={"a": "a", "b": "b", "t": "tie"},
        help="a A is better   t about the same   b B is better",
        progress=progress,
        next=next_pair,
        is_final=is_final,
    )
