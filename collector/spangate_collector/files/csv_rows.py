"""Record boundaries in CSV, whatever its delimiter and whatever stands above its header."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import Self, TextIO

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
_LINE_ENDS = "\n", "\r"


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
        line = lines.start_row()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except BadRecord as oversized:
            yield Record(line, oversized)
            continue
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
    """Bounds each row, however many lines it has. One that is too large is passed over."""

    def __init__(self, file: TextIO, delimiter: str, first: int) -> None:
        self._file, self._kinds = file, {delimiter, *MARKS}
        self._next = first
        self.start_row()

    def start_row(self) -> int:
        """Return the number of its first line."""
        self._first, self._size, self._marks, self._quotes = self._next, 0, 0, 0
        return self._first

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if not (text := self._read(MAX_RECORD + 1 - self._size)):
            raise StopIteration
        self._size += len(text)
        self._marks += sum(map(text.count, self._kinds))
        if self._size <= MAX_RECORD and self._marks <= MAX_MARKS:
            return text
        while text and (self._quotes % 2 or not text.endswith(_LINE_ENDS)):
            text = self._read(MAX_RECORD)
        seen = (
            f"the row on line {self._first} is over 64 MiB or {MAX_MARKS:,} commas and brackets, "
            "and "
        )
        if self._quotes % 2:
            raise BadRecord(f"{seen}never ends. The rest was not read. Check its quotes.")
        raise BadRecord(f"{seen}is left out up to line {self._next - bool(text)}.")

    def _read(self, most: int) -> str:
        text = self._file.readline(most)
        self._next += text.endswith(_LINE_ENDS)
        self._quotes += text.count('"')
        return text


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff").strip('"') for cell in cells]
