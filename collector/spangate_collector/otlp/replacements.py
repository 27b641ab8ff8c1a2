"""Keep what redaction found in a request by trace, and by whether it was asked or answered."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_core.records.media import MEDIA_PLACEHOLDER
from spangate_core.records.placeholders import IN_CASE_ONLY, RESPELLED
from spangate_core.redact.repeats import Replacement
from spangate_core.redact.rules import MEDIA

Record = Span | LogRecord

# No dialect is understood yet, but all of them use one of these words for the answer.
_ANSWER = re.compile(r"output|completion|response|choice|expected")
_CARRIED_TRACES, _CARRIED_EACH = 1024, 32
# The mark must stay short enough to be kept as an attribute of the call.
_MOST_MARKED = 12


class Replacements:
    def __init__(self, new: list[Replacement]) -> None:
        #: The redactor adds to this.
        self.new = new
        #: The name of the span event that is being read.
        self.event = ""
        #: Those of the record that is being read, each with whether it stood in an answer.
        self.pending: list[tuple[Replacement, bool]] = []
        self._of_resources: list[Replacement] = []
        self._records: list[tuple[Record, list[tuple[Replacement, bool]]]] = []
        # A call's answer is logged seconds after its question, and often comes in a later request.
        self._carried: dict[bytes, list[Replacement]] = {}

    @property
    def any(self) -> bool:
        return bool(self._records or self._of_resources or self._carried)

    def end_attribute(self, key: str) -> None:
        is_answer = bool(self.new and _ANSWER.search(f"{self.event} {key}".lower()))
        self.pending += [(finding, is_answer) for finding in self.new]
        self.new.clear()

    def end_envelope(self) -> None:
        self._of_resources += [*self.new, *(finding for finding, _ in self.pending)]
        self.new.clear()
        self.pending = []

    def end_record(self, record: Record) -> None:
        self.end_attribute("")
        if isinstance(record, LogRecord) and _ANSWER.search(event_name(record).lower()):
            self.pending = [(finding, True) for finding, _ in self.pending]
        self._records.append((record, self.pending))
        self.pending = []

    def by_trace(self, request: Any) -> Iterator[tuple[list[Replacement], list[Record]]]:
        """Yield what must be sought again, with the records to seek it in."""
        sought: defaultdict[bytes, list[Replacement]] = defaultdict(list)
        for record, found in self._records:
            if again := [each for each, _ in found if each.rule.repeats(each.value)]:
                sought[record.trace_id] += again
                if isinstance(record, LogRecord) and any(record.trace_id):
                    self.carry(record.trace_id, again)
        everywhere = [each for each in self._of_resources if each.rule.repeats(each.value)]
        if not (sought or everywhere or self._carried):
            return
        traces: defaultdict[bytes, list[Record]] = defaultdict(list)
        for record in _records_of(request):
            traces[record.trace_id].append(record)
        if everywhere:
            yield everywhere, [record for records in traces.values() for record in records]
        for trace, records in traces.items():
            if findings := sought.get(trace, []) + self._carried.get(trace, []):
                yield findings, records

    def mark_respelled(self) -> None:
        """Say on each answer which of its values the question spelled otherwise."""
        answered = [
            (record, answers)
            for record, found in self._records
            if (answers := [finding for finding, is_answer in found if is_answer])
        ]
        if not answered:
            return
        asked: defaultdict[tuple[bytes, bytes, bytes], set[bytes]] = defaultdict(set)
        for record, found in self._records:
            for finding in (finding for finding, is_answer in found if not is_answer):
                for span in (record.span_id, b""):
                    asked[record.trace_id, span, finding.placeholder].add(finding.value)
        marks: dict[tuple[bytes, bytes], tuple[Record, dict[str, None]]] = {}
        for record, answers in answered:
            for _, value, placeholder in answers:
                own, other = (
                    (record.trace_id, span, placeholder) for span in (record.span_id, b"")
                )
                if (spelled := asked.get(own) or asked.get(other)) and value not in spelled:
                    in_case = _folded(value) in map(_folded, spelled)
                    mark = (IN_CASE_ONLY if in_case else "") + placeholder.decode()
                    marks.setdefault(own[:2], (record, {}))[1][mark] = None
        for record, listed in marks.values():
            if all(attribute.key != RESPELLED for attribute in record.attributes):
                text = " ".join(list(listed)[:_MOST_MARKED])
                record.attributes.add(key=RESPELLED, value=AnyValue(string_value=text))

    def media(self) -> dict[str, bytes]:
        return {
            named[1]: MEDIA.canonical(each.value)
            for _, found in self._records
            for each, _ in found
            if each.rule is MEDIA and (named := MEDIA_PLACEHOLDER.match(each.placeholder.decode()))
        }

    def forget(self) -> None:
        self.new.clear()
        self.event, self.pending, self._records, self._of_resources = "", [], [], []

    def carry(self, trace: bytes, findings: list[Replacement]) -> None:
        short = (each for each in findings if len(each.value) <= 100 and each.rule.name != "secret")
        kept = dict.fromkeys([*self._carried.pop(trace, []), *short])
        self._carried[trace] = list(kept)[:_CARRIED_EACH]
        if len(self._carried) > _CARRIED_TRACES:
            del self._carried[next(iter(self._carried))]


def _folded(value: bytes) -> str:
    return value.decode(errors="replace").casefold()


def event_name(record: LogRecord) -> str:
    named = (each.value.string_value for each in record.attributes if each.key == "event.name")
    return record.event_name or next(named, "")


def _records_of(request: Any) -> Iterator[Record]:
    for group in getattr(request, "resource_spans", ()):
        for scope in group.scope_spans:
            yield from scope.spans
    for group in getattr(request, "resource_logs", ()):
        for scope in group.scope_logs:
            yield from scope.log_records
