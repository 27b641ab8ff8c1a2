"""Cut a large OTLP/JSON request into smaller ones. Whole, it loads to many times its size."""

import re
from collections.abc import Iterator

from spangate_collector.otlp.bounds import MAX_ITEM_BYTES
from spangate_collector.otlp.refusals import Refusal, Refused

_NEXT_MARK = re.compile(rb'(?:[^"{}\[\],]++|"[^"\\]*+(?:\\.?[^"\\]*+)*+"?)*+([{}\[\],]|\Z)', re.S)
# The brackets that are open between two resources, two scopes and two items.
_BETWEEN = b"{[", b"{[{[", b"{[{[{["
_DEEPEST = len(_BETWEEN[-1])

#: Where a comma is, and where each bracket that is open there began.
_Cut = tuple[int, list[int]]


def json_parts(body: bytes, size: int) -> Iterator[bytes]:
    """Yield requests of about ``size`` bytes. Each repeats what surrounds its items."""
    cuts, ends = _survey(body, size) if len(body) > size else ([], {})
    for (after, left), (before, right) in zip(
        [(-1, []), *cuts], [*cuts, (len(body), [])], strict=True
    ):
        opening = [(holder, array + 1) for holder, array in _pairs(left)]
        closing = [(ends[array], ends[holder] + 1) for holder, array in reversed(_pairs(right))]
        ranges = [*opening, (after + 1, before), *closing]
        if sum(end - start for start, end in ranges) > size + MAX_ITEM_BYTES:
            message = f"one item of the JSON is over the limit of {MAX_ITEM_BYTES >> 20} MiB."
            raise Refused(Refusal.TOO_LARGE, message)
        yield b"".join(memoryview(body)[start:end] for start, end in ranges)


def _pairs(brackets: list[int]) -> list[tuple[int, int]]:
    return list(zip(brackets[::2], brackets[1::2], strict=True))


def _survey(body: bytes, size: int) -> tuple[list[_Cut], dict[int, int]]:
    """Return where to cut, and where the brackets that are open there end."""
    cuts: list[_Cut] = []
    ends: dict[int, int] = {}
    opened: list[int] = []
    due = size
    for found in _NEXT_MARK.finditer(body):
        mark, at = found[1], found.start(1)
        if mark in (b"{", b"["):
            opened.append(at)
        elif mark == b",":
            if at >= due and len(opened) <= _DEEPEST and bytes(body[n] for n in opened) in _BETWEEN:
                cuts.append((at, opened.copy()))
                due = at + size
        elif bool(mark) != bool(opened):
            raise Refused(Refusal.MALFORMED, "the body is not JSON (its brackets do not pair up).")
        elif mark:
            ends[opened.pop()] = at
    return cuts, ends
