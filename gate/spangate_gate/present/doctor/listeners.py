"""Whether the configured listeners answer. Only this machine is ever asked."""

import contextlib
import socket
from collections import Counter
from dataclasses import dataclass, field

import httpx
from prometheus_client.parser import text_string_to_metric_families

from spangate_core.config import Address, Config
from spangate_core.config.values import is_loopback

_SECONDS = 2
_RELOADED = "spangate_config_last_reload_successful"
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Listeners:
    """``None`` is unknown: the address is another machine's, or its port is chosen at start."""

    otlp_grpc: bool | None = None
    otlp_http: bool | None = None
    web: bool | None = None
    #: Whether the running process has taken up its config file.
    config_in_force: bool | None = None
    #: The running collector's own counts since it started.
    spans: int = 0
    refused: dict[str, int] = field(default_factory=dict)
    rejected: int = 0
    other_key: int = 0
    #: By destination: the requests that were acknowledged here and will never arrive there.
    not_forwarded: dict[str, int] = field(default_factory=dict)


def local(address: Address) -> Address | None:
    host = _EVERY_INTERFACE.get(address.host, address.host)
    return Address(host, address.port) if address.port and is_loopback(host) else None


def probe(config: Config) -> Listeners:
    listen = config.listen
    web = _accepts(listen.web)
    counts: Counter[str] = Counter()
    refused: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    # A certificate names the host that clients use, which is seldom loopback.
    if web and not config.tls:
        with contextlib.suppress(httpx.HTTPError, ValueError):
            url = f"http://{local(listen.web)}/metrics"
            page = httpx.get(url, timeout=_SECONDS, trust_env=False).text
            for sample in (s for f in text_string_to_metric_families(page) for s in f.samples):
                if sample.name == "spangate_requests_refused_total":
                    refused[sample.labels.get("cause", "")] += int(sample.value)
                elif sample.name == "spangate_forward_requests_total":
                    if sample.labels.get("outcome") in ("refused", "dropped"):
                        lost[sample.labels.get("destination", "")] += int(sample.value)
                elif sample.name.endswith("_total") or sample.name == _RELOADED:
                    counts[sample.name] += int(sample.value)
    return Listeners(
        otlp_grpc=_accepts(listen.otlp_grpc),
        otlp_http=_accepts(listen.otlp_http),
        web=web,
        config_in_force=bool(counts[_RELOADED]) if _RELOADED in counts else None,
        spans=counts["spangate_spans_received_total"],
        refused=dict(+refused),
        rejected=counts["spangate_items_rejected_total"],
        other_key=counts["spangate_key_mismatches_total"],
        not_forwarded=dict(+lost),
    )


def _accepts(address: Address) -> bool | None:
    if (target := local(address)) is None:
        return None
    try:
        socket.create_connection((target.host, target.port), _SECONDS).close()
    except OSError:
        return False
    return True
