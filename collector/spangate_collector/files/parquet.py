"""The rows of a Parquet file, with values as JSON would have them."""

import io
import math
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from spangate_collector.files.record import (
    MAX_MARKS,
    MAX_RECORD,
    NOT_UNICODE,
    TOO_DENSE,
    TOO_LARGE,
    BadRecord,
    Record,
    marks,
)

MAGIC = b"PAR1"
_ROWS_AT_ONCE = 64


def rows(file: BinaryIO, advance: Callable[[int], None]) -> Iterator[Record]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise BadRecord("Parquet needs the extra: pip install '.[parquet]'.") from None

    def values_of(column: Any) -> Any:
        if pyarrow.types.is_timestamp(column.type):
            # Python's times have no nanoseconds. The number counts from UTC, whatever the zone.
            column = column.cast(pyarrow.timestamp("us"), safe=False)
        return column.to_pylist()

    size, number = file.seek(0, io.SEEK_END), 0
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1024 * 1024, pre_buffer=False)
        for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            for cells in zip(*map(values_of, batch.columns), strict=True):
                number += 1
                yield Record(number, _row(batch.schema.names, cells))
            advance(size * batch.num_rows // max(table.metadata.num_rows, 1))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise BadRecord(
            "the Parquet data is damaged, cut off or of a type that cannot be read. "
            "Copy the file again, or export it as JSON."
        ) from None


def _row(names: list[str], cells: tuple[Any, ...]) -> Any:
    try:
        row = dict(zip(names, map(_plain, cells), strict=True))
    except UnicodeDecodeError:
        return BadRecord(NOT_UNICODE)
    texts = [cell for cell in row.values() if isinstance(cell, str)]
    if (size := sum(map(len, texts))) > MAX_RECORD:
        return BadRecord(TOO_LARGE)
    return BadRecord(TOO_DENSE) if size > MAX_MARKS and sum(map(marks, texts)) > MAX_MARKS else row


def _plain(value: Any) -> Any:
    match value:
        case bytes():  # ClickHouse, for one, can write text without marking it so.
            return value.decode()
        case float() if math.isnan(value):  # An empty cell, in a column of numbers.
            return None
        case dict():
            return {name: _plain(each) for name, each in value.items()}
        case [tuple(), *_]:  # A map.
            return {str(_plain(key)): _plain(each) for key, each in value}
        case list():
            return [_plain(each) for each in value]
    return value
