"""The forwarder's metrics."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.core import Metric

from spangate_collector.forward.outbox import share_of
from spangate_core.config import Config
from spangate_core.net.monitoring import family

_OUTCOMES = "sent", "retried", "refused", "dropped"


class ForwardSeries:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._requests = Counter(
            "spangate_forward_requests_total",
            "Requests by how their forwarding came out.",
            ["destination", "outcome"],
            registry=registry,
        )
        self._rejected = Counter(
            "spangate_forward_items_rejected_total",
            "Spans, records and data points that a destination left out of a request that it took.",
            ["destination"],
            registry=registry,
        )

    def start(self, destination: str) -> None:
        """Zeros from the start, or increase() would miss the first loss."""
        self._rejected.labels(destination)
        for outcome in _OUTCOMES:
            self._requests.labels(destination, outcome)

    def count(
        self, destination: str, outcome: str, *, requests: int = 1, rejected: int = 0
    ) -> None:
        self._requests.labels(destination, outcome).inc(requests)
        self._rejected.labels(destination).inc(rejected)


def queue_metrics(config: Config, sizes: Mapping[str, int]) -> list[Metric]:
    names, share = [each.label for each in config.forward], share_of(config)
    held = [([name], sizes.get(name, 0)) for name in names]
    limits = [([name], share) for name in names]
    return [
        family("spangate_forward_queue_bytes", "Waiting to be sent.", ["destination"], held),
        family("spangate_forward_queue_limit_bytes", "Room to wait in.", ["destination"], limits),
    ]


def spool_metrics(config: Config, held: int) -> list[Metric]:
    limit = config.limits.spool_size
    return [
        family("spangate_spool_bytes", "Acknowledged and waiting, compressed.", [], [((), held)]),
        family("spangate_spool_limit_bytes", "The spool's size when full.", [], [((), limit)]),
    ]
