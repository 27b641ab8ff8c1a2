"""Find whole JSON objects and arrays in other text, in time linear in the text."""

import bisect
import re

from spangate_core.redact.context import Span
from spangate_core.redact.documents import is_json

# An array of bare numbers holds no key, and is as likely to be an index or a citation.
_START = re.compile(rb'\{\s*+"|\[\s*+["{\[]')
_NEXT = re.compile(rb'(?:[\s,:\d.eE+-]|true|false|null)*+(?:("(?:[^"\\\n]|\\.)*+")|([{\[])|[}\]])')


def find(text: bytes) -> list[Span]:
    """Return the outermost whole documents, in order."""
    spans: list[Span] = []
    # Most prose has no bracket, which is quicker to see than the pattern.
    position = 0 if b"{" in text or b"[" in text else len(text)
    while start := _START.search(text, position):
        position = _read(text, start.start(), spans)
    return spans


def is_inside(spans: list[Span], start: int, end: int) -> bool:
    index = bisect.bisect_left(spans, (start,))
    return index > 0 and end < spans[index - 1][1]


def _read(text: bytes, position: int, spans: list[Span]) -> int:
    """Add what closes before the text stops being JSON, and return where to search next."""
    # Each container is checked with its children emptied, so that no byte is parsed twice.
    stack: list[tuple[int, bytearray]] = []
    resume = position
    while token := _NEXT.match(text, position):
        position = resume = token.end()
        if token[2]:
            if stack:
                stack[-1][1].extend(token[0][:-1] + b"[]")
            stack.append((position - 1, bytearray(token[2])))
            continue
        stack[-1][1].extend(token[0])
        if token[1]:
            # After a stray quote, what reads as a string may end in the start of a document.
            resume = token.start(1)
            continue
        start, outline = stack.pop()
        if not is_json(bytes(outline)):
            break
        while spans and spans[-1][0] > start:
            spans.pop()
        spans.append((start, position))
        if not stack:
            break
    return resume
