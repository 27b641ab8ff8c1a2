"""Record boundaries in binary files: OTLP protobuf, and the file exporter's frames."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import zstandard
from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue

from spangate_collector.files import json_records
from spangate_collector.files.record import MAX_RECORD, TOO_LARGE, BadRecord, Record

ZSTD = b"\x28\xb5\x2f\xfd"
#: Field 1 with a length: the only field of a request of any signal. It is also a line feed.
_GROUP = b"\x0a"
#: The fields of a resource's group, and of a scope's.
_HEADER, _CHILD, _SCHEMA_URL = b"\x0a", b"\x12", b"\x1a"
_LONG = 1024 * 1024
_TAGS = re.compile(rb"[\x01-\x08\x10-\x12]")
_CUT_OFF = "the file ends inside a message. Copy it again."


def is_framed(head: bytes) -> bool:
    plausible = 0 < int.from_bytes(head[:4]) <= MAX_RECORD
    return plausible and head.startswith((_GROUP, ZSTD, b'{"'), 4)


def is_protobuf(head: bytes) -> bool:
    return head.startswith(_GROUP) and bool(_TAGS.search(head, 0, 4096))


def frames(stream: BinaryIO) -> Iterator[Record]:
    """Each message follows its length in four bytes, and may be compressed on its own."""
    for number in itertools.count(1):
        if not (prefix := stream.read(4)):
            return
        body = _exactly(stream, int.from_bytes(prefix))
        try:
            if body.startswith(ZSTD):
                body = zstandard.ZstdDecompressor().stream_reader(body).read(MAX_RECORD + 1)
        except zstandard.ZstdError:
            yield Record(number, BadRecord("the message is damaged zstd data."))
            continue
        if len(body) > MAX_RECORD:
            yield Record(number, BadRecord(TOO_LARGE))
        elif body.startswith(b"{"):
            text = io.StringIO(body.decode(errors="surrogateescape"))
            yield from (replace(each, line=number) for each in json_records.records(text))
        else:
            yield Record(number, body)


def groups(stream: BinaryIO) -> Iterator[Record]:
    """Cut a request, or several end to end, into requests of at most one resource each."""
    for number in itertools.count(1):
        if not (tag := stream.read(1)):
            return
        try:
            if tag != _GROUP:
                raise DecodeError
            for index, piece in enumerate(_pieces(stream, _length(stream)[0], levels=2)):
                yield Record(number, _field(_GROUP, piece), continues=index > 0)
        except DecodeError:
            raise BadRecord(f"from message {number} on, it is not an OTLP request.") from None


def _pieces(stream: BinaryIO, size: int, levels: int) -> Iterator[bytes]:
    """Yield a resource or a scope. A long one is repeated around each of its children."""
    tag = _exactly(stream, 1) if size > _LONG and levels else b""
    if tag != _HEADER:
        yield tag + _exactly(stream, size - len(tag))
        return
    length, taken = _length(stream)
    header = _field(_HEADER, _exactly(stream, length))
    while (size := size - 1 - taken - length) > 0:
        tag = _exactly(stream, 1)
        length, taken = _length(stream)
        if tag == _CHILD:
            yield from (header + _field(tag, each) for each in _pieces(stream, length, levels - 1))
        elif tag == _SCHEMA_URL:
            _exactly(stream, length)
        else:
            raise DecodeError
    if size:
        raise DecodeError


def _length(stream: BinaryIO) -> tuple[int, int]:
    """Read a varint, and return it with the number of its bytes."""
    length = 0
    for index in range(10):
        (byte,) = _exactly(stream, 1)
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return length, index + 1
    raise DecodeError


def _field(tag: bytes, body: bytes) -> bytes:
    # The wrapper is the same field under the number 1, and is left out if it is empty.
    return tag + (BytesValue(value=body).SerializeToString()[1:] or b"\0")


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD:
        raise BadRecord(TOO_LARGE)
    if len(body := stream.read(size)) < size:
        raise BadRecord(_CUT_OFF)
    return body
