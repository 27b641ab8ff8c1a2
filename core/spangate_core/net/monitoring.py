"""``/metrics``, ``/healthz`` and ``/readyz``. They are always open, and hold no trace text."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp

from spangate_core import pulse
from spangate_core.errors import SpangateError

#: Reads series from the store, at the time of the scrape.
Source = Callable[[], Awaitable[Iterable[Metric]]]
Samples = Iterable[tuple[Sequence[str], float | None]]


def family(name: str, meaning: str, labels: Sequence[str], samples: Samples) -> Metric:
    """Return a counter if ``name`` ends in ``_total``, else a gauge. Unknowns are left out."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(name, meaning, labels=labels)
    for values, value in samples:
        if value is not None:
            metric.add_metric(values, value)
    return metric


@dataclass(frozen=True, slots=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def monitoring_app(
    registry: CollectorRegistry,
    sources: Sequence[Source],
    check: Callable[[], Awaitable[None]],
    pages: ASGIApp | None = None,
    failing: Callable[[], Sequence[str]] = tuple,
) -> Starlette:
    """``check`` raises while the process should be sent no traffic. ``pages`` take the rest.

    ``failing`` names the parts that only a restart of the process may mend.
    """

    async def metrics(_request: Request) -> Response:
        stored: list[Metric] = []
        try:
            for source in sources:
                stored += await source()
            up = [((), True)]
        except SpangateError:
            up = [((), False)]
        # The scrape succeeds without the store, so that an alert can say which part is down.
        store_up = family("spangate_store_up", "Whether the store can be read and written.", [], up)
        stuck = family(
            "spangate_loop_stuck",
            "Whether a loop of this process has stopped going round.",
            ["loop"],
            (([name], name in pulse.stuck()) for name in pulse.loops()),
        )
        page = generate_latest(_Scrape([*registry.collect(), store_up, stuck, *stored]))
        return Response(page, media_type="text/plain; version=0.0.4")

    async def healthy(_request: Request) -> Response:
        if names := failing():
            return PlainTextResponse(f"failing: {', '.join(names)}. See the log\n", 503)
        return PlainTextResponse("ok\n")

    async def ready(_request: Request) -> Response:
        try:
            await check()
        except SpangateError:
            return PlainTextResponse("not ready: see the log\n", 503)
        return PlainTextResponse("ok\n")

    routes: list[BaseRoute] = [
        Route("/metrics", metrics),
        Route("/healthz", healthy),
        Route("/readyz", ready),
    ]
    return Starlette(routes=[*routes, Mount("", pages)] if pages else routes)
