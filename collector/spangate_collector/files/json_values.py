"""Record boundaries in JSON: lines, arrays and envelopes, of any length.

The standard decoder runs on a moving window. Unlike an event parser it can tell a record's line,
and go on after a broken one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from spangate_collector.files.record import (
    MAX_MARKS,
    MAX_RECORD,
    NOT_UNICODE,
    TOO_DENSE,
    TOO_LARGE,
    UNDECODED,
    BadRecord,
    Record,
    marks,
)

_WINDOW = 256 * 1024
_DECODER = json.JSONDecoder(parse_constant=str)
#: The list under one of these keys holds the records.
_ENVELOPES = "data", "batches", "resourceSpans", "resourceLogs", "resource_spans", "resource_logs"
_PAGING = {"meta", "total", "limit", "offset", "errors"}
_ENVELOPE = re.compile(
    rf"""\{{\s*
    (?:"(?:{"|".join(_PAGING)})"\s*:\s*(?:\w+|\[\s*\]|\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}})\s*,\s*)*+
    (?P<wrapper>"(?:result|trace)"\s*:\s*\{{\s*(?!\s|"data"))?
    "(?P<key>{"|".join(_ENVELOPES)})"\s*:\s*\[\s*""",
    re.VERBOSE,
)
_OTLP_LEVELS = 3  # Resources, scopes and items.
#: In OTLP, a group starts with what describes it, and its children follow.
_HEADER = re.compile(r'\{\s*"(resource|scope)"\s*:\s*')
_CHILDREN = re.compile(r'\s*,\s*"(scope_?(?:spans|logs)|spans|log_?records)"\s*:\s*\[\s*', re.I)
_ARRAY = re.compile(r"\[\s*(?=[{\]])")
# Files joined end to end have byte order marks in the middle.
_GAP = re.compile(r"[\s,\ufeff\x00\x1a]*")
#: No request holds another, so this ends one that an exporter's crash left unfinished.
_REQUEST = re.compile(r'\{\s*"resource(?:Spans|Logs|Metrics)"')
_STRING_OR_BRACKET = re.compile(rf'"(?:[^"\\\n]++|\\.?)*+"?|[{{}}\[\]]|\n(?={_REQUEST.pattern})')
_LINE_END = re.compile(r"\n")


def values(file: TextIO) -> Iterator[Record]:
    text = _Window(file)
    while text.next_character():
        envelope = text.match(_ENVELOPE)
        # A line that fits is read whole, so that a broken one cannot swallow the next.
        if envelope and ("\n" in envelope[0] or not text.line_fits()):
            text.move_to(envelope.end())
            levels = 0 if envelope["key"] == "data" else _OTLP_LEVELS
            for index, record in enumerate(_items(text, levels)):
                content = _wrapped(envelope["key"], record.content)
                yield from _unwrapped(Record(record.line, content, bool(levels and index)))
            text.skip_brackets(2 if envelope["wrapper"] else 1)
        elif array := text.match(_ARRAY):
            text.move_to(array.end())
            for record in _items(text):
                yield from _unwrapped(record)
        else:
            yield from _unwrapped(text.value(in_array=False))


def _items(text: "_Window", levels: int = 0) -> Iterator[Record]:
    """Read a list to its end. In OTLP, ``levels`` counts it and the lists that it may hold."""
    broken = False
    while (character := text.next_character()) != "]":
        if not character or (levels and text.match(_REQUEST)):
            if not broken:
                yield Record(text.line, BadRecord("a list never ends: the file is cut off."))
            return
        for record in _group(text, levels) if levels > 1 else [text.value(in_array=True)]:
            broken = isinstance(record.content, BadRecord)
            yield record
    text.move_to(text.position + 1)


def _group(text: "_Window", levels: int) -> Iterator[Record]:
    """Yield a resource or a scope. A long one is repeated around each of its children."""
    if (opened := text.open_long_group()) is None:
        yield text.value(in_array=True)
        return
    header, key = opened
    for record in _items(text, levels - 1):
        content = _wrapped(key, record.content)
        yield Record(record.line, content if isinstance(content, BadRecord) else header | content)
    text.skip_brackets(1)


def _wrapped(key: str, content: Any) -> Any:
    return content if isinstance(content, BadRecord) else {key: [content]}


def _unwrapped(record: Record) -> Iterator[Record]:
    """Open a page of an API. An OTLP request is a record as it stands."""
    page = record.content
    if isinstance(page, dict) and page.keys() - _PAGING == {"data"}:
        items = page["data"] if isinstance(page["data"], list) else [page["data"]]
        yield from (Record(record.line, item) for item in items)
    else:
        yield record


class _Window:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self.position = 0
        self.line = 1
        #: The indentation of what comes next, if it is the first on its line.
        self._indent: str | None = ""

    def next_character(self) -> str:
        """Pass over what separates values. Returns "" at the end of the file."""
        while True:
            if len(self._text) - self.position < _WINDOW:
                self._extend()
            gap = self.match(_GAP)
            if not (gap and gap[0]):
                return self._text[self.position : self.position + 1]
            self.move_to(gap.end())
            if "\n" in gap[0]:
                self._indent = gap[0].rpartition("\n")[2]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._text, self.position)

    def line_fits(self) -> bool:
        end = self.position + _WINDOW
        return len(self._text) < end or self._text.find("\n", self.position, end) >= 0

    def move_to(self, position: int) -> None:
        passed = self._text[self.position : position]
        _, newline, last = passed.rpartition("\n")
        self._indent = last if newline and not last.strip() else None
        self.line += passed.count("\n")
        self.position = position

    def value(self, *, in_array: bool) -> Record:
        line = self.line
        try:
            content, end = self._decode()
        except BadRecord as fault:
            self._recover(in_array)
            return Record(line, fault)
        if self._text.find(UNDECODED, self.position, end) >= 0:
            content = BadRecord(NOT_UNICODE)
        elif end - self.position > MAX_MARKS and marks(self._text, self.position, end) > MAX_MARKS:
            content = BadRecord(TOO_DENSE)
        self.move_to(end)
        return Record(line, content)

    def open_long_group(self) -> tuple[dict[str, Any], str] | None:
        """Move to a group's first child, and return its header and the key of its children."""
        if len(self._text) - self.position < _WINDOW or not (start := self.match(_HEADER)):
            return None
        if self._decoded_at(self.position) or not (header := self._decoded_at(start.end())):
            return None
        children = _CHILDREN.match(self._text, header[1])
        if not children or self._text.find(UNDECODED, self.position, children.end()) >= 0:
            return None
        self.move_to(children.end())
        return {start[1]: header[0]}, children[1]

    def skip_brackets(self, depth: int) -> None:
        """Move past the bracket that closes ``depth`` open ones, or the next one to open."""
        while not (depth and self._indent == "" and self.match(_REQUEST)):
            token = _STRING_OR_BRACKET.search(self._text, self.position)
            if token is None or token.end() == len(self._text):
                self.move_to(token.start() if token else len(self._text))
                if len(self._text) - self.position <= MAX_RECORD and self._extend():
                    continue
                self.move_to(len(self._text))
                return
            self.move_to(token.end())
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth <= 0:
                return

    def _decoded_at(self, position: int) -> tuple[Any, int] | None:
        """Return a value and its end, if it is sound and lies within the window."""
        try:
            return _DECODER.raw_decode(self._text, position)
        except (ValueError, RecursionError):
            return None

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self.position)
            except json.JSONDecodeError as error:
                # The window may end inside a string, a literal or an escape.
                if error.msg.startswith("Unterminated") or error.pos + 12 > len(self._text):
                    if len(self._text) - self.position > MAX_RECORD:
                        raise BadRecord(TOO_LARGE) from None
                    if marks(self._text, self.position) > MAX_MARKS:
                        raise BadRecord(TOO_DENSE) from None
                    if self._extend():
                        continue
                cause = error.msg.lower().removesuffix(" at").removesuffix(" starting")
                line = self.line + self._text.count("\n", self.position, error.pos)
                where = f" on line {line}" if line != self.line else ""
                raise BadRecord(f"not valid JSON ({cause}{where}).") from None
            except (ValueError, RecursionError):
                raise BadRecord("a number is too long, or nesting too deep.") from None

    def _recover(self, in_array: bool) -> None:
        """Find the next record: by layout where there is one, since brackets may not balance."""
        spread = self._text.startswith("{\n", self.position)
        if self._indent is not None and (in_array or spread):
            depth = len(self._indent)
            sibling = rf"[ \t]{{{depth}}}\{{"
            closing = rf"|[ \t]{{0,{depth}}}\]" if in_array else ""
            self._skip_past(re.compile(rf"\n(?={sibling}{closing})"))
        elif in_array:
            self.skip_brackets(0)
        else:
            self._skip_past(_LINE_END)

    def _skip_past(self, pattern: re.Pattern[str]) -> None:
        while not (found := pattern.search(self._text, self.position)):
            self.move_to(max(self.position, len(self._text) - 256))
            if not self._extend():
                self.move_to(len(self._text))
                return
        self.move_to(found.end())

    def _extend(self) -> bool:
        """Double what lies ahead, so that a long record is decoded in linear time.

        Dense text comes in smaller steps, since it is decoded before it can be refused.
        """
        more: list[str] = []
        wanted, room = max(len(self._text) - self.position, 1), MAX_MARKS // 4
        while wanted > 0 and room > 0 and (piece := self._file.read(2 * _WINDOW)):
            more.append(piece)
            if (wanted := wanted - len(piece)) > 0:
                room -= marks(piece)
        if more:
            self._text, self.position = "".join([self._text[self.position :], *more]), 0
        return bool(more)
