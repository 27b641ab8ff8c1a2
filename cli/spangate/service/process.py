"""What every role shares: settings, logs, signals, metrics and the order of stopping."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import prometheus_client
from starlette.types import ASGIApp

from spangate.memory import collect_rarely
from spangate.service.jobs import Job, Supervisor
from spangate.service.live import Live
from spangate_core import logs
from spangate_core.clock import wait
from spangate_core.config import DEFAULT_FILE, Address
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.net.monitoring import Source, monitoring_app
from spangate_core.net.serving import serve_http
from spangate_core.redact import Redactor
from spangate_core.timekeeping import SteadyClock, uptime

log = logging.getLogger(__name__)

Check = Callable[[Settings], None]

_CLOCK_POLL_SECONDS = 0.5


def stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


class Process:
    """A role adds its listeners, series and jobs to this.

    A job returns once it has drained. One that raises is run again, so it must leave no task.
    """

    def __init__(self, live: Live, registry: prometheus_client.CollectorRegistry) -> None:
        self.live = live
        self.registry = registry
        self.clock = SteadyClock(time.time, uptime)
        self.stop = stop_on_signals()
        self.stack = contextlib.AsyncExitStack()
        self.addresses: dict[str, Address] = {}
        self.pages: ASGIApp | None = None
        self.sources: list[Source] = []
        self.probes: list[Callable[[], Awaitable[object]]] = []
        self.jobs: list[Job] = [self._follow_log_level, self._follow_clock]

    def settings(self) -> Settings:
        return self.live.current

    async def require_ready(self) -> None:
        if self.stop.is_set():
            raise SpangateError("stopping")
        for probe in self.probes:
            try:
                await probe()
            except SpangateError:
                raise
            except Exception:
                # Raised as it is, it would end the task that reports the API's health.
                log.exception("a readiness check failed")
                raise SpangateError("an internal fault") from None

    async def run(self, role: str) -> None:
        config, supervisor = self.settings().config, Supervisor(self.stop)
        app = monitoring_app(
            self.registry, self.sources, self.require_ready, self.pages, supervisor.failing
        )
        # Last, so that whoever finds it ready finds the other listeners open too.
        web = serve_http(app, config.listen.web, "listen.web", config.tls)
        self.addresses["web"] = await self.stack.enter_async_context(web)
        collect_rarely()
        log.info("listening", extra={"role": role} | {k: str(a) for k, a in self.addresses.items()})
        async with asyncio.TaskGroup() as group:
            jobs = [group.create_task(supervisor.keep_alive(job)) for job in self.jobs]
            await self.live.follow(self.stop)
            log.info("stopping")
            # Whatever is cut short is safe in the spool or the store, for the next start.
            _, late = await asyncio.wait(jobs, timeout=self.settings().config.shutdown_timeout)
            for job in late:
                job.cancel()

    async def _follow_log_level(self) -> None:
        async for settings, ended in self.live.generations():
            logs.configure(settings.config.log_level)
            await ended.wait()

    async def _follow_clock(self) -> None:
        while not await wait(self.stop, _CLOCK_POLL_SECONDS):
            if self.clock.compare():
                self.live.start_over()  # Pauses and deadlines in memory are by the old time.


def check_redaction(settings: Settings) -> None:
    Redactor(b"only to see that the rules compile", settings.config)


def run(
    role: str,
    path: Path | None,
    load: Callable[[], Settings],
    checks: Sequence[Check],
    start: Callable[[Process], Awaitable[None]],
) -> None:
    """``checks`` refuse a config, at start and at every reload."""

    def check(settings: Settings) -> None:
        for each in check_redaction, *checks:
            each(settings)

    async def main() -> None:
        process = Process(live, registry)
        async with process.stack:
            await start(process)
            await process.run(role)

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # By default it would end the process.
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.ProcessCollector(registry=registry)
    live = Live(path or DEFAULT_FILE, load, check, registry)
    logs.configure(live.current.config.log_level)
    asyncio.run(main())
    log.info("stopped")
