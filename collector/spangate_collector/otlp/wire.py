"""The framing of binary OTLP: find a request's parts without decoding them, and join them."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

#: A field's number, where its tag is, and where its content starts and ends.
Field = tuple[int, int, int, int]
#: At both levels of every signal, field 1 describes the level and field 2 holds its children.
GROUPS, HEADER, CHILDREN = 1, 1, 2

_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def fields(body: bytes, at: int, end: int) -> Iterator[Field]:
    """Yield the fields of the message in ``body[at:end]``.

    The number of a field that holds a plain number, and not bytes, is given negated.
    """
    try:
        while at < end:
            tag_at, tag, at = at, body[at], at + 1
            if tag > 127:
                tag, at = _varint(body, tag_at)
            start, number, kind = at, tag >> 3, tag & 7
            if kind == _DELIMITED:
                size, start = body[at], at + 1
                if size > 127:
                    size, start = _varint(body, at)
                at = start + size
            elif kind == _VARINT:
                number, at = -number, _varint(body, at)[1]
            else:
                number, at = -number, at + _FIXED_BYTES[kind]
            if at > end or not number:
                raise DecodeError
            yield number, tag_at, start, at
    except LookupError:
        raise DecodeError from None


def _varint(body: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte, at = body[at], at + 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
    raise DecodeError


def without(body: bytes, unwanted: Iterable[Field]) -> bytes:
    """Give fields a number that OTLP does not use, so that a decoder passes over them."""
    changed = bytearray(body)
    for _, tag_at, _, _ in unwanted:
        changed[tag_at] |= 15 << 3
    return bytes(changed)


def encode(request: Any) -> bytes:
    """Serialise item by item. Protobuf's own buffer is copied each time that it doubles."""
    pieces: list[bytes] = []
    _write(request, (GROUPS, CHILDREN, CHILDREN), pieces)
    return b"".join(pieces)


def _write(message: Any, path: tuple[int, ...], pieces: list[bytes]) -> int:
    """Add a message whose children have the first number of ``path``, and return its size."""
    stated = {field.number: (field.name, value) for field, value in message.ListFields()}
    _, children = stated.pop(path[0], ("", ()))
    pieces.append(type(message)(**dict(stated.values())).SerializeToString())
    size, tag = len(pieces[-1]), path[0] << 3 | _DELIMITED
    for child in children:
        place = len(pieces)
        pieces.append(b"")
        if len(path) > 1:
            length = _write(child, path[1:], pieces)
        else:
            pieces.append(child.SerializeToString())
            length = len(pieces[-1])
        pieces[place] = _head(tag, length)
        size += len(pieces[place]) + length
    return size


def _head(tag: int, length: int) -> bytes:
    head = [tag]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length])
