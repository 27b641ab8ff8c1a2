"""Redacted spans and log records, gathered by trace until every file has been read.

A trace may be spread over files, and a collector beside us would curate the half that it saw.
"""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import zstandard

from spangate_collector.files.telemetry import CONTEXT
from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_core.errors import SpangateError

_PARCEL_BYTES, _PARCEL_TRACES = 1024 * 1024, 256
# Of two copies of a span the fuller stays: exports repeat spans, some without their content.
_ADD = """
    INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET size = excluded.size, body = excluded.body WHERE excluded.size > size
"""
# Oldest first, since a turn finds its conversation through the one before it.
_TRACES = "SELECT trace FROM items GROUP BY trace ORDER BY min(started), min(rowid)"
_ITEMS = "SELECT signal, id, body FROM items WHERE trace = ? ORDER BY started, rowid"


@dataclass(slots=True)
class Parcel:
    """Whole traces."""

    traces: list[str] = field(default_factory=list)
    #: Those of which the files hold a span, and not just a score or another log record.
    with_spans: set[str] = field(default_factory=set)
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
        """)

    def close(self) -> None:
        self._database.close()

    def add(self, batch: DecodedRequest) -> None:
        try:
            self._database.executemany(_ADD, _rows(batch))
        except sqlite3.OperationalError as error:
            raise SpangateError(
                f"the import's temporary file: {error}. Set TMPDIR to a folder with room."
            ) from None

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
            size = sum(map(len, parcel.requests.values()))
            if size >= _PARCEL_BYTES or len(parcel.traces) >= _PARCEL_TRACES:
                yield parcel
                parcel = Parcel()
        if parcel.traces:
            yield parcel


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


def _with_context(body: bytes, context: Any) -> bytes:
    """Put a trace's attributes on a span's resource, which holds even if a parent is missing."""
    request = TRACES.request.FromString(body)
    attributes = request.resource_spans[0].resource.attributes
    own = {pair.key for pair in attributes}
    spans = itertools.chain.from_iterable(TRACES.item_lists(context))
    attributes.extend(pair for pair in next(spans).attributes if pair.key not in own)
    return bytes(request.SerializeToString())
