"""AWS's binary event streams, passed on as the server-sent events that all other APIs use."""

from collections.abc import AsyncIterator

import httpx
import orjson

from spangate_gate.providers.values import parse_object

CONTENT_TYPE = "application/vnd.amazon.eventstream"


async def as_server_sent(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer = EventStreamBuffer()
    async for chunk in chunks:
        buffer.add_data(chunk)
        try:
            events = [_event(message.headers, message.payload) for message in buffer]
        except (ParserError, KeyError, ValueError):
            raise httpx.DecodingError("not an event stream") from None
        yield b"".join(b"data: %b\n\n" % orjson.dumps(event) for event in events)


def _event(headers: dict[str, str], payload: bytes) -> dict[str, object]:
    content = parse_object(payload)
    if headers[":message-type"] != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        return {"error": (content or {}) | {"type": str(kind)}}
    if content is None:
        raise ValueError  # Skipping it would leave a hole in the answer.
    return {str(headers[":event-type"]): content}
