"""An httpx transport of one HTTP/1.1 connection, for an address that needs no proxy.

httpx's own goes through httpcore and anyio, which take about a third of a replayed call's CPU.
"""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator

import h11
import httpx

_NEXT_ADDRESS_SECONDS = 0.25
_MOST_HEAD_BYTES = 100 * 1024


class Direct(httpx.AsyncBaseTransport):
    """Takes one request at a time, all for one host. Only connecting has a time limit."""

    def __init__(self, certificates: ssl.SSLContext, keepalive_seconds: float) -> None:
        self._certificates = certificates
        self._keepalive_seconds = keepalive_seconds
        self._link: _Link | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            head = h11.Request(
                method=request.method, target=request.url.raw_path, headers=request.headers.raw
            )
        except h11.LocalProtocolError:
            raise httpx.LocalProtocolError("a header cannot be sent") from None
        link = self._link
        if link is None or not link.is_idle_since(time.monotonic() - self._keepalive_seconds):
            await self.aclose()
            link = self._link = await self._connect(request)
        try:
            answer = await link.ask(head, request.content)
        except BaseException:
            link.drop()
            raise
        return httpx.Response(answer.status_code, headers=answer.headers.raw_items(), stream=link)

    async def aclose(self) -> None:
        if self._link:
            self._link.drop()
            self._link = None
            await asyncio.sleep(0)  # The socket is closed in the loop's next turn.

    async def _connect(self, request: httpx.Request) -> "_Link":
        url, secure = request.url, request.url.scheme == "https"
        try:
            async with asyncio.timeout(request.extensions["timeout"]["connect"]):
                _, link = await asyncio.get_running_loop().create_connection(
                    _Link,
                    url.raw_host.decode(),
                    url.port or (443 if secure else 80),
                    ssl=self._certificates if secure else None,
                    happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
                )
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(str(error)) from None
        return link


class _Link(asyncio.Protocol, httpx.AsyncByteStream):
    """A connection, and the body of the response that is on it.

    Its reader takes all that has come in every turn of the loop, so nothing piles up.
    """

    def __init__(self) -> None:
        self._http = h11.Connection(h11.CLIENT, _MOST_HEAD_BYTES)
        self._news = asyncio.Event()
        self._idle_since: float | None = None
        self._broken = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if self._idle_since is None:
            self._http.receive_data(data)
            self._news.set()
        else:
            self.drop()  # It would be taken for the answer to the next request.

    def connection_lost(self, error: Exception | None) -> None:
        self._idle_since, self._broken = None, error is not None
        if not self._broken:
            self._http.receive_data(b"")
        self._news.set()

    def is_idle_since(self, earliest: float) -> bool:
        fresh = self._idle_since is not None and self._idle_since > earliest
        return fresh and not self._transport.is_closing()

    def drop(self) -> None:
        self._idle_since = None
        self._transport.abort()

    async def ask(self, head: h11.Request, body: bytes) -> h11.Response:
        self._idle_since = None
        events = head, h11.Data(body), h11.EndOfMessage()
        self._transport.write(b"".join(self._http.send(event) or b"" for event in events))
        while not isinstance(event := self._next(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                await self._more(event)
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            pieces, event = [], self._next()
            while isinstance(event, h11.Data):
                pieces.append(event.data)
                event = self._next()
            if pieces:  # Also before an error: they may complete the answer.
                yield b"".join(pieces)
            if isinstance(event, h11.EndOfMessage):
                return
            await self._more(event)

    async def aclose(self) -> None:
        """End a response, and keep the connection if all of it and nothing else was read."""
        http = self._http
        if http.our_state is http.their_state is h11.DONE and not any(http.trailing_data):
            http.start_next_cycle()
            self._idle_since = time.monotonic()
        else:
            self.drop()

    def _next(self) -> object:
        self._news.clear()
        try:
            return self._http.next_event()
        except h11.RemoteProtocolError as error:
            return error

    async def _more(self, event: object) -> None:
        if event is not h11.NEED_DATA or (self._broken and not self._news.is_set()):
            raise httpx.ReadError("the reply was cut off, or was not HTTP")
        await self._news.wait()
