"""OTLP/HTTP, as an ASGI application."""

import asyncio
import io
from typing import Any

from google.protobuf import json_format
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from spangate_collector.otlp.ingest import Ingest
from spangate_collector.otlp.prepare import Arrival
from spangate_collector.otlp.refusals import RETRY_SECONDS, Refusal, Refused, not_whole, too_large
from spangate_collector.otlp.room import BODY_SECONDS, RoomShare
from spangate_collector.otlp.signals import SIGNALS

_JSON, _PROTOBUF = "application/json", ("application/x-protobuf", "application/protobuf")
_BASES = "", "/api/public/otel"  # The Langfuse SDK adds the second to the address it is given.
_PATHS = {f"{base}/v1/{name}": signal for base in _BASES for name, signal in SIGNALS.items()}
_OPENING_BYTES = 2**16


class OtlpHttp:
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            with self._ingest.request("http", request.headers) as place:
                response = _respond(await self._export(request, kind, place), kind, 200)
        except Refused as refused:
            response = _respond(refused.status(), kind, refused.http_status)
            if refused.retryable:
                response.headers["Retry-After"] = str(RETRY_SECONDS)
            if refused.refusal is Refusal.UNAUTHENTICATED:
                response.headers["WWW-Authenticate"] = "Bearer"
            if refused.refusal is Refusal.WRONG_METHOD:
                response.headers["Allow"] = "POST"
        await response(scope, receive, send)

    async def _export(self, request: Request, kind: str, place: RoomShare) -> Any:
        if request.method == "PRI":  # How the start of an HTTP/2 connection reads.
            raise Refused(Refusal.UNSUPPORTED, "this is gRPC. Send it to listen.otlp_grpc.")
        if (signal := _PATHS.get(request.scope["path"].rstrip("/"))) is None:
            raise Refused(
                Refusal.NOT_FOUND, "OTLP is served at /v1/traces, /v1/logs and /v1/metrics."
            )
        if request.method != "POST":
            raise Refused(Refusal.WRONG_METHOD, "OTLP is sent with POST.")
        if kind != _JSON and kind not in _PROTOBUF:
            raise Refused(Refusal.UNSUPPORTED, f"Content-Type must be {_PROTOBUF[0]} or {_JSON}.")
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        arrival = Arrival(signal, await self._read(request, place), encoding, is_json=kind == _JSON)
        return await self._ingest.export(arrival, place, "http", request.headers)

    async def _read(self, request: Request, place: RoomShare) -> bytes:
        limit, stated = self._ingest.request_size, request.headers.get("content-length", "")
        expected = int(stated) if stated.isdecimal() else limit
        if expected > limit:
            raise too_large(limit)
        chunks, body = request.stream(), io.BytesIO()

        async def read_until(size: int) -> bool:
            """Return whether the body ended first."""
            async for chunk in chunks:
                if body.write(chunk) and body.tell() > size:
                    return False
            return True

        try:
            # Room is taken only now, so that a sender which idles or trickles holds none.
            async with asyncio.timeout(BODY_SECONDS):
                whole = await read_until(min(_OPENING_BYTES, limit))
            async with place.reading(body.tell() if whole else expected):
                if body.tell() > limit or not (whole or await read_until(limit)):
                    raise too_large(limit)
        except (TimeoutError, ClientDisconnect):
            raise not_whole() from None
        place.resize(body.tell())
        return body.getvalue()


def _respond(message: Any, kind: str, status: int) -> Response:
    """Answer in the request's content type, or else in the one that a person can read."""
    if kind in _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=kind)
    return Response(json_format.MessageToJson(message, indent=None), status, media_type=_JSON)
