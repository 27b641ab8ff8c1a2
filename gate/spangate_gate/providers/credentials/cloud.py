"""An identity that a cloud's own library finds and renews. The library never calls the model."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import httpx

from spangate_core.config import Provider
from spangate_core.errors import ConfigError
from spangate_gate.holds import Held, Lack
from spangate_gate.providers.api import NoCredential
from spangate_gate.providers.extras import require_extra


class CloudIdentity(ABC):
    extra: ClassVar[str]
    #: The cause of a hold, with how to sign in.
    missing: ClassVar[str]

    def __init__(self, provider: Provider, environment: Mapping[str, str]) -> None:
        self._provider = provider
        #: With what is in .env, which the libraries do not see.
        self._environment = environment
        self._found: Any = None
        self._signing = asyncio.Lock()

    def require(self) -> None:
        try:
            require_extra(self.extra)
        except ConfigError as error:
            raise Held(Lack.PROVIDER, str(error)) from None

    async def sign(self, request: httpx.Request) -> None:
        # The libraries block while they renew a token, and one renewal serves all who wait.
        async with self._signing:
            try:
                self._found = self._found or await asyncio.to_thread(self._find)
                request.headers.update(await asyncio.to_thread(self._proof, self._found, request))
            except Exception as error:  # They share no base class, and read files and sockets.
                self._found = None
                seen, _, advice = self.missing.partition("; ")
                raise NoCredential(f"{seen}: {type(error).__name__}; {advice}") from None

    @abstractmethod
    def _find(self) -> Any:
        """Return the library's credentials."""

    @abstractmethod
    def _proof(self, found: Any, request: httpx.Request) -> Mapping[str, str]:
        """Return the headers to add."""
