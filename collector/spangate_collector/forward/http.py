"""Send OTLP over HTTP, as protobuf."""

import asyncio
import gzip
import ssl
import time
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx

from spangate_collector.forward.sender import SendOutcome, SendResult, accepted
from spangate_collector.otlp.signals import Signal
from spangate_core.config.network import Destination
from spangate_core.config.values import is_loopback

# Beyond OTLP's own four: a redirect and refused credentials are faults of the config.
_LATER = {429, 502, 503, 504, 301, 302, 303, 307, 308, 401, 403, 407, 408}
_OUTCOMES = dict.fromkeys(_LATER, SendOutcome.LATER) | dict.fromkeys(
    (404, 405, 415), SendOutcome.UNSERVED
)


class HttpSender:
    def __init__(self, destination: Destination, headers: dict[str, str]) -> None:
        self._destination = destination
        self._gzip = destination.compression == "gzip"
        own = {"content-type": "application/x-protobuf"}
        ca_file = destination.ca_file
        self._client = httpx.AsyncClient(
            headers={"user-agent": "spangate"} | headers | own,
            timeout=None,
            verify=ssl.create_default_context(cafile=ca_file) if ca_file else True,
            trust_env=not is_loopback(urlsplit(destination.endpoint).hostname or ""),
        )

    async def send(self, signal: Signal, request: bytes) -> SendResult:
        body, headers = request, {}
        if self._gzip and request:  # An empty one is a question, which a hub knows by its size.
            body = await asyncio.to_thread(gzip.compress, request, 1)
            headers = {"content-encoding": "gzip"}
        try:
            async with asyncio.timeout(self._destination.timeout):
                url = f"{self._destination.endpoint}/v1/{signal.name}"
                response = await self._client.post(url, content=body, headers=headers)
        except httpx.ConnectError as error:
            return SendResult(SendOutcome.LATER, f"cannot connect: {error}")
        except (httpx.HTTPError, TimeoutError) as error:
            return SendResult(SendOutcome.LATER, type(error).__name__)
        if response.is_success:
            return accepted(signal, response.content)
        status = response.status_code
        otherwise = SendOutcome.DOUBTFUL if response.is_server_error else SendOutcome.REFUSED
        delay = _seconds(response.headers.get("retry-after", ""))
        outcome = _OUTCOMES.get(status, otherwise)
        return SendResult(outcome, f"HTTP {status}", delay, too_large=status == 413)

    async def close(self) -> None:
        await self._client.aclose()


def _seconds(retry_after: str) -> float | None:
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None
