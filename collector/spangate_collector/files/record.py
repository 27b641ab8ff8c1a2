"""A record of a file, and what can be wrong with one. No cause quotes the content."""

import re
from dataclasses import dataclass
from typing import Any

#: A record is held whole, so this bounds memory.
MAX_RECORD = 64 * 1024 * 1024
TOO_LARGE = "the record is over 64 MiB, or never ends. Export smaller batches."
#: Each can become an object of 100 bytes. Those in strings count, since JSON there is decoded too.
MARKS, MAX_MARKS = ",[{", 3_000_000
TOO_DENSE = f"the record has over {MAX_MARKS:,} commas and brackets. Export smaller batches."
#: What ``surrogateescape`` makes of bytes that are not UTF-8.
UNDECODED = re.compile("[\udc80-\udcff]")
NOT_UNICODE = "the text is not UTF-8. Save the file as UTF-8."

_PUNCTUATION = re.compile(r"[\s_\-\ufeff]")


class BadRecord(Exception):
    """A record, or the rest of a file, cannot be read."""


class LostRecords(BadRecord):
    """The fault costs sound records too."""


@dataclass(frozen=True, slots=True)
class Record:
    #: Counted from 1: a line of text, a row of Parquet, or a protobuf message.
    line: int
    #: Parsed JSON, a row by column, the bytes of a message, or why it is none of these.
    content: Any
    #: A long request comes in pieces. All but the first have this.
    continues: bool = False


def marks(text: str) -> int:
    return sum(map(text.count, MARKS))


def fold(name: str) -> str:
    """Make one name of ``traceId``, ``trace_id`` and ``Trace ID``."""
    return _PUNCTUATION.sub("", name).lower()
