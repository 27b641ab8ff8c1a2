"""Turn a request's body into what is spooled: within the limits, decoded, redacted, compressed."""

import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import zstandard
from google.protobuf.message import DecodeError

from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.bounds import HEADERS, Faults, faults_of, require_few_marks
from spangate_collector.otlp.compression import decompress
from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.protobuf import decode_protobuf, not_protobuf
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.signals import Signal
from spangate_collector.otlp.wire import encode, without

_BYTES_A_GROUP = 2**16
_GROWN = "no room under limits.request_size once redacted"


@dataclass(slots=True)
class Arrival:
    signal: Signal
    body: bytes
    encoding: str
    is_json: bool = False


def prepare(arrival: Arrival, redactor: OtlpRedactor, limit: int) -> tuple[int, int, bytes, Any]:
    """Return how many items were accepted and rejected, the request to spool, and the response.

    Each form of the request is let go of as soon as the next exists, the arrival's body first.
    """
    signal, rejected = arrival.signal, Counter[str]()
    body, arrival.body = decompress(arrival.body, arrival.encoding, limit), b""
    if arrival.is_json:
        require_few_marks(body)
        batch = decode_json(signal, body)
        body, rejected = batch.request.SerializeToString(), batch.rejected
        del batch
    try:
        body = _less(body, faults_of(signal, body), rejected)
    except DecodeError:
        raise not_protobuf(signal, body) from None
    batch = _decode(signal, body, rejected)
    # Where there are many resources, joining by hand costs more than it saves.
    worth_it = len(body) > _BYTES_A_GROUP * len(getattr(batch.request, signal.groups))
    del body
    batch.reject_bad_ids()
    redactor.redact(batch.request)
    body = encode(batch.request) if worth_it else batch.request.SerializeToString()
    # A placeholder can be longer than what it replaces. These bytes are what the next hop gets,
    # so they are held to the limits too: it must not refuse what was acknowledged here.
    while (faults := faults_of(signal, body)) or len(body) > limit:
        if faults:
            rejected = batch.rejected
            del batch
            body = _less(body, faults, rejected)
            batch = _decode(signal, body, rejected)
            batch.request.DiscardUnknownFields()
        else:
            _reject_largest(batch, len(body) - limit)
        del body
        body = batch.request.SerializeToString()
    packed = zstandard.compress(body, level=1)
    return batch.accepted(), batch.rejected.total(), packed, batch.response()


def _less(body: bytes, faults: Faults, rejected: Counter[str]) -> bytes:
    if not faults:
        return body
    rejected.update({cause: len(items) for cause, items in faults.items() if cause != HEADERS})
    return without(body, itertools.chain(*faults.values()))


def _decode(signal: Signal, body: bytes, rejected: Counter[str]) -> DecodedRequest:
    batch = decode_protobuf(signal, body)
    batch.rejected.update(rejected)
    return batch


def _reject_largest(batch: DecodedRequest, excess: int) -> None:
    lists = list(batch.signal.item_lists(batch.request))
    sized = [
        (item.ByteSize(), n, at) for n, each in enumerate(lists) for at, item in enumerate(each)
    ]
    if not sized:
        message = "the resources are over limits.request_size once redacted. Send smaller batches."
        raise Refused(Refusal.TOO_LARGE, message)
    sized.sort()
    unwanted = []
    while sized and excess > 0:
        size, n, at = sized.pop()
        unwanted.append((n, at))
        excess -= size
    for n, at in sorted(unwanted, reverse=True):
        del lists[n][at]
    batch.rejected[_GROWN] += len(unwanted)
