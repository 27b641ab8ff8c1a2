"""A loop that hangs shows in health and in a series. One that waits does not."""

import asyncio
import time
from types import SimpleNamespace

import httpx
from prometheus_client import CollectorRegistry

from spangate.service.jobs import Supervisor
from spangate_core import pulse
from spangate_core.clock import DAY, HOUR, wait
from spangate_core.net.monitoring import monitoring_app
from spangate_gate.gates.run import Run
from tests.gate.conftest import settings, world  # noqa: F401
from tests.gate.replay.asking import until
from tests.support.databases import database  # noqa: F401


async def test_a_stuck_gate_fails_the_health_check_until_it_moves(world, monkeypatch):  # noqa: F811
    hanging, freed = asyncio.Event(), asyncio.Event()

    async def hang(*_):
        hanging.set()
        await freed.wait()

    async def sleep():
        with pulse.watched("sleeper"):
            await wait(world.stop, DAY)

    monkeypatch.setattr(Run, "on_schedule", hang)
    await world.start()
    running = asyncio.gather(world.daemon.run(), sleep())
    app = monitoring_app(CollectorRegistry(), [], None, None, Supervisor(world.stop).failing)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://x") as client:
        await hanging.wait()
        assert (await client.get("/healthz")).status_code == 200
        monkeypatch.setattr(
            pulse, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + HOUR)
        )
        await until(lambda: pulse.stuck() == ["gate g"])  # The scheduler goes on.
        health, series = await client.get("/healthz"), (await client.get("/metrics")).text
        assert (health.status_code, health.text) == (503, "failing: gate g is stuck. See the log\n")
        assert 'spangate_loop_stuck{loop="gate g"} 1' in series
        assert 'spangate_loop_stuck{loop="sleeper"} 0' in series
        freed.set()
        await until(lambda: not pulse.stuck())
    world.stop.set()
    await running
    assert pulse.loops() == []
