"""One provider's address: its key, its connections, and its limits on calls."""

import asyncio
import contextlib
import functools
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from urllib.parse import urlsplit

import httpx
import orjson

from spangate_core.clock import Clock, wait
from spangate_core.config import Model, Provider
from spangate_core.config.values import is_loopback
from spangate_core.records.calls import Request
from spangate_gate.holds import Held, Lack, Stopping
from spangate_gate.providers import APIS, aws_events
from spangate_gate.providers.api import Blame, Fault, NoCredential, Prepared, Reply
from spangate_gate.providers.credentials import credential_of
from spangate_gate.providers.cut_prompts import cut_prompt
from spangate_gate.providers.faults import fault_of
from spangate_gate.providers.pace import RateLimiter
from spangate_gate.providers.reading import ReplyReader

_CONNECT_SECONDS = 10
_MANY = 16
# A body is read to its end so that the connection can be used again, but not at any price.
_LINGER_SECONDS = 1
# Servers close an idle connection after 5 s or so. Racing that would read as a disconnect, which
# is booked as paid.
_KEEPALIVE_SECONDS = 1
_MOST_ERROR_BYTES = 2**20
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.LocalProtocolError
_HEADERS = {
    "Accept": "application/json, text/event-stream",
    # Compression holds tokens back, and lets a few bytes grow past any bound.
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "User-Agent": "spangate",
}


class Endpoint:
    def __init__(
        self,
        name: str,
        provider: Provider,
        environment: Mapping[str, str],
        *,
        clock: Clock = time.monotonic,
        wait: Callable[[asyncio.Event, float], Awaitable[bool]] = wait,
    ) -> None:
        self.name = name
        self.provider = provider
        self.api = APIS[provider.api]
        self.credential = credential_of(name, provider, environment, self.api.key_header)
        # Where many are in flight, some reserve ahead, so that no connection waits for the ledger.
        # Not under a rate limit, where calls that had waited would go in a burst.
        paced = provider.requests_per_minute or provider.tokens_per_minute
        ahead = 0 if paced or provider.concurrency < _MANY else provider.concurrency // 2
        #: The most seconds from a reservation to the end of its call.
        self.longest_call = provider.timeout * (2 if ahead else 1)
        self._turns = asyncio.Semaphore(provider.concurrency + ahead)
        self._connections = asyncio.Semaphore(provider.concurrency)
        self._pace = RateLimiter(provider, clock)
        self._clock, self._wait = clock, wait
        # A connection each: httpx's shared pool is several times slower under concurrent calls.
        self._idle: list[httpx.AsyncClient] = []
        self._media_taken: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def prepare(self, request: Request, model: Model) -> Prepared:
        return self.api.prepare(request, model, self.provider)

    def media_taken(self, prepared: Prepared) -> set[str]:
        """The forms of media with which this request's model has answered."""
        return self._media_taken[prepared.url, prepared.body.get("model", "")]

    @contextlib.asynccontextmanager
    async def turn(self, prepared: Prepared, stop: asyncio.Event) -> AsyncIterator[None]:
        """Wait until the call is about due under the provider's limits, or raise ``Stopping``."""
        if prepared.no_place_for:
            raise Held(
                Lack.PROVIDER,
                f'provider "{self.name}" (api: {self.provider.api}) cannot be sent '
                f"{prepared.no_place_for}, which this task's calls hold. "
                "Use a provider that can: see What is adapted in docs/providers.md.",
            )
        await self._acquire(stop)
        try:
            # Only now: times booked while waiting for a turn would all come due at once.
            if delay := self._pace.book(prepared):
                await self._wait(stop, delay)
            if stop.is_set():
                raise Stopping
            yield
        finally:
            self._turns.release()

    @property
    def is_busy(self) -> bool:
        """Whether a call would have to wait for a connection."""
        return self._connections.locked()

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[httpx.AsyncClient]:
        """Within a turn. It waits at most for one call in flight."""
        async with self._connections:
            client = self._idle.pop() if self._idle else self._connect()
            try:
                yield client
            finally:
                self._idle.append(client)

    async def send(
        self, client: httpx.AsyncClient, prepared: Prepared, traceparent: str
    ) -> Reply | Fault:
        """Make exactly one attempt, since each needs a reservation of its own."""
        url, content = prepared.stream_url or prepared.url, orjson.dumps(prepared.body)
        request = client.build_request("POST", url, content=content, headers=prepared.headers)
        if traceparent:
            request.headers["traceparent"] = traceparent
        until = asyncio.get_running_loop().time() + self.provider.timeout
        try:
            async with asyncio.timeout(self.provider.timeout / 2):
                await self.credential.sign(request)
        except (NoCredential, TimeoutError) as error:
            return Fault(Blame.PROVIDER, str(error) or "no credentials came in time", False)
        outcome = await self._exchange(client, request, prepared, until)
        if isinstance(outcome, Fault):
            return outcome
        self.media_taken(prepared).update(each.form for each in prepared.media)
        return cut_prompt(outcome, prepared) or outcome

    async def _exchange(
        self, client: httpx.AsyncClient, request: httpx.Request, prepared: Prepared, until: float
    ) -> Reply | Fault:
        reading = ReplyReader(self.api, prepared, self._clock)
        try:
            async with asyncio.timeout_at(until) as deadline:
                response = await client.send(request, stream=True)
                async with contextlib.aclosing(response):
                    if not response.is_success:
                        return await self._refusal(response, prepared)
                    await _read(response, reading, deadline)
        except _NEVER_SENT as error:
            cause = f"cannot connect to {self.provider.base_url}"
            if "SSL" in str(error):
                cause += "; TLS failed, so check https:// and the certificate"
            return Fault(Blame.PROVIDER, cause, billable=False)
        except (TimeoutError, httpx.HTTPError, ssl.SSLError) as error:
            if not reading.whole:
                cause = "timed out" if isinstance(error, TimeoutError) else "disconnected"
                return Fault(Blame.UNCLEAR, cause, billable=True)
        return reading.outcome(response.headers)

    async def close(self) -> None:
        for client in self._idle:
            await client.aclose()

    async def _acquire(self, stop: asyncio.Event) -> None:
        if not self._turns.locked():
            await self._turns.acquire()
            return

        async def give_up(patience: asyncio.Timeout) -> None:
            await stop.wait()
            patience.reschedule(0)

        try:
            async with asyncio.timeout(None) as patience:
                watch = asyncio.create_task(give_up(patience))
                try:
                    await self._turns.acquire()
                finally:
                    watch.cancel()
        except TimeoutError:
            raise Stopping from None

    async def _refusal(self, response: httpx.Response, prepared: Prepared) -> Fault | Reply:
        body = bytearray()
        # The status stands even if the explanation is cut off.
        with contextlib.suppress(httpx.HTTPError):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MOST_ERROR_BYTES:
                    break
        # The Gemini API answers a request without a key with 403.
        status, unknown = response.status_code, 403 if self.provider.api == "gemini" else 401
        if status == unknown and not (self.provider.api_key_env or self.provider.identity):
            return Fault(Blame.PROVIDER, f"HTTP {status}: no key was sent; set api_key_env", False)
        return fault_of(status, response.headers, bytes(body), prepared)

    def _connect(self) -> httpx.AsyncClient:
        # Sooner than the whole call's limit, so that a host that is down is not booked as paid.
        connect = min(_CONNECT_SECONDS, self.provider.timeout / 2)
        return httpx.AsyncClient(
            headers=_HEADERS,
            timeout=httpx.Timeout(None, connect=connect),
            limits=httpx.Limits(max_connections=1, keepalive_expiry=_KEEPALIVE_SECONDS),
            verify=_certificates(),
            # Prompts for a local model must not leave through the machine's proxy.
            trust_env=not is_loopback(urlsplit(self.provider.base_url).hostname or ""),
        )


async def _read(response: httpx.Response, reading: ReplyReader, deadline: asyncio.Timeout) -> None:
    lingering, chunks = False, response.aiter_bytes()
    if response.headers.get("content-type") == aws_events.CONTENT_TYPE:
        chunks = aws_events.as_server_sent(chunks)
    async for chunk in chunks:
        if not reading.feed(chunk):
            return
        if reading.whole and not (lingering or deadline.expired()):
            lingering = True
            deadline.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
