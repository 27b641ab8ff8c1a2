"""The fixed limits of a request, checked before it is decoded. See ``docs/limits.md``.

Size alone does not bound memory: two bytes of protobuf can decode to 170, and three of JSON to 100.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from spangate_collector.otlp.batch import MAX_DEPTH
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.signals import Signal
from spangate_collector.otlp.wire import CHILDREN, GROUPS, Field, fields

#: Four times the batch of a stock Collector. Resources and scopes may each be as many again.
MAX_ITEMS = 32_768
#: A value is one entry of a list: an attribute, an array's member, an event, a link, a data point.
MAX_VALUES, MAX_ITEM_VALUES = 1_000_000, 400_000
MAX_TEXT_BYTES, MAX_ITEM_BYTES = 8 * 2**20, 32 * 2**20
#: Splitting and curation copy a resource and a scope to each of their items.
MAX_SHARED_BYTES = 64 * 2**20
#: Objects, arrays and commas, of which an attribute has four.
MAX_JSON_MARKS = 600_000

UNREADABLE = "a field that cannot be decoded (text that is not UTF-8, or nesting too deep)"
_TOO_LONG = f"an attribute or other text over the limit of {MAX_TEXT_BYTES >> 20} MiB"
_TOO_LARGE = f"a size over the limit of {MAX_ITEM_BYTES >> 20} MiB"
_ITEM_FULL = f"over the limit of {MAX_ITEM_VALUES:,} attributes, events and array values"
_REQUEST_FULL = f"no room under a request's limit of {MAX_VALUES:,} attributes and other values"
_SHARED_FULL = (
    f"no room under a request's limit of {MAX_SHARED_BYTES >> 20} MiB of resources and scopes, "
    "counted once for each item"
)
# A request of this size can reach no limit but that of nesting, which the decoder keeps.
_SMALL = 16 * 2**10
_STEP = 2**18

#: The fields to leave out, by cause. Those that are no items are under ``HEADERS``.
Faults = dict[str, list[Field]]
#: A message type's fields by number: whether it is a list, and the type of message that it holds.
_Shape = dict[int, tuple[bool, "_Shape | None"]]
_UNKNOWN = True, None
HEADERS = ""


def faults_of(signal: Signal, body: bytes) -> Faults:
    """Raise ``Refused`` for too many items, or ``DecodeError`` if they cannot be told apart."""
    faults: Faults = defaultdict(list)
    if len(body) <= _SMALL:
        return faults
    # All are listed first, so that a request of too many is refused before any is looked into.
    scopes = list(_scopes(signal, body))
    census = _Census(body, counts=not _surely_few(signal, body))
    group_shape = _child(_shape(signal.request.DESCRIPTOR), GROUPS)
    scope_shape, shared = _child(group_shape, CHILDREN), 0
    resource, resource_bytes, resource_fault = None, 0, None
    for group_own, scope_own, items in scopes:
        if group_own is not resource:
            resource, resource_bytes = group_own, _bytes_of(group_own)
            if resource_fault := census.header_fault(group_own, group_shape):
                faults[HEADERS] += group_own
        if header_fault := resource_fault or census.header_fault(scope_own, scope_shape):
            faults[HEADERS] += scope_own
        header_bytes, shape = resource_bytes + _bytes_of(scope_own), _child(scope_shape, CHILDREN)
        for item in items:
            if fault := header_fault or census.fault(item, shape):
                faults[fault].append(item)
            elif (shared := shared + header_bytes) > MAX_SHARED_BYTES:
                faults[_SHARED_FULL].append(item)
    return faults


def require_few_marks(body: bytes) -> None:
    """Refuse JSON that would load as too many objects."""
    if len(body) <= MAX_JSON_MARKS or _marks(body) <= MAX_JSON_MARKS:
        return
    # Those inside strings do not count. In steps, since each string becomes an object here too.
    marks, inside, escape = 0, 0, b""
    for at in range(0, len(body), _STEP):
        text = (escape + body[at : at + _STEP]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape, pieces = b"\\" if text.endswith(b"\\") else b"", text.split(b'"')
        marks += _marks(b"".join(pieces[inside::2]))
        inside ^= (len(pieces) - 1) % 2
        if marks > MAX_JSON_MARKS:
            raise Refused(
                Refusal.TOO_LARGE,
                f"the JSON has over {MAX_JSON_MARKS:,} objects, arrays and members. "
                "Send smaller batches, or protobuf.",
            )


def _marks(text: bytes) -> int:
    return text.count(b"{") + text.count(b"[") + text.count(b",")


def _scopes(signal: Signal, body: bytes) -> Iterator[tuple[list[Field], list[Field], list[Field]]]:
    """Yield each scope as the fields of its resource, its own fields, and its items."""
    left = dict.fromkeys(("resources", "scopes", signal.items.replace("_", " ")), MAX_ITEMS)
    resources, scopes, items = left
    # A level has two fields of its own. This leaves room for as many from a newer protocol.
    others = 8 * MAX_ITEMS

    def split(start: int, end: int, number: int, kind: str) -> tuple[list[Field], list[Field]]:
        nonlocal others
        own: list[Field] = []
        children: list[Field] = []
        room = left[kind]
        for found in fields(body, start, end):
            if found[0] == number:
                children.append(found)
                room -= 1
            else:
                own.append(found)
                others -= 1
            if room < 0 or others < 0:
                message = f"the request has over {MAX_ITEMS:,} {kind}. Send smaller batches."
                raise Refused(Refusal.TOO_LARGE, message)
        left[kind] = room
        return own, children

    for group in split(0, len(body), GROUPS, resources)[1]:
        group_own, children = split(group[2], group[3], CHILDREN, scopes)
        if not children:
            yield group_own, [], []
        for scope in children:
            yield group_own, *split(scope[2], scope[3], CHILDREN, items)


def _bytes_of(own: list[Field]) -> int:
    return sum(end - start for _, _, start, end in own)


class _OverLimit(Exception):
    pass


class _Census:
    """Looks into items, and keeps count of the request's values."""

    def __init__(self, body: bytes, *, counts: bool) -> None:
        self._body = body
        self._counts = counts
        self._left, self._floor = MAX_VALUES, 0

    def header_fault(self, own: list[Field], level: _Shape) -> str | None:
        for found in own:
            if (inner := level.get(found[0], _UNKNOWN)[1]) is None:
                if found[3] - found[2] > MAX_TEXT_BYTES:
                    return _TOO_LONG
            elif fault := self.fault(found, inner):
                return fault
        return None

    def fault(self, item: Field, shape: _Shape) -> str | None:
        _, _, start, end = item
        if not self._counts and end - start <= min(MAX_TEXT_BYTES, 2 * MAX_ITEM_VALUES):
            return None
        # What a rejected item has used stays used, which bounds the time as well.
        self._floor = max(self._left - MAX_ITEM_VALUES, 0)
        try:
            self._walk(start, end, shape, MAX_DEPTH)
        except DecodeError:
            return UNREADABLE
        except _OverLimit as over:
            return str(over)
        return _TOO_LARGE if end - start > MAX_ITEM_BYTES else None

    def _walk(self, start: int, end: int, shape: _Shape, levels: int) -> None:
        if not levels:
            raise DecodeError
        seen = set()
        for number, _, first, last in fields(self._body, start, end):
            listed, inner = shape.get(number, _UNKNOWN)
            # A field that is given again costs as much as another entry of a list.
            if listed or number in seen:
                self._left -= 1 if inner is not _PACKED else last - first
                if self._left < self._floor:
                    raise _OverLimit(_ITEM_FULL if self._floor else _REQUEST_FULL)
            else:
                seen.add(number)
            if inner:
                self._walk(first, last, inner, levels - 1)
            elif last - first > MAX_TEXT_BYTES:
                raise _OverLimit(_TOO_LONG)


#: Stands for a list of numbers in one field, where each byte can be a value.
_PACKED: _Shape = {}
_SHAPES: dict[str, _Shape] = {}


def _shape(message: Any) -> _Shape:
    if message.full_name not in _SHAPES:
        shape = _SHAPES[message.full_name] = {}
        for field in message.fields:
            if field.message_type:
                shape[field.number] = field.is_repeated, _shape(field.message_type)
            elif field.type in (field.TYPE_STRING, field.TYPE_BYTES):
                shape[field.number] = field.is_repeated, None
            else:
                shape[-field.number] = field.is_repeated, None
                # Numbers of a fixed width take no more room decoded than they do here.
                varying = field.is_repeated and field.type == field.TYPE_UINT64
                shape[field.number] = True, _PACKED if varying else None
    return _SHAPES[message.full_name]


def _child(shape: _Shape, number: int) -> _Shape:
    return shape[number][1] or {}


def _surely_few(signal: Signal, body: bytes) -> bool:
    """Whether the values need no counting, which costs ten times as much as this."""
    if len(body) <= MAX_VALUES:
        return True
    if (prose := _other_bytes(signal)) is None:
        return False
    return (
        len(body) <= 2 * MAX_VALUES
        or sum(
            len(body[at : at + _STEP].translate(None, prose)) for at in range(0, len(body), _STEP)
        )
        <= MAX_VALUES
    )


@functools.cache
def _other_bytes(signal: Signal) -> bytes | None:
    """Return the bytes that start no value, or ``None`` where any byte may be one.

    The control bytes stay out too: a short message has one as its length, and a padded tag ends
    in one.
    """
    tags, shapes, done = set(range(32)), [_shape(signal.request.DESCRIPTOR)], set()
    for shape in shapes:
        for number, (listed, inner) in shape.items():
            if inner is _PACKED:
                return None
            if inner and listed:
                tags.add(number << 3 | 2)
            if inner and id(inner) not in done:
                done.add(id(inner))
                shapes.append(inner)
    return bytes(set(range(256)) - tags)
