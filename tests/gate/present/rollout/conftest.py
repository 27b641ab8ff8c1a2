import pytest

from spangate_gate.present.rollout.steps import rollout_of
from tests.support.databases import database  # noqa: F401


@pytest.fixture
def rollout(world, store, clock):
    return lambda name="g": store.read(rollout_of, world.config, name, clock())


@pytest.fixture
def passed(world, rollout):
    """Pass the gate with these settings of the candidate, and return its rollout."""

    async def run(small=None, *, gate=None, tags=None, **changes):
        models = changes.pop("models", {}) | {"small": small or {}}
        await world.start(gate=gate, models=models, **changes)
        await world.traffic(12, tags=tags)
        assert (status := await world.tick()).verdict == "meets_gate", status.reason
        return await rollout()

    return run
