"""Hold a record to the limits of a request. Its size alone does not bound its memory."""

from spangate_collector.files.record import BadRecord
from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.bounds import HEADERS, Faults, faults_of
from spangate_collector.otlp.protobuf import decode_protobuf
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.signals import Signal
from spangate_collector.otlp.wire import split


def faults_in(signal: Signal, body: bytes) -> Faults:
    """Raise ``DecodeError`` if the items cannot be told apart."""
    try:
        return faults_of(signal, body)
    except Refused as refused:
        raise BadRecord(str(refused).replace("Send", "Export")) from None


def decode_without(signal: Signal, body: bytes, faults: Faults) -> DecodedRequest:
    kept = b"".join(split(body, len(body), {each for items in faults.values() for each in items}))
    batch = decode_protobuf(signal, kept)
    batch.rejected.update({why: len(items) for why, items in faults.items() if why != HEADERS})
    return batch


def within_limits(batch: DecodedRequest) -> DecodedRequest:
    body = batch.request.SerializeToString()
    if not (faults := faults_in(batch.signal, body)):
        return batch
    kept = decode_without(batch.signal, body, faults)
    kept.rejected.update(batch.rejected)
    return kept
