"""A key from the environment."""

from collections.abc import Mapping

import httpx

from spangate_core.config import Provider
from spangate_gate.holds import Held, Lack


class ApiKey:
    def __init__(
        self, name: str, provider: Provider, environment: Mapping[str, str], header: str | None
    ) -> None:
        self._name, self._variable = name, provider.api_key_env
        self._key = environment.get(self._variable or "", "").strip()
        self._header = None if provider.bearer else header

    def require(self) -> None:
        if self._variable and not self._key:
            raise Held(
                Lack.PROVIDER,
                f'provider "{self._name}" needs {self._variable}. '
                "Set it in the environment or in .env, which a running daemon rereads on SIGHUP.",
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise Held(
                Lack.PROVIDER,
                f"{self._variable} holds characters that no key has. Copy it again, and restart.",
            )

    async def sign(self, request: httpx.Request) -> None:
        if self._key and self._header:
            request.headers[self._header] = self._key
        elif self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
