"""Find the parts of a binary OTLP request without decoding them, and so without allocating."""

from collections.abc import Iterable, Iterator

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
