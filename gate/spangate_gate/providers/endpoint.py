"""One provider's address: its key, its connections and its limit on concurrent calls."""

import asyncio
import contextlib
import functools
import ssl
from collections.abc import AsyncIterator, Mapping
from urllib.parse import urlsplit

import httpx
import orjson

from spangate_core.calls import Request
from spangate_core.config import Model, Provider
from spangate_core.config.values import is_loopback
from spangate_gate.held import Held, Lack
from spangate_gate.providers import APIS
from spangate_gate.providers.api import Blame, Fault, Prepared, Reply

_CONNECT_SECONDS = 10
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.LocalProtocolError


class Endpoint:
    def __init__(self, name: str, provider: Provider, environment: Mapping[str, str]) -> None:
        self.name = name
        self.provider = provider
        self.api = APIS[provider.api]
        self._key = environment.get(provider.api_key_env or "", "").strip()
        self._slots = asyncio.Semaphore(provider.concurrency)
        # A client each: httpx's shared pool is several times slower under concurrent calls.
        self._idle: list[httpx.AsyncClient] = []

    def require_key(self) -> None:
        variable = self.provider.api_key_env
        if variable and not self._key:
            raise Held(
                Lack.PROVIDER,
                f'provider "{self.name}" needs {variable}. '
                "Set it in .env and send SIGHUP, or in the environment and restart.",
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise Held(
                Lack.PROVIDER,
                f"{variable} holds characters that no key has. Copy it again, and restart.",
            )

    def prepare(self, request: Request, model: Model) -> Prepared:
        return self.api.prepare(request, model, self.provider)

    @contextlib.asynccontextmanager
    async def slot(
        self, prepared: Prepared, stop: asyncio.Event
    ) -> AsyncIterator[httpx.AsyncClient]:
        async with self._slots:
            client = self._idle.pop() if self._idle else self._connect()
            try:
                yield client
            finally:
                self._idle.append(client)

    async def send(
        self, client: httpx.AsyncClient, prepared: Prepared, traceparent: str
    ) -> Reply | Fault:
        """Make exactly one attempt, since each needs a reservation of its own."""
        try:
            async with asyncio.timeout(self.provider.timeout):
                response = await client.post(
                    prepared.url,
                    content=orjson.dumps(prepared.body),
                    headers={"traceparent": traceparent},
                )
        except _NEVER_SENT as error:
            tls = "; TLS failed, so check https:// and the certificate" * ("SSL" in str(error))
            cause = f"cannot connect to {self.provider.base_url}{tls}"
            return Fault(Blame.PROVIDER, cause, billable=False)
        except TimeoutError:
            return Fault(Blame.UNCLEAR, "timed out", billable=True)
        except httpx.HTTPError:
            return Fault(Blame.UNCLEAR, "disconnected", billable=True)
        if response.status_code == httpx.codes.UNAUTHORIZED and not self._key:
            return Fault(
                Blame.PROVIDER, "HTTP 401: no key was sent; set api_key_env", billable=False
            )
        return self.api.read(response)

    async def close(self) -> None:
        for client in self._idle:
            await client.aclose()

    def _connect(self) -> httpx.AsyncClient:
        headers = {"Content-Type": "application/json", "User-Agent": "spangate"}
        return httpx.AsyncClient(
            headers=headers | (self.api.headers(self._key) if self._key else {}),
            # Sooner than the whole call's limit, so that a host that is down is not booked as paid.
            timeout=httpx.Timeout(None, connect=min(_CONNECT_SECONDS, self.provider.timeout / 2)),
            # Servers close an idle connection after 5 s or so. Racing that would read as a
            # disconnect, which is booked as paid.
            limits=httpx.Limits(max_connections=1, keepalive_expiry=1),
            verify=_certificates(),
            # Prompts for a local model must not leave through the machine's proxy.
            trust_env=not is_loopback(urlsplit(self.provider.base_url).hostname or ""),
        )


@functools.cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
