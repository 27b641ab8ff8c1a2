"""Redacted spans and log records, gathered by trace until every file has been read.

A trace may be spread over files, and a collector beside us would curate the half that it saw.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import zstandard

from spangate_collector.files.record import LostRecords
from spangate_collector.files.telemetry import CONTEXT
from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_core.errors import SpangateError
from spangate_core.records.media import MEDIA_PLACEHOLDER, CaughtMedia

_PARCEL_BYTES, _PARCEL_TRACES = 1024 * 1024, 256
# Of two copies of a span the fuller stays: exports repeat spans, some without their content.
_ADD = """
    INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET size = excluded.size, body = excluded.body WHERE excluded.size > size
"""
# Oldest first, since a turn finds its conversation through the one before it.
_TRACES = "SELECT trace FROM items GROUP BY trace ORDER BY min(started), min(rowid)"
_ITEMS = "SELECT signal, id, body FROM items WHERE trace = ? ORDER BY started, rowid"
_OTHER = "SELECT 1 FROM items WHERE trace = ? AND signal = ? AND id = ? AND body != ?"
_LARGEST = "SELECT sum(size) FROM items GROUP BY trace ORDER BY 1 DESC LIMIT 1"
_ADD_HALF = "INSERT OR IGNORE INTO halves VALUES (?, ?, ?, ?)"
_HALVES = "SELECT count(*) FROM (SELECT 1 FROM halves WHERE name = ? AND is_request = ? LIMIT 2)"
_PAIR = "SELECT is_request, body FROM halves WHERE name = ? ORDER BY is_request LIMIT 3"
_RESULTS = "SELECT name, body FROM halves WHERE NOT is_request"
_UNANSWERED = """
    SELECT count(*) FROM halves
    WHERE is_request AND name NOT IN (SELECT name FROM halves WHERE NOT is_request)
"""


@dataclass(slots=True)
class Parcel:
    """Whole traces."""

    traces: list[str] = field(default_factory=list)
    #: Those of which the files hold a span, and not just a score or another log record.
    with_spans: set[str] = field(default_factory=set)
    media: list[CaughtMedia] = field(default_factory=list)
    #: A serialised request for each signal.
    requests: dict[str, bytearray] = field(
        default_factory=lambda: {TRACES.name: bytearray(), LOGS.name: bytearray()}
    )


class Stage:
    def __init__(self) -> None:
        # Without a name SQLite spills to a file that is already unlinked, so none is left behind.
        self._database = sqlite3.connect("")
        self._database.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE items (trace, signal, id, started, size, body, UNIQUE (trace, signal, id));
            CREATE TABLE halves (name, is_request, id, body, UNIQUE (name, is_request, id));
            CREATE TABLE media (id PRIMARY KEY, encoded);
        """)
        self._has_media = False

    def close(self) -> None:
        self._database.close()

    def add(self, batch: DecodedRequest) -> None:
        self._write(_ADD, _rows(batch))

    def require_unused_ids(self, batch: DecodedRequest) -> None:
        """For a record that is a whole call, and so is no fuller copy of another."""
        for trace, signal, key, _, _, body in _rows(batch):
            if self._database.execute(_OTHER, [trace, signal, key, body]).fetchone():
                raise LostRecords(
                    'another record has the same "trace_id" and "span_id". Give each call its '
                    "own, or leave them out."
                )

    def add_media(self, caught: Sequence[CaughtMedia]) -> None:
        self._has_media |= bool(caught)
        rows = ((each.id, each.encoded) for each in caught)
        self._write("INSERT OR IGNORE INTO media VALUES (?, ?)", rows)

    def add_half(self, batch: DecodedRequest, name: bytes, is_request: bool) -> None:
        """Keep a request or a result of a batch API until ``join_halves``."""
        ((_, _, key, _, _, body),) = _rows(batch)
        self._write(_ADD_HALF, [(name, is_request, key, body)])
        if self._database.execute(_HALVES, [name, is_request]).fetchone()[0] > 1:
            raise LostRecords(
                'another request or result has the same "custom_id", so none of them can be '
                "paired. Import each batch with its results, in a command of its own."
            )

    def join_halves(self) -> int:
        """Stage each result with its request, and return how many requests have none."""
        for name, body in self._database.execute(_RESULTS):
            result = TRACES.request.FromString(zstandard.decompress(body))
            halves = self._database.execute(_PAIR, [name]).fetchall()
            if [is_request for is_request, _ in halves] == [False, True]:
                request = TRACES.request.FromString(zstandard.decompress(halves[1][1]))
                own = {pair.key for pair in _only_span(result).attributes}
                asked = (pair for pair in _only_span(request).attributes if pair.key not in own)
                _only_span(result).attributes.extend(asked)
            self.add(DecodedRequest(TRACES, result))
        return int(self._database.execute(_UNANSWERED).fetchone()[0])

    def _write(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        try:
            self._database.executemany(statement, rows)
        except sqlite3.OperationalError as error:
            raise SpangateError(
                f"the import's temporary file: {error}. Set TMPDIR to a folder with room."
            ) from None

    def require_traces_under(self, limit: int) -> None:
        """A trace is curated whole. One that ran out of memory would do so at every start."""
        if (size := self._database.execute(_LARGEST).fetchone()) and size[0] > limit:
            raise SpangateError(
                f"one trace has {size[0]:,} bytes, which is over limits.request_size, so nothing "
                'was imported. Give unrelated calls their own "trace_id", or none.'
            )

    def count_traces(self) -> int:
        return int(self._database.execute("SELECT count(DISTINCT trace) FROM items").fetchone()[0])

    def parcels(self) -> Iterator[Parcel]:
        parcel = Parcel()
        for (trace,) in self._database.execute(_TRACES):
            parcel.traces.append(trace.hex())
            items = self._database.execute(_ITEMS, [trace]).fetchall()
            stated = [zstandard.decompress(body) for _, key, body in items if key == CONTEXT]
            context = TRACES.request.FromString(stated[0]) if stated else None
            for signal, key, packed in items:
                if key != CONTEXT:
                    body = zstandard.decompress(packed)
                    if signal == TRACES.name:
                        parcel.with_spans.add(trace.hex())
                        body = _with_context(body, context) if context else body
                    # Protobuf messages end to end are one message.
                    parcel.requests[signal] += body
                    parcel.media += self._media_in(body, trace.hex()) if self._has_media else ()
            size = sum(map(len, (*parcel.requests.values(), *(e.encoded for e in parcel.media))))
            if size >= _PARCEL_BYTES or len(parcel.traces) >= _PARCEL_TRACES:
                yield parcel
                parcel = Parcel()
        if parcel.traces:
            yield parcel

    def _media_in(self, body: bytes, trace: str) -> Iterator[CaughtMedia]:
        for key in set(MEDIA_PLACEHOLDER.findall(body.decode("latin-1"))):
            for (encoded,) in self._database.execute(
                "SELECT encoded FROM media WHERE id = ?", [key]
            ):
                yield CaughtMedia(key, encoded, trace)


def _rows(batch: DecodedRequest) -> Iterator[tuple[Any, ...]]:
    """Make each item a request of its own."""
    signal = batch.signal
    for group in getattr(batch.request, signal.groups):
        for scope in getattr(group, signal.scopes):
            for item in getattr(scope, signal.items):
                scopes = [{"scope": scope.scope, signal.items: [item]}]
                groups = [{"resource": group.resource, signal.scopes: scopes}]
                body = signal.request(**{signal.groups: groups}).SerializeToString()
                if signal is TRACES:
                    key, moment = item.span_id, item.start_time_unix_nano
                else:
                    key = hashlib.sha256(body).digest()[:16]
                    moment = item.time_unix_nano or item.observed_time_unix_nano
                packed = zstandard.compress(body, level=1)
                trace = item.trace_id if any(item.trace_id) else key
                yield trace, signal.name, key, moment / 1e9 or None, len(body), packed


def _only_span(request: Any) -> Any:
    return request.resource_spans[0].scope_spans[0].spans[0]


def _with_context(body: bytes, context: Any) -> bytes:
    """Put a trace's attributes on a span's resource, which holds even if a parent is missing."""
    request = TRACES.request.FromString(body)
    attributes = request.resource_spans[0].resource.attributes
    own = {pair.key for pair in attributes}
    attributes.extend(pair for pair in _only_span(context).attributes if pair.key not in own)
    return bytes(request.SerializeToString())
