"""The OTLP that a format makes of one record."""

import contextlib
import hmac
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Self

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from spangate_collector.files.record import MAX_RECORD, BadRecord
from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.bounds import MAX_ITEMS, MAX_TEXT_BYTES
from spangate_collector.otlp.signals import LOGS, TRACES

Attributes = Mapping[str, Any]
#: The id of a span that is none: its attributes hold for its whole trace.
CONTEXT = b"\xff" * 8
_HEX = re.compile(r"[0-9a-fA-F]*")
_HALF_AN_EMOJI = re.compile(r"[\ud800-\udfff]")


class _Full(BadRecord):
    """Costs the whole record, since every further part would meet it too."""


class Telemetry:
    def __init__(self, scope: str, key: bytes, score_names: Collection[str] = ()) -> None:
        self._scope = scope
        self._key = key
        #: The names in ``curation.feedback``.
        self.score_names = score_names
        self.batches: list[DecodedRequest] = []
        #: Why parts of the record were left out.
        self.faults: list[str] = []
        #: Of a batch API: the keyed ``custom_id``, and whether this is the request or the result.
        self.pairing: tuple[bytes, bool] | None = None
        #: Whether the record is a whole call, under a span id that its author made up.
        self.names_itself = False
        self._size = 0

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        """Let a fault cost only this part of the record."""
        try:
            yield
        except _Full:
            raise
        except BadRecord as fault:
            self.faults.append(f"{name}: {fault}")

    def span(
        self,
        trace: str,
        span: str,
        attributes: Attributes,
        *,
        parent: str | None = None,
        name: str | None = None,
        start: int = 0,
        end: int = 0,
        failed: bool = False,
        resource: Attributes | None = None,
        scope: str | None = None,
    ) -> Any:
        """Add a span. Ids are as the file has them, and times in nanoseconds."""
        request = TRACES.request()
        group = request.resource_spans.add()
        put(group.resource.attributes, resource or {})
        made = group.scope_spans.add(scope={"name": whole(scope or self._scope)}).spans.add(
            trace_id=self._id(trace, 16),
            span_id=self._id(span, 8),
            parent_span_id=self._id(parent, 8) if parent else b"",
            name=whole(name or ""),
            start_time_unix_nano=start,
            end_time_unix_nano=end,
        )
        put(made.attributes, attributes)
        if failed:
            made.status.code = Status.STATUS_CODE_ERROR
        self._add(DecodedRequest(TRACES, request))
        return made

    def half(self, name: str, *, is_request: bool) -> Self:
        """Say that the record's one span is half a call, which another record completes."""
        self.pairing = self._id(name, 16), is_request
        return self

    def context(self, trace: str, attributes: Attributes) -> None:
        """State attributes for every span of a trace, in whichever file those are."""
        self.span(trace, CONTEXT.hex(), attributes)

    def feedback(
        self,
        trace: str,
        span: str | None,
        *,
        name: str,
        at: int,
        value: float | None = None,
        label: str | None = None,
        explanation: str | None = None,
        source: str | None = None,
        correct: bool | None = None,
        expected: Any = None,
        author: str | None = None,
    ) -> None:
        request = LOGS.request()
        scope = request.resource_logs.add().scope_logs.add(scope={"name": self._scope})
        record = scope.log_records.add(
            event_name="gen_ai.evaluation.result",
            trace_id=self._id(trace, 16),
            span_id=self._id(span, 8) if span else b"",
            time_unix_nano=at,
        )
        attributes = {
            "gen_ai.evaluation.name": name,
            "gen_ai.evaluation.score.value": value,
            "gen_ai.evaluation.score.label": label,
            "gen_ai.evaluation.explanation": explanation,
            "spangate.source": source,
            "spangate.correct": correct,
            "spangate.expected": expected,
            "spangate.author": author,
        }
        put(record.attributes, attributes)
        self._add(DecodedRequest(LOGS, request))

    def _add(self, batch: DecodedRequest) -> None:
        if (size := batch.request.ByteSize()) > MAX_RECORD:
            raise BadRecord(
                f"it is over {MAX_RECORD >> 20} MiB, and one call's messages may have "
                f"{MAX_TEXT_BYTES >> 20} MiB. Shorten it, or leave it out."
            )
        self.batches.append(batch)
        self._size += size
        if len(self.batches) > MAX_ITEMS:
            raise _Full(f"the record has over {MAX_ITEMS:,} spans and scores. Split it.")
        if self._size > MAX_RECORD:
            raise _Full(
                "the record's spans come to over 64 MiB, each with a copy of anything that they "
                "share. Split it."
            )

    def _id(self, name: str, size: int) -> bytes:
        digits = name.replace("-", "")
        if len(digits) == 2 * size and _HEX.fullmatch(digits) and digits.strip("0"):
            return bytes.fromhex(digits)
        # Keyed, since ids are not redacted: a plain hash would confirm a guess at a redacted value.
        return hmac.digest(self._key, b"id " + whole(name).encode(), "sha256")[:size]


def put(pairs: Any, attributes: Attributes) -> None:
    """Add the attributes that have a value. Objects and lists become JSON."""
    for key, value in attributes.items():
        if value is None:
            continue
        target = pairs.add(key=whole(key)).value
        if isinstance(value, bool):
            target.bool_value = value
        elif isinstance(value, int) and abs(value) < 2**63:
            target.int_value = value
        elif isinstance(value, float):
            target.double_value = value
        else:
            target.string_value = whole(value if isinstance(value, str) else as_json(value))


def as_json(value: Any, *, sort_keys: bool = False) -> str:
    return json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=str, sort_keys=sort_keys
    )


def whole(text: str) -> str:
    """Exporters that cut a string may leave half an emoji, which protobuf refuses."""
    return text if text.isascii() else _HALF_AN_EMOJI.sub("\ufffd", text)
