"""``spangate import``."""

import asyncio
import contextlib
import functools
import sys
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.progress import Progress

from spangate.access.store_key import keyed_store
from spangate.memory import collect_rarely
from spangate.output.render import console, print_json
from spangate_collector.files.delivery import Delivered, Delivery
from spangate_collector.files.formats import FORMATS
from spangate_collector.files.reading import STANDARD_INPUT, FileReader, FileResult, find_files
from spangate_collector.files.scores import ImportedScores
from spangate_collector.files.stage import Stage
from spangate_collector.otlp.media import wishes_of
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core import logs
from spangate_core.config.section import suggest
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor
from spangate_core.store.engine import tallies
from spangate_core.store.engine.names import tidy
from spangate_core.store.engine.tallies import Tally
from spangate_core.text import counted, one_line

_NAMES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class _Result:
    readings: list[FileResult]
    delivered: Delivered
    total: int
    set_aside: int
    #: Cases beyond the limit, by task.
    excess: dict[str, int]


def run(
    path: Path | None,
    paths: list[Path],
    *,
    file_format: str | None,
    task: str | None,
    as_json: bool,
) -> None:
    settings = Settings.load(path)
    logs.configure(settings.config.log_level)
    if file_format is not None and file_format not in FORMATS:
        raise SpangateError(f'there is no format "{file_format}". {suggest(file_format, FORMATS)}')
    if task is not None and not task.strip():
        raise SpangateError("--task is empty. Name the task, or leave the option out.")
    files = find_files(paths)
    result = asyncio.run(_import(settings, files, _sizes(files), file_format, task))
    for reading in result.readings:
        _print_faults(reading)
    if as_json:
        print_json(_record(result))
    elif any(reading.records for reading in result.readings):
        _print_summary(result)
    if result.excess:
        print(
            f"Cases beyond curation.max_cases_per_task: {_listed(Counter(result.excess))}. "
            "`serve` and `curate` remove that many by sampling, unless you raise it.",
            file=sys.stderr,
        )
    if result.set_aside:
        raise SpangateError(
            f"curation failed on {result.set_aside:,} requests or traces and set them aside, so "
            "calls may be missing. The log names the fault; importing again is safe."
        )
    if useless := [reading.file for reading in result.readings if not reading.records]:
        more = f" and {len(useless) - 1:,} more" if len(useless) > 1 else ""
        rest = " The other files were imported." if len(useless) < len(files) else ""
        raise SpangateError(f"nothing usable in {useless[0]}{more}.{rest}")
    if incomplete := [reading.file for reading in result.readings if reading.incomplete]:
        raise SpangateError(
            f"only a part of {one_line(', '.join(incomplete), 200)} was imported. Mend what is "
            "named above, and import it again; nothing is added twice."
        )
    if task is not None:
        _report_other_tasks(result.delivered, task)


def _report_other_tasks(delivered: Delivered, task: str) -> None:
    others = delivered.known_tasks.copy()
    del others[tidy(task)]
    if others:
        kept = (
            f"--task does not move calls that are already stored: {_listed(others)}. "
            "To have them under this task, import them into a new data_dir."
        )
        if not (delivered.new or tidy(task) in delivered.known_tasks):
            raise SpangateError(kept)
        print(kept, file=sys.stderr)


def _sizes(files: list[Path]) -> int | None:
    known = all(file != STANDARD_INPUT and file.is_file() for file in files)
    return sum(file.stat().st_size for file in files) if known else None


async def _import(
    settings: Settings,
    files: list[Path],
    size: int | None,
    file_format: str | None,
    task: str | None,
) -> _Result:
    config = settings.config
    progress = Progress(console=console(stderr=True), transient=True)
    async with keyed_store(settings) as (store, key):
        redactor = OtlpRedactor(Redactor(key, config))
        collect_rarely()
        earlier = await store.read(tallies.total, Tally.SET_ASIDE)
        shown = progress if sys.stderr.isatty() else contextlib.nullcontext()
        with contextlib.closing(Stage()) as stage, shown:
            reader = FileReader(
                stage=stage,
                redactor=redactor,
                media_wishes=wishes_of(config),
                key=key,
                file_format=file_format,
                task=task,
                score_names=config.curation.feedback,
            )
            advance = functools.partial(progress.advance, progress.add_task("Reading", total=size))
            readings = [reader.read(file, advance) for file in files]
            if unanswered := stage.join_halves():
                print(
                    f"Left out {counted(unanswered, 'request')} of a batch without a result. "
                    "Name a batch's input and output files in one command.",
                    file=sys.stderr,
                )
            stage.require_traces_under(config.limits.request_size)
            delivery = Delivery(config, store, time.time)
            curating = progress.add_task("Curating", total=stage.count_traces())
            for parcel in stage.parcels():
                await delivery.deliver(parcel)
                progress.advance(curating, len(parcel.traces))
            await delivery.finish()
        total = await store.read(tallies.total, Tally.CALLS)
        set_aside = await store.read(tallies.total, Tally.SET_ASIDE) - earlier
        excess = await store.read(tallies.cases_over, config.curation.max_cases_per_task)
        return _Result(readings, delivery.delivered, total, set_aside, excess)


def _print_faults(reading: FileResult) -> None:
    for fault in reading.faults:
        place = reading.file if fault.line is None else f"{reading.file}:{fault.line}"
        print(f"{place}: {fault.cause}", file=sys.stderr)
    if reading.unlisted:
        print(f"{reading.file}: and {reading.unlisted:,} more faults.", file=sys.stderr)


def _record(result: _Result) -> dict[str, object]:
    return {
        "new_calls": result.delivered.new,
        "known_calls": result.delivered.known,
        "calls": result.total,
        "tasks": result.delivered.tasks,
        "not_replayable": result.delivered.not_replayable,
        "scores": asdict(result.delivered.scores),
        "bad_records": sum(reading.bad_records for reading in result.readings),
        "bad_parts": sum(reading.bad_parts for reading in result.readings),
        "files": [asdict(reading) for reading in result.readings],
    }


def _print_summary(result: _Result) -> None:
    readings, delivered = result.readings, result.delivered
    formats = ", ".join(sorted({name for reading in readings for name in reading.formats}))
    records = counted(sum(reading.records for reading in readings), "record")
    print(f"Read {records} from {counted(len(readings), 'file')} ({formats}).")
    if parts := sum(reading.bad_parts for reading in readings):
        print(f"Left out {counted(parts, 'bad part')} of what was read, such as a span or a score.")
    if bad := sum(reading.bad_records for reading in readings):
        print(f"Left out {counted(bad, 'bad record')}.")
    if ignored := sum(reading.ignored for reading in readings):
        print(f"Passed over {counted(ignored, 'record')} with no model call, such as metrics.")
    known = f"; {delivered.known:,} already stored" if delivered.known else ""
    print(f"Added {counted(delivered.new, 'call')}{known}. The store holds {result.total:,}.")
    if delivered.tasks:
        print(f"Tasks: {_listed(delivered.tasks)}.")
    if delivered.not_replayable:
        print(f"Not replayable: {_listed(delivered.not_replayable)}. `spangate doctor` says why.")
    if delivered.scores.read:
        _print_scores(delivered.scores)


def _print_scores(scores: ImportedScores) -> None:
    print(
        f"Read {counted(scores.read, 'score')}: {scores.attached:,} attached, "
        f"{scores.unclear:,} unclear, {scores.waiting:,} waiting for a call."
    )
    if scores.unclear:
        print("Unclear scores are not kept. Define them in `curation.feedback` and import again.")


def _listed(counts: Counter[str]) -> str:
    shown = [f"{one_line(name, 60)} {n:,}" for name, n in counts.most_common(_NAMES_SHOWN)]
    more = [f"and {len(counts) - len(shown):,} more"] if len(counts) > len(shown) else []
    return ", ".join(shown + more)
