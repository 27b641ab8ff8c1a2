"""The one place that knows compression, encodings and containers. It goes by content, not name."""

import functools
import io
import itertools
import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import zstandard

from spangate_collector.files import binary, csv_rows, json_records, parquet
from spangate_collector.files.record import BadRecord, Record

_HEAD = 64 * 1024
# Inflated at once, so this and the compression ratio bound memory.
_PIECE = 2048
_COMPRESSIONS: dict[bytes, tuple[str, Callable[[], Any]]] = {
    b"\x1f\x8b": ("gzip", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16)),
    binary.ZSTD: ("zstd", lambda: zstandard.ZstdDecompressor().decompressobj()),
}
_REFUSED = {
    b"PK\x03\x04": "it is a zip archive or a workbook. Unpack it, or save it as CSV.",
    b"\xd0\xcf\x11\xe0": "it is a workbook. Save it as CSV.",
    b"BZh9": "it is compressed with bzip2. Decompress it first.",
    b"\xfd7zXZ": "it is compressed with xz. Decompress it first.",
    parquet.MAGIC: "Parquet is read from its end. Name an uncompressed file, not a pipe.",
}
_TAR = slice(257, 263), (b"ustar\0", b"ustar ")
_JSON_LINE = re.compile(r"^[^\S\n]*[{\[]", re.MULTILINE)


def records(
    file: BinaryIO, is_header: Callable[[list[str]], bool], advance: Callable[[int], None]
) -> Iterator[Record]:
    """Yield a file's records, and report the bytes read. ``BadRecord`` ends them early."""
    first = file.read(_HEAD)
    if first.startswith(parquet.MAGIC) and file.seekable():
        yield from parquet.rows(file, advance)
        return

    def read() -> Iterator[bytes]:
        for chunk in itertools.chain([first], iter(functools.partial(file.read, _HEAD), b"")):
            advance(len(chunk))
            yield chunk

    chunks = read()
    damage: list[BadRecord] = []
    for magic, (name, start) in _COMPRESSIONS.items():
        if first.startswith(magic):
            chunks = _inflate(chunks, name, start, damage)
    head = b""
    while len(head) < _HEAD and (chunk := next(chunks, None)) is not None:
        head += chunk
    stream = io.BufferedReader(_Joined(itertools.chain([head], chunks)))
    yield from _split(head, stream, is_header)
    if damage:
        raise damage[0]


def _split(
    head: bytes, stream: BinaryIO, is_header: Callable[[list[str]], bool]
) -> Iterator[Record]:
    for magic, cause in _REFUSED.items():
        if head.startswith(magic):
            raise BadRecord(cause)
    if head[_TAR[0]] in _TAR[1]:
        raise BadRecord("it is a tar archive. Unpack it, and import the folder.")
    if binary.is_framed(head):
        return binary.frames(stream)
    if binary.is_protobuf(head):
        return binary.groups(stream)
    text = io.TextIOWrapper(stream, json.detect_encoding(head), "surrogateescape")
    start = head.decode(text.encoding, "replace").lstrip("\ufeff")
    if start.strip() and not _JSON_LINE.match(start.lstrip()):
        if header := csv_rows.find_header(start, is_header):
            return csv_rows.rows(text, *header)
        if not _JSON_LINE.search(start):
            raise BadRecord(
                "it is not JSON, OTLP protobuf or Parquet, nor CSV with a known header: "
                '"input" and "expected_output", "messages", or that of an export.'
            )
    return json_records.records(text)


def _inflate(
    chunks: Iterator[bytes], name: str, start: Callable[[], Any], damage: list[BadRecord]
) -> Iterator[bytes]:
    """Damage ends the stream quietly, so that the records before it are still read."""
    stream = start()
    try:
        for chunk in chunks:
            for offset in range(0, len(chunk), _PIECE):
                piece = chunk[offset : offset + _PIECE]
                while piece:
                    if stream.eof:
                        stream = start()
                    yield stream.decompress(piece)
                    piece = stream.unused_data if stream.eof else b""
        if stream.eof:
            return
    except (zlib.error, zstandard.ZstdError):
        pass
    damage.append(BadRecord(f"the {name} data is damaged or cut off. Copy the file again."))


class _Joined(io.RawIOBase):
    """Chunks as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size
