"""Record boundaries in CSV, whatever its delimiter and whatever stands above its header."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from spangate_collector.files.record import (
    MARKS,
    MAX_MARKS,
    MAX_RECORD,
    NOT_UNICODE,
    UNDECODED,
    BadRecord,
    Record,
)

_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 30


def find_header(start: str, is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Return the number of lines above the header, and the delimiter."""
    csv.field_size_limit(MAX_RECORD)
    for above, line in enumerate(re.split(r"\r\n?|\n", start)[:_LINES_SEARCHED]):
        for delimiter in _DELIMITERS:
            if is_header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
                return above, delimiter
    return None


def rows(file: TextIO, above: int, delimiter: str) -> Iterator[Record]:
    for _ in range(above):
        file.readline()
    lines = _Lines(file, delimiter, above + 1)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    header = _names(next(reader))
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise BadRecord("two columns have the same name. Remove one.")
    width = header.index(named[-1]) + 1
    while True:
        line = above + reader.line_num + 1
        lines.start_row(line)
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise BadRecord(f"a quote opened on line {line} is never closed.") from None
        if not "".join(cells).strip() or _names(cells) == header:
            continue
        if len(cells) < width or "".join(cells[len(header) :]).strip():
            cause = f"the row has {len(cells)} cells, and the header {len(header)}."
            yield Record(line, BadRecord(f"{cause} Check its quotes."))
        elif any(map(UNDECODED.search, cells)):
            yield Record(line, BadRecord(NOT_UNICODE))
        else:
            yield Record(line, dict(zip(header, cells, strict=False)))


class _Lines:
    """Bounds each row, however many lines it has."""

    def __init__(self, file: TextIO, delimiter: str, first: int) -> None:
        self._file, self._kinds = file, {delimiter, *MARKS}
        self.start_row(first)

    def start_row(self, line: int) -> None:
        self._line, self._size, self._marks = line, 0, 0

    def __iter__(self) -> Iterator[str]:
        while text := self._file.readline(MAX_RECORD + 1 - self._size):
            self._size += len(text)
            self._marks += sum(map(text.count, self._kinds))
            if self._size > MAX_RECORD or self._marks > MAX_MARKS:
                raise BadRecord(
                    f"the row on line {self._line} never ends, or is over 64 MiB or {MAX_MARKS:,} "
                    "commas and brackets. The rest was not read. Check its quotes, or remove it."
                )
            yield text


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff").strip('"') for cell in cells]
