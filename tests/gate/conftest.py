"""A gate on a store, a manual clock and the fake provider, for tests that read as timelines."""

import asyncio
import itertools
import random

import pytest
from sqlalchemy import select

from spangate_collector.pipeline import Pipeline
from spangate_core.clock import HOUR
from spangate_core.config.settings import Settings
from spangate_core.redact import Redactor
from spangate_core.store.engine.sql import unpack
from spangate_core.store.schema import metadata
from spangate_gate.gates.daemon import Daemon
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.single_test import SingleTest
from spangate_gate.gates.status import gate_status
from spangate_gate.metrics.series import gate_metrics
from spangate_gate.replay.replayer import Replayer
from spangate_gate.replay.spending import spending
from tests.support.daemon import tick
from tests.support.provider import question
from tests.support.telemetry import acknowledge, chat, span, traces


def merged(base, changes):
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


@pytest.fixture
def settings(configure, provider):
    """Load a config with changes. A usual call costs $0.00014 on small and $0.0014 on big."""
    base = {
        "curation": {"partitions": {"decision": 100}},
        "providers": {"fake": {"base_url": provider.url, "concurrency": 1}},
        "models": {
            "small": {"provider": "fake", "model": "small-1", "price": {"input": 1, "output": 4}},
            "big": {"provider": "fake", "model": "big-1", "price": {"input": 10, "output": 40}},
        },
        "budget": {"daily_usd": 100},
        # At this margin, equal models pass after 8 pairs.
        "gates": {
            "g": {"task": "support", "candidate": "small", "reference": "big", "margin": 0.5}
        },
    }
    return lambda **changes: configure(**merged(base, changes))


@pytest.fixture
def scrape(world, store, clock):
    async def read():
        families = await store.read(gate_metrics, world.config, clock())
        return {
            " ".join([sample.name.removeprefix("spangate_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    return read


@pytest.fixture
def stored_text(store):
    """Return all that the store holds, with bodies unpacked."""

    def dump(connection):
        rows = (
            row for table in metadata.sorted_tables for row in connection.execute(select(table))
        )
        return repr([unpack(v) if isinstance(v, bytes) else v for row in rows for v in row])

    return lambda: store.read(dump)


class World:
    """The right answer to every question is "yes", and models in `wrong` say "no"."""

    def __init__(self, settings, store, clock, provider):
        self._settings, self._store, self._clock, self._provider = settings, store, clock, provider
        self._numbers = itertools.count()
        self.config = settings()
        self.daemon = None
        self.wrong = set()
        provider.answer = self.answer

    def answer(self, body):
        return "no" if body["model"] in self.wrong else "yes"

    async def start(self, environment=None, *, gate=None, **changes):
        """Start the daemon, or restart it with another config."""
        changes = merged({"gates": {"g": gate or {}}}, changes)
        await self.restart(self._settings(**changes), environment)

    async def restart(self, config, environment=None):
        await self.close()
        self.config = config
        self.stop = asyncio.Event()
        self.daemon = Daemon(
            self.config,
            environment or {},
            b"k" * 32,
            self._store,
            clock=self._clock,
            rng=random.Random(1),
            stop=self.stop,
        )
        await self.daemon.renew()

    async def traffic(
        self, calls, answer="yes", *, conversation=None, idle=True, ago=0, tags=None, **recorded
    ):
        """Curate new calls, and return their questions. `tags` are further attributes."""
        recorded = {"model": "big-1", "expected": "yes"} | recorded
        extra = {"gen_ai.conversation.id": conversation} if conversation else {}
        extra, at = extra | (tags or {}), self._clock() - ago
        asked = [f"question {next(self._numbers)}" for _ in range(calls)]
        spans = (span(chat(q, answer, **recorded) | extra, at=at) for q in asked)
        await acknowledge(self._store, traces(*spans), self._clock())
        pipeline = Pipeline(self.config, self._store, self._clock)
        await pipeline.catch_up(force=idle)
        if not idle:
            self._clock.advance(self.config.curation.settle + 1)
            await pipeline.catch_up()
        return set(asked)

    async def tick(self, after=0):
        self._clock.advance(after)
        await tick(self.daemon)
        return await self.status()

    async def next_run(self):
        return await self.tick(after=HOUR)

    async def status(self, name="g"):
        return await self._store.read(gate_status, Declaration.of(self.config, name), self._clock())

    async def look(self, *, paid=True, cap=None, **terms):
        """Do what `spangate gate` does, on the terms of gate g with these changes."""
        gate = self.config.gates["g"].model_copy(update={"max_pairs": 12, "reason": "why"} | terms)
        declaration = Declaration.for_one_look(self.config, gate)
        look = SingleTest(Settings(self.config, {}), declaration, self._store, self._clock)
        if not paid:
            return await look.preview()
        redactor, self.stop = Redactor(b"k" * 32, self.config), asyncio.Event()
        replayer = Replayer(self.config, {}, self._store, redactor, self._clock, self.stop, cap)
        try:
            return await look.take(replayer, "ada", random.Random(len(self._provider.requests)))
        finally:
            await replayer.close()

    async def spending(self):
        return await self._store.read(spending, self.config, self._clock())

    def asked(self, model="small-1"):
        return [question(body) for body in self._provider.asked(model)]

    async def close(self):
        if self.daemon:
            await self.daemon.close()


@pytest.fixture
async def world(settings, store, clock, provider):
    made = World(settings, store, clock, provider)
    yield made
    await made.close()
