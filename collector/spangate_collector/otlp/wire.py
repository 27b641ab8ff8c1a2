"""The framing of binary OTLP: find a request's parts without decoding them, and split it."""

import itertools
from collections.abc import Collection, Iterator

from google.protobuf.message import DecodeError

#: A field's number, where its tag is, and where its content starts and ends.
Field = tuple[int, int, int, int]
#: At both levels of every signal, field 1 describes the level and field 2 holds its children.
GROUPS, HEADER, CHILDREN = 1, 1, 2

#: The fields of an item's resource and those of its scope, less their children, and the item.
_Entry = tuple[bytes, bytes, memoryview]

_LONGEST_HEAD = 6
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


def split(body: bytes, size: int, skip: Collection[Field] = ()) -> Iterator[bytes]:
    """Yield a request's items, less ``skip``, as requests of at most ``size`` bytes, in order.

    Each has the resources and scopes of its items. Only one with a single item can be larger.
    """
    if len(body) <= size and not skip:
        yield body
        return
    part: list[_Entry] = []
    held = 0
    for resource, scope, item in _entries(body, skip):
        shared = len(resource) + len(scope) + 2 * _LONGEST_HEAD
        follows = part and part[-1][:2] == (resource, scope)
        held += len(item) + (0 if follows else shared)
        if part and held > size:
            yield _request(part)
            part, held = [], len(item) + shared
        part.append((resource, scope, item))
    if part:
        yield _request(part)


def _entries(body: bytes, skip: Collection[Field]) -> Iterator[_Entry]:
    view = memoryview(body)

    def level(start: int, end: int, number: int) -> tuple[bytes, list[Field]]:
        found = list(fields(body, start, end))
        own = b"".join(view[each[1] : each[3]] for each in found if each[0] != number)
        return own, [each for each in found if each[0] == number and each not in skip]

    for group in level(0, len(body), GROUPS)[1]:
        resource, scopes = level(group[2], group[3], CHILDREN)
        for each in scopes:
            scope, items = level(each[2], each[3], CHILDREN)
            yield from ((resource, scope, view[item[1] : item[3]]) for item in items)


def _request(entries: list[_Entry]) -> bytes:
    pieces: list[bytes | memoryview] = []
    for (resource, scope), run in itertools.groupby(entries, lambda entry: entry[:2]):
        items = [item for _, _, item in run]
        inner = len(scope) + sum(map(len, items))
        opening = resource + _head(CHILDREN, inner)
        pieces += [_head(GROUPS, len(opening) + inner), opening, scope, *items]
    return b"".join(pieces)


def _head(number: int, length: int) -> bytes:
    head = [number << 3 | _DELIMITED]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length])
