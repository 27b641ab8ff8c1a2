"""OTLP/gRPC. Handlers take raw bytes, so that a bad request gets our status and not INTERNAL."""

import time
from typing import Any

import grpc

from spangate_collector.otlp.ingest import Ingest
from spangate_collector.otlp.prepare import Arrival
from spangate_collector.otlp.refusals import Refused, not_whole, too_large
from spangate_collector.otlp.signals import SIGNALS, Signal
from spangate_core.net.rpc import metadata_of, new_server

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_MOMENT_SECONDS = 0.5
_ENCODINGS = {b"\x1f": "gzip", b"\x78": "deflate"}


def otlp_server(ingest: Ingest) -> grpc.aio.Server:
    server = new_server(
        [
            ("grpc.max_receive_message_length", ingest.request_size),
            # Flow control keeps a request with its sender until a handler is ready to read it.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 65536),
            # Undone by us, one request at a time, and never beyond the limit.
            ("grpc.per_message_decompression", 0),
        ]
    )
    for signal in SIGNALS.values():
        # The same on the wire as a unary method, whose request is read before any handler runs.
        export: Any = grpc.stream_unary_rpc_method_handler(_handler(ingest, signal))
        service = grpc.method_handlers_generic_handler(signal.service, {"Export": export})
        server.add_generic_rpc_handlers([service])
    return server


def _handler(ingest: Ingest, signal: Signal) -> Any:
    async def export(_messages: Any, context: Any) -> bytes:
        headers = metadata_of(context)
        try:
            with ingest.request("grpc", headers) as place:
                # gRPC tells a message's size only once all of it is here.
                async with place.reading(ingest.request_size):
                    began = time.monotonic()
                    arrival = _arrival(signal, await context.read())
                if arrival is None:
                    raise _unread(context, time.monotonic() - began, ingest.request_size)
                place.resize(len(arrival.body))
                response = await ingest.export(arrival, place, "grpc", headers)
                return bytes(response.SerializeToString())
        except Refused as refused:
            status = refused.status()
        context.set_code(_CODES[status.code])
        context.set_details(status.message)
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        return b""

    return export


def _unread(context: Any, waited: float, limit: int) -> Refused:
    """gRPC itself refuses a message that is too large, at its first bytes, and does not tell us.

    The call just ends, as it does when the sender gives up. But a sender does not do so at once.
    """
    left = context.time_remaining()
    at_once = waited < _MOMENT_SECONDS and (left is None or left > _MOMENT_SECONDS)
    return too_large(limit) if at_once else not_whole()


def _arrival(signal: Signal, body: object) -> Arrival | None:
    if not isinstance(body, bytes):
        return None
    # gRPC hides the grpc-encoding header. No OTLP request starts as gzip or deflate does.
    return Arrival(signal, body, _ENCODINGS.get(body[:1], "identity"))
