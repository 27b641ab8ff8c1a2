"""Record boundaries in CSV, whatever its delimiter and whatever stands above its header."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import TextIO

from spangate_collector.files.record import (
    MAX_RECORD,
    NOT_UNICODE,
    TOO_LARGE,
    UNDECODED,
    Record,
    Unusable,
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
    reader = csv.reader(_lines(file), delimiter=delimiter, skipinitialspace=True)
    header = _names(next(reader))
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise Unusable("two columns have the same name. Remove one.")
    width = header.index(named[-1]) + 1
    while True:
        line = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise Unusable(f"a quote opened on line {line} is never closed.") from None
        if not "".join(cells).strip() or _names(cells) == header:
            continue
        if len(cells) < width or "".join(cells[len(header) :]).strip():
            cause = f"the row has {len(cells)} cells, and the header {len(header)}."
            yield Record(line, Unusable(f"{cause} Check its quotes."))
        elif any(UNDECODED in cell for cell in cells):
            yield Record(line, Unusable(NOT_UNICODE))
        else:
            yield Record(line, dict(zip(header, cells, strict=False)))


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_RECORD + 1):
        if len(line) > MAX_RECORD:
            raise Unusable(TOO_LARGE)
        yield line


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff").strip('"') for cell in cells]
