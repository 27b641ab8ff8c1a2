"""A collector without its receivers, driven as a timeline: send, wait, look."""

import pytest
from sqlalchemy import func, select

from spangate_collector.metrics import curation_metrics
from spangate_collector.pipeline import Pipeline
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases
from tests.support.telemetry import acknowledge, traces


class Timeline:
    def __init__(self, configure, store, clock):
        self._configure, self._store, self._clock = configure, store, clock
        self.restart()

    def restart(self, *, samples=False, **sections):
        config = self._configure(**sections)
        self.pipeline = Pipeline(config, self._store, self._clock, samples=samples)

    async def send(self, *requests):
        for request in requests:
            await acknowledge(self._store, request, self._clock())

    async def after(self, seconds):
        """Let time pass, and return the number of new calls."""
        self._clock.advance(seconds)
        return await self.pipeline.catch_up()

    async def curate(self, *spans):
        """Send one request, let it settle, and return every call in the store."""
        await self.send(traces(*spans))
        await self.after(10)
        return await self.filed()

    async def filed(self):
        return [each.filed for each in await self._store.read(calls.page, None, 0, 10**6)]

    async def cases(self):
        ids = dict.fromkeys(each.case for each in await self.filed() if each.case)
        entries = await self._store.read(cases.entries, ids)
        return [entries[each] for each in ids]

    async def answers(self):
        """Return each case's expected text and provenance, by its question; None if withdrawn."""
        entries = await self.cases()
        loaded = await self._store.read(cases.load, [entry.id for entry in entries])
        return {
            case.call.request.messages[-1]["content"]: None
            if standing.withdrawn
            else (case.expected["content"], case.provenance)
            for standing in await self._store.read(cases.standings, entries)
            for case in [loaded[standing.entry.id]]
        }

    async def metric(self, name):
        """Return a series' values other than 0, by their labels."""
        return {
            tuple(sample.labels.values()): sample.value
            for family in await self._store.read(curation_metrics)
            for sample in family.samples
            if sample.name == f"spangate_{name}" and sample.value
        }

    async def waiting(self):
        """Count the rows that are neither curated nor forgotten."""
        tables = schema.spool, schema.fragments, schema.waiting_traces
        counts = [select(func.count()).select_from(table) for table in tables]
        return await self._store.read(lambda connection: sum(map(connection.scalar, counts)))


@pytest.fixture
def timeline(configure, store, clock):
    """With the defaults: `settle` is 10 s and `conversation_idle` 600 s."""
    return Timeline(configure, store, clock)
