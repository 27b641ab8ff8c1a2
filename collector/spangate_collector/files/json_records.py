"""Records in JSON. A line that holds a whole value is decoded alone, and ijson streams the rest."""

import contextlib
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple, TextIO

import ijson

from spangate_collector.files import record
from spangate_collector.files.record import BadRecord, LostRecords, Record

_PIECE, _MAX_DEPTH = 256 * 1024, 1000
# Files joined end to end have byte order marks in the middle.
_GAP = " \t\n,\ufeff\x00\x1a"
_PAGING = {"meta", "total", "limit", "offset", "errors"}
#: The path of a record in a list or a page, or of a resource, a scope or an item of OTLP.
_ITEM = re.compile(
    r"(/data)?/\*|(?P<wrapper>/result|/trace)?/(?P<otlp>batches|resource_?(spans|logs))/\*"
    r"(?P<inside>/scope_?(spans|logs)/\*(/(spans|log_?records)/\*)?)?",
    re.IGNORECASE,
)
_REQUEST = re.compile(r'\{"resource(Spans|Logs|Metrics)"')
# Exporters write a bare NaN, and half an emoji where they cut a string. ijson takes neither.
_NOT_A_NUMBER = re.compile(r'(":(?<=\w":) ?)(NaN|-?Infinity)')
_HALF_AN_EMOJI = re.compile(r"\\u[dD][89abAB]\w\w(?=[^\\]|\\[^u\\])")


class _CutOff(BadRecord):
    """The writer stopped here, so nothing is passed over."""


class _Open(NamedTuple):
    """A list or an object that has not ended yet."""

    value: Any
    key: str
    path: str
    line: int


def records(file: TextIO) -> Iterator[Record]:
    lines = _LineCursor(file)
    while lines.text:
        try:
            whole = json.loads(lines.text.strip(_GAP).encode() or "[]", parse_constant=str)
        except (ValueError, RecursionError):
            yield from _Document(lines).records()
        else:
            yield from _unpacked(lines.number, whole)
            lines.advance()


def _unpacked(line: int, value: Any) -> list[Record]:
    """Open a list of records, or a page of an API. An OTLP request is a record as it stands."""
    if isinstance(value, list) and (not value or isinstance(value[0], dict)):
        return [each for item in value for each in _unpacked(line, item)]
    if isinstance(value, dict) and value.keys() - _PAGING == {"data"}:
        items = value["data"] if isinstance(value["data"], list) else [value["data"]]
        return [Record(line, item) for item in items]
    return [Record(line, value)]


class _LineCursor:
    """The current line, or the current piece of a long one."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.text, self.number = file, "\n", 0
        self.advance()

    def advance(self) -> None:
        self.at_start = self.text.endswith("\n")
        self.number += self.at_start
        self.text = self._file.readline(_PIECE)

    def begins(self, start: str, after: int) -> bool:
        return self.number > after and self.at_start and bool(re.match(start, self.text))

    def skip_to(self, start: str, after: int) -> None:
        while self.text and not self.begins(start, after):
            self.advance()


class _Document:
    """A value that is long, spread over lines, or broken."""

    def __init__(self, lines: _LineCursor) -> None:
        self._lines, self._first = lines, lines.number
        self._open: list[_Open] = []
        self._key, self._yielded, self._size, self._marks = "", 0, 0, 0
        self._began = False
        #: The depth, indentation and line of the last item that began a line.
        self._item = 0, 0, 0

    def records(self) -> Iterator[Record]:
        lines = self._lines
        lines.text = lines.text.lstrip(_GAP)
        spread = lines.text in ("{\n", "[\n")
        while True:
            try:
                return (yield from self._parse())
            except BadRecord as fault:
                depth, indent, line = self._item
                in_list = 0 < depth <= len(self._open) and not self._at_request()
                sibling = rf"[ \t]{{{indent}}}\{{|[ \t]{{0,{indent}}}\]"
                # A comma too many or too few between two records costs neither.
                if not (in_list and depth == len(self._open) and lines.begins(sibling, line)):
                    many = not in_list and self._has_more(fault)
                    cause = LostRecords(*fault.args) if many else fault
                    yield Record(line if in_list else self._first, cause)
            # Brackets may not balance, so the layout says where the next record begins.
            if not in_list:
                return lines.skip_to(r"[{\[]" if spread else "", self._first)
            lines.skip_to(sibling, line)
            if not lines.text:
                return None
            del self._open[depth:]
            self._item, self._size, self._marks = (depth, indent, lines.number), 0, 0

    def _has_more(self, fault: BadRecord) -> bool:
        """Whether what is passed over may hold other records than the bad one."""
        lists = (self._is_item(f"{o.path}/*") for o in self._open if isinstance(o.value, list))
        listed = any(item and not item["otlp"] for item in lists)
        return not isinstance(fault, _CutOff) and (self._began or listed)

    def _at_request(self) -> bool:
        """No request holds another, so one ends what an exporter's crash left unfinished."""
        return bool(_REQUEST.match(self._lines.text)) and isinstance(self._open[0].value, dict)

    def _parse(self) -> Iterator[Record]:
        lines, events = self._lines, ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        reopened = "".join("[" if isinstance(o.value, list) else '{"":' for o in self._open)
        if reopened:
            parser.send(reopened.encode())
        while text := lines.text:
            # The next of JSON Lines, unless this is a list with a record on each line.
            fresh = self._open and lines.at_start and text.startswith('{"')
            if fresh and (self._at_request() or not self._is_item(f"{self._open[-1].path}/*")):
                raise _CutOff("not valid JSON (the line is cut off).")
            text = _HALF_AN_EMOJI.sub("\ufffd", _NOT_A_NUMBER.sub(r'\1"\2"', text))
            events.clear()
            sound = False
            with contextlib.suppress(ijson.JSONError, ValueError):
                parser.send(text.encode(errors="surrogateescape"))
                sound = True
            self._size += len(text)
            for event, value in events:
                found = self._take(event, value)
                self._began |= bool(found)
                yield from found
            if not sound:
                cause = f"not valid JSON (the rest of line {lines.number} was not read)."
                raise BadRecord(record.NOT_UNICODE if record.UNDECODED.search(text) else cause)
            if self._size > record.MAX_RECORD:
                raise BadRecord(record.TOO_LARGE)
            lines.advance()
            if not self._open and (lines.at_start or not lines.text):
                return
        raise _CutOff("not valid JSON (the file is cut off).")

    def _take(self, event: str, value: Any) -> list[Record]:
        self._marks += 1 + (record.marks(value) if event == "string" else 0)
        if self._marks > record.MAX_MARKS or len(self._open) > _MAX_DEPTH:
            raise BadRecord(record.TOO_DENSE)
        if event == "map_key":
            self._key = value
        elif event.startswith("start"):
            self._begin({} if event == "start_map" else [])
        elif event.startswith("end"):
            return self._end(self._open.pop())
        elif self._open:
            self._attach(self._key, float(value) if isinstance(value, Decimal) else value)
        return []

    def _begin(self, value: Any) -> None:
        path, (text, line) = "", (self._lines.text, self._lines.number)
        if self._open:
            parent = self._open[-1]
            path = f"{parent.path[:80]}/{'*' if isinstance(parent.value, list) else self._key}"
        if line > max(self._item[2], self._first) and self._lines.at_start and self._is_item(path):
            self._item = len(self._open), len(text) - len(text.lstrip()), line
        self._open.append(_Open(value, self._key, path, line))

    def _is_item(self, path: str) -> re.Match[str] | None:
        item = _ITEM.fullmatch(path)
        return item if item and (path == "/*" or {*self._open[0].value} <= _PAGING) else None

    def _attach(self, key: str, value: Any) -> None:
        if isinstance(parent := self._open[-1].value, list):
            parent.append(value)
        else:
            parent[key] = value

    def _end(self, ended: _Open) -> list[Record]:
        if not self._open:
            whole = [] if self._yielded else _unpacked(ended.line, ended.value)
            self._yielded = self._size = self._marks = 0
            return whole
        self._attach(ended.key, ended.value)
        if not (item := self._is_item(ended.path)):
            return []
        if not item["otlp"]:
            found = _unpacked(ended.line, self._open[-1].value.pop())
        else:
            levels = self._open[1 if item["wrapper"] else 0 :]
            # A long resource is cut up, but only if what describes it has come before its spans.
            described = all({"resource", "scope"} & each.value.keys() for each in levels[2::2])
            if item["inside"] and not (self._size > _PIECE and described):
                return []
            found = [Record(ended.line, _cut(levels), continues=self._yielded > 0)]
        self._yielded += 1
        self._size = self._marks = 0
        return found


def _cut(levels: list[_Open]) -> dict[str, Any]:
    """Take what has been read of an OTLP request, as a request of its own."""
    inner: list[Any] = []
    for holder, children in zip(levels[-2::-2], levels[::-2], strict=True):
        inner = [holder.value | {children.key: [*children.value, *inner]}]
        children.value.clear()
    return {levels[1].key: inner[0][levels[1].key]}
