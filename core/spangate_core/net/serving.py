"""Serve an ASGI application inside a process that handles its own signals."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from spangate_core.config import Address
from spangate_core.config.network import Tls
from spangate_core.errors import ConfigError
from spangate_core.net.tls import read_identity

#: How long requests in flight may take to finish once the process is told to stop.
GRACE_SECONDS = 10
#: For each listener. Well under the usual limit of 1,024 open files.
MAX_CONNECTIONS = 400
# asyncio reads 256 KiB at a time, and a request that waits for its turn holds three such reads.
_SMALL_READ_BYTES, _READ_BYTES = 2**15, 2**18


def listen(address: Address, key: str) -> socket.socket:
    """Bind the address of the config key ``key``. Port 0 takes any free port."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ConfigError(
            f"cannot listen on {address}: {cause}. Free the address, or change {key}."
        ) from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _crowd_protocol() -> type[H11Protocol]:
    """A new connection beyond the limit displaces the one that has been silent for longest.

    Refusing the new one would let idle connections lock everyone out, health checks included.
    """
    by_silence: dict[H11Protocol, None] = {}

    class Protocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._expect(received=0)
            by_silence[self] = None
            if len(by_silence) > MAX_CONNECTIONS:
                del by_silence[quietest := next(iter(by_silence))]
                quietest.transport.abort()

        def data_received(self, data: bytes) -> None:
            by_silence[self] = by_silence.pop(self, None)
            self._expect(received=self._received + len(data))
            super().data_received(data)

        def on_response_complete(self) -> None:
            self._expect(received=0)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            by_silence.pop(self, None)
            super().connection_lost(exc)

        def _expect(self, *, received: int) -> None:
            self._received = received
            if hasattr(self.transport, "max_size"):  # TLS has buffers of its own.
                self.transport.max_size = (
                    _READ_BYTES if received > _READ_BYTES else _SMALL_READ_BYTES
                )

    return Protocol


@contextlib.asynccontextmanager
async def serve_http(
    app: ASGIApp, address: Address, key: str, tls: Tls | None = None
) -> AsyncIterator[Address]:
    """Yield the bound address. On leaving, finish the requests in flight."""
    if tls:
        read_identity(tls)
    settings = uvicorn.Config(
        app,
        http=_crowd_protocol(),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # Or any local user could state whose connection theirs is.
        proxy_headers=False,
        ssl_certfile=tls.cert_file if tls else None,
        ssl_keyfile=tls.key_file if tls else None,
        # Longer than an exporter's 5 s between batches, or each would race the closing socket.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _Server(settings)
    with listen(address, key) as listener:
        # asyncio sets this only on sockets that name their protocol; a reply would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound = Address(address.host, listener.getsockname()[1])
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield bound
        finally:
            # uvicorn skips its own clean-up if it is told to exit before it has started.
            while not (server.started or serving.done()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            server.should_exit = True
            await serving
