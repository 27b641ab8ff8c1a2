"""Start the OTLP receivers in front of a spool."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable

from prometheus_client import CollectorRegistry, Counter

from spangate_collector.otlp.grpc import otlp_server
from spangate_collector.otlp.http import OtlpHttp
from spangate_collector.otlp.ingest import Ingest, Policy, Spool
from spangate_collector.otlp.media import signed, wishes_of
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Address
from spangate_core.config.settings import Settings
from spangate_core.net.access import Tokens
from spangate_core.net.rpc import serve_rpc
from spangate_core.net.serving import serve_http
from spangate_core.redact import Redactor, key_fingerprint


@contextlib.asynccontextmanager
async def receive(
    settings: Callable[[], Settings], key: bytes, spool: Spool, registry: CollectorRegistry
) -> AsyncIterator[dict[str, Address]]:
    """Yield the bound addresses, by their names under ``listen``."""
    matches = Counter("spangate_redactions_total", "Values replaced.", ["rule"], registry=registry)

    @functools.lru_cache(maxsize=1)
    def policy_of(current: Settings) -> Policy:
        redactor = Redactor(key, current.config, lambda rule: matches.labels(rule).inc())
        for rule in redactor.rules:
            matches.labels(rule.name)
        return Policy(
            redactor=OtlpRedactor(redactor),
            fingerprint=key_fingerprint(key),
            tokens=Tokens(current.environment),
            keeps_metrics=any("metrics" in each.signals for each in current.config.forward),
            media_wishes=signed(wishes_of(current.config), key),
        )

    config = settings().config
    policy_of(settings())  # If redaction cannot be loaded, nothing listens.
    ingest = Ingest(lambda: policy_of(settings()), spool, registry, config.limits.request_size)
    listen, tls = config.listen, config.tls
    with contextlib.closing(ingest):
        async with (
            serve_rpc(otlp_server(ingest), listen.otlp_grpc, "listen.otlp_grpc", tls) as grpc,
            serve_http(OtlpHttp(ingest), listen.otlp_http, "listen.otlp_http", tls) as http,
        ):
            yield {"otlp_grpc": grpc, "otlp_http": http}
