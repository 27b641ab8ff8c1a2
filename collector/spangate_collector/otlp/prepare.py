"""Turn a request's body into what is spooled: within the limits, decoded, redacted, compressed.

A large request is worked on in parts, and spooled as those. So only its own bytes are ever held
whole, and curation and the next hop get requests of an ordinary size.
"""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import zstandard
from google.protobuf.message import DecodeError

from spangate_collector.otlp.bounds import HEADERS, faults_of, require_few_marks
from spangate_collector.otlp.compression import decompress
from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.json_parts import json_parts
from spangate_collector.otlp.media import caught_in, drop_carriers
from spangate_collector.otlp.protobuf import decode_protobuf, not_protobuf
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.signals import Signal
from spangate_collector.otlp.wire import split
from spangate_core.records.media import CaughtMedia

# A placeholder can be longer than what it replaces. Other gRPC receivers take 4 MiB by default.
_PART_BYTES, _REDACTED_PART_BYTES = 3 * 2**20, 4_000_000
_GROWN = "no room under limits.request_size once redacted"


@dataclass(slots=True)
class Arrival:
    signal: Signal
    body: bytes
    encoding: str
    is_json: bool = False


@dataclass(slots=True)
class Redacted:
    #: The requests to spool.
    parts: list[bytes] = field(default_factory=list)
    #: What redaction took out of them. It is written nowhere unless a task keeps it.
    media: list[CaughtMedia] = field(default_factory=list)
    accepted: int = 0
    #: How many items were rejected, by cause.
    rejected: Counter[str] = field(default_factory=Counter)


def prepare(arrival: Arrival, redactor: OtlpRedactor, limit: int) -> Redacted:
    """Each form of the request is let go of once the next exists, the arrival's body first."""
    signal, done = arrival.signal, Redacted()
    body, arrival.body = decompress(arrival.body, arrival.encoding, limit), b""
    if arrival.is_json:
        body = _from_json(signal, body, done.rejected)
    for part in _within_limits(signal, body, _PART_BYTES, done.rejected):
        batch = decode_protobuf(signal, part)
        batch.reject_bad_ids()
        done.media += caught_in(batch, redactor.redact(batch.request))
        drop_carriers(batch)
        # These bytes are what the next hop gets, so they are held to the limits too.
        lost, size = Counter[str](), min(limit, _REDACTED_PART_BYTES)
        clean = batch.request.SerializeToString() if batch.accepted() else b""
        for each in filter(None, _within_limits(signal, clean, size, lost)):
            if len(each) > limit:
                lost[_GROWN] += 1
            else:
                done.parts.append(zstandard.compress(each, level=1))
        done.accepted += batch.accepted() - lost.total()
        done.rejected += batch.rejected + lost
    return done


def _from_json(signal: Signal, body: bytes, rejected: Counter[str]) -> bytes:
    require_few_marks(body)
    binary = io.BytesIO()
    for part in json_parts(body, _PART_BYTES):
        batch = decode_json(signal, part)
        # Protobuf reads requests laid end to end as one that holds all their resources.
        binary.write(batch.request.SerializeToString())
        rejected += batch.rejected
    return binary.getvalue()


def _within_limits(
    signal: Signal, body: bytes, size: int, rejected: Counter[str]
) -> Iterator[bytes]:
    try:
        faults = faults_of(signal, body)
    except DecodeError:
        raise not_protobuf(signal, body) from None
    rejected.update({cause: len(items) for cause, items in faults.items() if cause != HEADERS})
    return split(body, size, {each for items in faults.values() for each in items})
