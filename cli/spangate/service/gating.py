"""The daemon: the gates, their series, the API and the pages."""

import random
import time
from dataclasses import replace

from spangate.service.process import Process
from spangate_collector.assemble.traces import has_waiting_calls
from spangate_core.config.settings import Settings
from spangate_core.net.access import API_ROLES, require_guarded
from spangate_core.store import Database
from spangate_gate.api.server import serve_api
from spangate_gate.api.service import GateService
from spangate_gate.explore.abtest.watching import abtest_metrics, keep_counting
from spangate_gate.gates.daemon import Daemon, check_gates
from spangate_gate.metrics.series import gate_metrics
from spangate_gate.present.doctor.diagnosis import Diagnosis, diagnosis_of
from spangate_gate.present.doctor.listeners import Listeners, probe
from spangate_gate.present.overview.figures import overview_of
from spangate_gate.web.app import WebApp
from spangate_gate.web.site import Site


def check_gating(settings: Settings) -> None:
    require_guarded(settings, "api", API_ROLES)
    check_gates(settings.config, time.time())


async def start_gating(process: Process, store: Database, key: bytes) -> None:
    clock, rng = process.clock, random.Random()
    service = GateService(process.settings, key, store, clock, process.stop)
    api = serve_api(service, process.settings, process.require_ready)
    process.addresses["api"] = await process.stack.enter_async_context(api)

    async def diagnose(settings: Settings) -> Diagnosis:
        listen = settings.config.listen.model_copy(update=process.addresses)
        config = settings.config.model_copy(update={"listen": listen})
        # A daemon's collectors may be on other machines, so their ports say nothing here.
        listeners = probe(config) if "otlp_grpc" in process.addresses else Listeners()
        bound = replace(settings, config=config)
        return await diagnosis_of(bound, listeners, clock(), has_waiting_calls)

    site = Site(
        process.settings, key, store, clock, diagnose, rejected=lambda: process.live.rejected
    )
    process.stack.push_async_callback(site.close)
    process.pages = WebApp(site)

    async def run_gates() -> None:
        async for settings, ended in process.live.generations():
            config, environment = settings.config, settings.environment
            daemon = Daemon(config, environment, key, store, clock=clock, rng=rng, stop=ended)
            try:
                await daemon.run()
            finally:
                await daemon.close()

    async def count_arms() -> None:
        async for settings, ended in process.live.generations():
            await keep_counting(settings.config, store, clock, ended)
            await ended.wait()

    async def renew_figures() -> None:
        async for _, ended in process.live.generations():
            await site.recent.renew(store.read, (gate_metrics, overview_of), ended)
            await ended.wait()

    process.sources.append(lambda: site.recent.get(store.read, gate_metrics))
    process.sources.append(lambda: store.read(abtest_metrics, process.settings().config))
    process.jobs += [renew_figures, run_gates, count_arms]
