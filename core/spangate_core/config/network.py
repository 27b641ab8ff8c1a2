"""The config of what a process listens on, and of where it forwards to."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from spangate_core.config.section import KeyFault, Section
from spangate_core.config.values import Address, Duration, Name, Url, Variable

Listener = Annotated[Address, BeforeValidator(Address.parse)]
SignalName = Literal["traces", "logs", "metrics"]
_OTLP_HTTP_PORT = 4318


class Listen(Section):
    otlp_grpc: Listener = Field(default=Address("127.0.0.1", 4317), description="OTLP over gRPC.")
    otlp_http: Listener = Field(default=Address("127.0.0.1", 4318), description="OTLP over HTTP.")
    web: Listener = Field(
        default=Address("127.0.0.1", 4320),
        description="`/metrics` and health, which are always open; a daemon's [pages](pages.md) "
        "and `/api/v1`.",
    )
    api: Listener = Field(
        default=Address("127.0.0.1", 4321), description="The [gRPC API](commands.md#grpc)."
    )


class Tls(Section):
    cert_file: Path = Field(description="The certificate and its chain, in PEM.")
    key_file: Path = Field(description="Its private key, in PEM.")


def _check_header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or name.lower().endswith("-bin"):
        raise ValueError(
            "a header's name has letters, digits and dashes, and does not end in -bin."
        )
    return name.lower()


def _check_header_value(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("a header's value is one line of ASCII.")
    return value.strip()


def _with_scheme(value: Any) -> Any:
    bare = isinstance(value, str) and re.fullmatch(r"[^/]+:\d+", value)
    return f"http://{value}" if bare else value


HeaderName = Annotated[str, AfterValidator(_check_header_name)]
Endpoint = Annotated[Url, BeforeValidator(_with_scheme)]


class Destination(Section):
    endpoint: Endpoint = Field(
        description="`http://host:port`, or `https://` for TLS. Over HTTP, `/v1/traces` and the "
        "like are added."
    )
    name: Name | None = Field(
        default=None, description="Names its queue and its series. Default: the endpoint."
    )
    protocol: Literal["grpc", "http"] | None = Field(
        default=None,
        description="The OTLP transport. Default: `http` for port 4318 or a path, else `grpc`.",
    )
    signals: list[SignalName] = Field(
        default=["traces", "logs", "metrics"], min_length=1, description="What to send there."
    )
    headers: dict[HeaderName, Annotated[str, AfterValidator(_check_header_value)]] = Field(
        default={}, repr=False, description="Headers to send, by value."
    )
    headers_env: dict[HeaderName, Variable] = Field(
        default={}, description="Headers to send, by the variable that holds the value."
    )
    token_env: Variable | None = Field(default=None, description="Holds a bearer token.")
    ca_file: Path | None = Field(
        default=None, description="The certificates to trust, in PEM. Default: the usual roots."
    )
    compression: Literal["none", "gzip"] = Field(
        default="none", description="How requests are compressed."
    )
    timeout: Duration = Field(default=10, gt=0, description="For one request.")
    best_effort: bool = Field(
        default=False, description="Drop when its queue is full, instead of refusing the sender."
    )

    @field_validator("endpoint")
    @classmethod
    def _serves_every_signal(cls, endpoint: str) -> str:
        if re.search(r"/v1/(traces|logs|metrics)$", endpoint):
            raise ValueError("leave out /v1/ and the signal, which are added for each request.")
        return endpoint

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.protocol == "grpc" and urlsplit(self.endpoint).path:
            raise KeyFault(("endpoint",), "a gRPC endpoint has no path. Set protocol: http.")
        if self.ca_file and not self.endpoint.startswith("https:"):
            raise KeyFault(("endpoint",), "a CA is given, but TLS needs an https:// endpoint.")
        return self

    @property
    def label(self) -> str:
        """Names its queue and its series."""
        return self.name or self.endpoint.partition("://")[2]

    @property
    def speaks(self) -> Literal["grpc", "http"]:
        parts = urlsplit(self.endpoint)
        return self.protocol or ("http" if parts.path or parts.port == _OTLP_HTTP_PORT else "grpc")
