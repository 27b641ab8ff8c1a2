"""gRPC servers and channels, as the receivers, the forwarder and the API all set them up."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc

from spangate_core.config import Address
from spangate_core.config.network import Tls
from spangate_core.config.values import is_loopback
from spangate_core.errors import ConfigError
from spangate_core.net.serving import GRACE_SECONDS, listen
from spangate_core.net.tls import read_authority, read_identity

Options = Sequence[tuple[str, Any]]


def new_server(options: Options = ()) -> grpc.aio.Server:
    always = [
        # By default a second process binds the same port, and silently takes half the traffic.
        ("grpc.so_reuseport", 0),
        # By default a silent connection is kept for good. A client reconnects when it has a call.
        ("grpc.server_handshake_timeout_ms", 20_000),
        ("grpc.max_connection_idle_ms", 300_000),
        # No grpc.max_allowed_incoming_connections: it refuses the newest, so that silent
        # connections would lock every sender out.
    ]
    return grpc.aio.server(options=[*always, *options])


@contextlib.asynccontextmanager
async def serve_rpc(
    server: grpc.aio.Server, address: Address, key: str, tls: Tls | None
) -> AsyncIterator[Address]:
    """Yield the bound address. On leaving, finish the requests in flight."""
    listen(address, key).close()  # gRPC would not say why an address cannot be bound.
    try:
        if tls:
            credentials = grpc.ssl_server_credentials([read_identity(tls)])
            port = server.add_secure_port(str(address), credentials)
        else:
            port = server.add_insecure_port(str(address))
    except RuntimeError:
        raise ConfigError(f"cannot listen on {address}. Free it, or change {key}.") from None
    await server.start()
    try:
        yield Address(address.host, port)
    finally:
        await server.stop(GRACE_SECONDS)


def open_channel(url: str, default_port: int, ca_file: Path | None) -> grpc.aio.Channel:
    parts = urlsplit(url)
    secure, host = parts.scheme == "https", parts.hostname or ""
    target = str(Address(host, parts.port or (443 if secure else default_port)))
    options = [
        # gRPC would wait up to two minutes before it noticed that a server was back.
        ("grpc.max_reconnect_backoff_ms", 2000),
        ("grpc.enable_http_proxy", int(not is_loopback(host))),
    ]
    if not secure:
        return grpc.aio.insecure_channel(target, options)
    credentials = grpc.ssl_channel_credentials(read_authority(ca_file) if ca_file else None)
    return grpc.aio.secure_channel(target, credentials, options)


def metadata_of(context: Any) -> dict[str, str]:
    return {key: value for key, value in context.invocation_metadata() if isinstance(value, str)}
