"""Read files into the stage: find them, convert each record, and redact it on the way."""

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spangate_collector.files import source
from spangate_collector.files.bounds import within_limits
from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import FORMATS, detect, otlp
from spangate_collector.files.record import NOT_UNICODE, BadRecord, LostRecords
from spangate_collector.files.stage import Stage
from spangate_collector.files.telemetry import Telemetry, put
from spangate_collector.otlp.media import Wishes, caught_in, wanted
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.errors import SpangateError

STANDARD_INPUT = Path("-")
_SUFFIXES = {
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"),
    *(".pb", ".binpb", ".bin", ".otlp", ".gz", ".zst", ".zstd"),
}
_FAULTS_KEPT = 20
_TASK = "spangate.task"


@dataclass(frozen=True, slots=True)
class FileFault:
    #: ``None`` where the cause is the file's.
    line: int | None
    cause: str


@dataclass(slots=True)
class FileResult:
    """What came of one file."""

    file: str
    formats: list[str] = field(default_factory=list)
    #: Those that gave something.
    records: int = 0
    #: Sound, but of no use here: metrics, scores of no one call, and calls that no model served.
    ignored: int = 0
    #: Left out whole. A record is counted in one of these three, and once.
    bad_records: int = 0
    #: Spans, log records and scores that were left out of those under ``records``.
    bad_parts: int = 0
    #: The first few.
    faults: list[FileFault] = field(default_factory=list)
    unlisted: int = 0
    #: Whether a fault may have cost more than bad records.
    incomplete: bool = False

    def fault(self, line: int | None, cause: str) -> None:
        self.incomplete |= line is None
        if len(self.faults) < _FAULTS_KEPT or line is None:
            self.faults.append(FileFault(line, cause))
        else:
            self.unlisted += 1

    def count(self, parts: "_Parts") -> None:
        if parts.kept:
            self.records += 1
            self.bad_parts += parts.bad
        elif parts.bad:
            self.bad_records += 1
        elif parts.begun:
            self.ignored += 1


@dataclass(slots=True)
class _Parts:
    """What came of one record so far."""

    begun: bool = False
    kept: int = 0
    bad: int = 0


def find_files(paths: Iterable[Path]) -> list[Path]:
    found = []
    try:
        for path in paths:
            if path != STANDARD_INPUT and path.is_dir():
                if not (inside := sorted(_exports_in(path))):
                    names = ", ".join(sorted(_SUFFIXES))
                    raise SpangateError(f"{path}: no file in it has content and ends in {names}.")
                found += inside
            else:
                if path != STANDARD_INPUT:
                    path.stat()
                found.append(path)
    except OSError as error:
        raise SpangateError(f"{error.filename}: {error.strerror}. Check the path.") from None
    return list(dict.fromkeys(found))


def _exports_in(folder: Path) -> Iterator[Path]:
    """Scheduled exports leave an empty file for an hour without traffic, which is no fault."""
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _exports_in(path)
        elif path.suffix.lower() in _SUFFIXES and path.is_file() and path.stat().st_size:
            yield path


@dataclass(frozen=True, slots=True, kw_only=True)
class FileReader:
    stage: Stage
    redactor: OtlpRedactor
    media_wishes: Wishes = field(default_factory=dict)
    key: bytes
    #: In place of detecting each record's.
    file_format: str | None = None
    task: str | None = None
    #: The names in ``curation.feedback``.
    score_names: Collection[str] = ()

    def read(self, path: Path, advance: Callable[[int], None]) -> FileResult:
        piped = path == STANDARD_INPUT
        reading = FileResult(
            "standard input" if piped else os.fsencode(path).decode(errors="replace")
        )
        parts = _Parts()
        try:
            with contextlib.nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file:
                for record in source.records(file, _is_header, advance):
                    if not record.continues:
                        reading.count(parts)
                        parts = _Parts(begun=True)
                    try:
                        self._take(record.content, record.line, reading, parts)
                    except BadRecord as fault:
                        reading.fault(record.line, str(fault))
                        reading.incomplete |= isinstance(fault, LostRecords)
                        parts.bad += 1
        except BadRecord as fault:
            reading.fault(None, str(fault))
            reading.bad_records += 1
        except UnicodeError:
            reading.fault(None, NOT_UNICODE)
            reading.bad_records += 1
        except OSError as error:
            reading.fault(None, f"{error.strerror}.")
            reading.bad_records += 1
        reading.count(parts)
        if not (reading.records or reading.faults):
            only = "no model call, and no score of one" if reading.ignored else "no records"
            reading.faults.append(FileFault(None, f"it holds {only}."))
        return reading

    def _take(self, content: Any, line: int, reading: FileResult, parts: _Parts) -> None:
        name, out = self._convert(content)
        if name not in reading.formats:
            reading.formats.append(name)
        parts.bad += len(out.faults)
        for cause in out.faults:
            reading.fault(line, cause)
        for batch in out.batches:
            batch.reject_bad_ids()
            for cause, count in batch.rejected.items():
                reading.fault(line, f"{count} of its items had {cause}.")
                parts.bad += count
            if self.task is not None:
                for items in batch.signal.item_lists(batch.request):
                    for item in items:
                        _set_task(item.attributes, self.task)
            caught = caught_in(batch, self.redactor.redact(batch.request))
            self.stage.add_media(wanted(list(caught), self.media_wishes))
            if out.names_itself:
                self.stage.require_unused_ids(batch)
            if out.pairing:
                self.stage.add_half(batch, *out.pairing)
            else:
                self.stage.add(batch)
            parts.kept += batch.accepted()

    def _convert(self, content: Any) -> tuple[str, Telemetry]:
        if isinstance(content, BadRecord):
            raise content
        if isinstance(content, bytes):
            if self.file_format not in (None, "otlp"):
                raise BadRecord("it is protobuf, which only the format otlp has.")
            otlp.convert_protobuf(content, out := Telemetry("import:otlp", self.key))
            return "otlp", out
        record = Fields(content)
        if (name := self.file_format or detect(record)) is None:
            raise BadRecord(
                f"its fields are those of no known format ({', '.join(FORMATS)}). "
                "Name one with --format to see what is missing."
            )
        out = Telemetry(f"import:{name}", self.key, self.score_names)
        try:
            FORMATS[name].convert(record, out)
        except (ValueError, TypeError, OverflowError, RecursionError):
            # From protobuf or JSON, whose own messages quote the value.
            raise BadRecord("a value is out of range, of the wrong type or too deep.") from None
        out.batches = list(map(within_limits, out.batches))
        return name, out


def _is_header(cells: list[str]) -> bool:
    return detect(Fields(dict.fromkeys(cells))) is not None


def _set_task(attributes: Any, task: str) -> None:
    for index in reversed(range(len(attributes))):
        if attributes[index].key == _TASK:
            del attributes[index]
    put(attributes, {_TASK: task})
