"""Send OTLP over gRPC."""

import time
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from spangate_collector.forward.sender import SendOutcome, SendResult, accepted
from spangate_collector.otlp.signals import Signal
from spangate_core.config.network import Destination
from spangate_core.net.rpc import open_channel

_Code = grpc.StatusCode
_OUTCOMES = {
    _Code.CANCELLED: SendOutcome.LATER,
    _Code.DEADLINE_EXCEEDED: SendOutcome.LATER,
    _Code.ABORTED: SendOutcome.LATER,
    _Code.OUT_OF_RANGE: SendOutcome.LATER,
    _Code.UNAVAILABLE: SendOutcome.LATER,
    _Code.DATA_LOSS: SendOutcome.LATER,
    _Code.UNAUTHENTICATED: SendOutcome.LATER,
    _Code.PERMISSION_DENIED: SendOutcome.LATER,
    _Code.UNIMPLEMENTED: SendOutcome.UNSERVED,
    _Code.INTERNAL: SendOutcome.DOUBTFUL,
    _Code.UNKNOWN: SendOutcome.DOUBTFUL,
}
_PORT = 4317
# A connection stays with one replica. Making a new one now and then lets new replicas take load.
_CONNECTION_SECONDS = 300


class GrpcSender:
    def __init__(self, destination: Destination, headers: dict[str, str]) -> None:
        self._destination = destination
        self._metadata = tuple(headers.items())
        self._connect()

    async def send(self, signal: Signal, request: bytes) -> SendResult:
        if time.monotonic() > self._renew_at:
            await self.close()
            self._connect()
        export: Any = self._channel.unary_unary(f"/{signal.service}/Export")
        gzip = self._destination.compression == "gzip" and request
        try:
            response = await export(
                request,
                timeout=self._destination.timeout,
                metadata=self._metadata,
                compression=grpc.Compression.Gzip if gzip else None,
            )
        except grpc.aio.AioRpcError as error:
            code, delay = error.code(), _retry_delay(error)
            # Without RetryInfo, RESOURCE_EXHAUSTED means that the request is too large.
            exhausted = code is _Code.RESOURCE_EXHAUSTED
            busy = exhausted and delay is not None
            outcome = SendOutcome.LATER if busy else _OUTCOMES.get(code, SendOutcome.REFUSED)
            # gRPC's own account of a failed connection names the cause, and holds no telemetry.
            own = (error.details() or "").startswith(
                ("failed to connect", "errors resolving", "DNS")
            )
            cause = str(error.details()) if own else f"gRPC {code.name}"
            return SendResult(outcome, cause, delay, too_large=exhausted and not busy)
        return accepted(signal, response)

    async def close(self) -> None:
        await self._channel.close(None)

    def _connect(self) -> None:
        self._channel = open_channel(self._destination.endpoint, _PORT, self._destination.ca_file)
        self._renew_at = time.monotonic() + _CONNECTION_SECONDS


def _retry_delay(error: Any) -> float | None:
    retry = error_details_pb2.RetryInfo()
    packed = dict(tuple(error.trailing_metadata() or ())).get("grpc-status-details-bin", b"")
    try:
        if any(each.Unpack(retry) for each in status_pb2.Status.FromString(packed).details):
            return float(retry.retry_delay.seconds + retry.retry_delay.nanos / 1e9)
    except DecodeError:
        pass
    return None
