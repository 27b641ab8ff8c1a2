"""Export our own spans where OpenTelemetry's variables name an endpoint, and nowhere otherwise."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Mapping
from importlib import metadata
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from spangate_core.errors import ConfigError
from spangate_core.records.own_calls import new_trace_id

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SpanExporter

log = logging.getLogger(__name__)

_HTTP_PORT = 4318
# The SDK's 30 s would hold up the end of every command while a collector is down.
_PATIENCE_SECONDS = 2
_LOST = "Spangate's own spans are not being exported. Check OTEL_EXPORTER_OTLP_ENDPOINT."


class _Once(logging.Handler):
    """Stands for the SDK's warnings, of which there is one for every retry and dropped span."""

    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            log.warning(_LOST)


def tracer_provider(environment: Mapping[str, str]) -> "TracerProvider | None":
    if (
        not _setting(environment, "ENDPOINT")
        or environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
        or "otlp" not in (environment.get("OTEL_TRACES_EXPORTER") or "otlp")
    ):
        return None
    # Imported here: the SDK and gRPC are slow to load.
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import IdGenerator

    class OwnIds(IdGenerator):
        def generate_trace_id(self) -> int:
            return int.from_bytes(new_trace_id())

        def generate_span_id(self) -> int:
            return secrets.randbits(64) or 1

    service = {
        "service.name": environment.get("OTEL_SERVICE_NAME") or "spangate",
        "service.version": metadata.version("spangate"),
    }
    provider = TracerProvider(
        resource=Resource.create(service), id_generator=OwnIds(), shutdown_on_exit=False
    )
    provider.add_span_processor(BatchSpanProcessor(_exporter(environment)))
    once = _Once(logging.WARNING)
    for logger in map(logging.getLogger, ("opentelemetry.exporter", "opentelemetry.sdk")):
        logger.handlers, logger.propagate = [once], False
    return provider


async def shut_down(provider: "TracerProvider") -> None:
    """Export what is left, unless that takes long."""
    # The process would wait at its exit for a thread of the loop's own.
    flushing = threading.Thread(target=provider.shutdown, daemon=True)
    flushing.start()
    await asyncio.to_thread(flushing.join, _PATIENCE_SECONDS)
    if flushing.is_alive():  # As one of the SDK's, so that it is not said twice.
        logging.getLogger("opentelemetry.sdk").warning(_LOST)


def _exporter(environment: Mapping[str, str]) -> "SpanExporter":
    """The exporters read the process's variables themselves, but not those of ``.env``."""
    from opentelemetry.util.re import parse_env_headers

    endpoint = _setting(environment, "ENDPOINT")
    try:
        url = urlsplit(endpoint if "://" in endpoint else f"//{endpoint}")
        usual = "http/protobuf" if url.path.strip("/") or url.port == _HTTP_PORT else "grpc"
    except ValueError:
        raise ConfigError(
            "OTEL_EXPORTER_OTLP_ENDPOINT: expected a URL, such as http://127.0.0.1:4317."
        ) from None
    headers = dict(parse_env_headers(_setting(environment, "HEADERS"), liberal=True))
    if (_setting(environment, "PROTOCOL") or usual) == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

        return OTLPSpanExporter(endpoint, headers=headers)
    from opentelemetry.exporter.otlp.proto.http import trace_exporter

    if not environment.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        endpoint = f"{endpoint.rstrip('/')}/v1/traces"
    return trace_exporter.OTLPSpanExporter(endpoint, headers=headers)


def _setting(environment: Mapping[str, str], name: str) -> str:
    names = f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    return next(filter(None, map(environment.get, names)), "").strip()
