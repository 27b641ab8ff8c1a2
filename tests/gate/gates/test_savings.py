"""The saving is the one on the invoice, through the daemon."""

import pytest

from spangate_core.clock import DAY, HOUR
from spangate_gate.gates.verify import verify
from spangate_gate.present.wording import facts
from tests.support.provider import completion, error

#: 9,000 of 10,000 input tokens are cached, at a tenth. Replays hit no cache.
CACHED = {
    "gen_ai.usage.input_tokens": 10_000,
    "gen_ai.usage.cache_read.input_tokens": 9000,
    "gen_ai.usage.output_tokens": 125,
}
NO_SCHEMA = {"gen_ai.output.type": "json"}
BIG = {"input": 25, "cached_input": 2.5, "output": 100}
HALF = {"input": 12.5, "cached_input": 1.25, "output": 50}
#: Production pays $0.06 a call, so 40 calls a day at half the price save $36 a month.
MODELS = {"big": {"price": BIG}, "small": {"price": HALF}}


@pytest.fixture
def lengths(world, provider):
    """The output tokens that each model reports."""
    written = {"big-1": 125, "small-1": 125}

    def answer(body):
        return completion(world.answer(body), usage=(10_000, written[body["model"]]))

    provider.answer = answer
    return written


@pytest.fixture
async def cached(world, lengths):
    await world.start(models=MODELS)
    await world.traffic(40, tags=CACHED)
    return world


@pytest.mark.parametrize("reference", ["big", "recorded"])
async def test_the_prompt_cache_counts_on_both_sides(cached, store, scrape, reference):
    """The replays' own costs gave $157 against `big`, and -$85 against `recorded`."""
    await cached.start(models=MODELS, gate={"reference": reference, "max_cost_ratio": 0.6})
    status = await cached.tick()
    assert (status.verdict, status.cost_ratio) == ("meets_gate", 0.5)
    assert status.projected_monthly_savings_usd == pytest.approx(36)
    assert (await scrape())["gate_projected_monthly_savings_usd g"] == pytest.approx(36)
    assert dict(facts(status))["basis"] == (
        "1,200 calls a month at $0.06 a call now and $0.03 after "
        "(90% of input cached; $0.131 with no cache), from 1 day of traffic"
    )
    # Every call is sealed, and there are fewer than the schedule has room for.
    a_pair = 0.13125 + (0.2625 if reference == "big" else 0)
    assert status.watch_monthly_usd == pytest.approx(1200 * a_pair)
    assert (await store.read(verify, "g")).verified

    look = (await cached.look()).status
    assert look.projected_monthly_savings_usd == pytest.approx(36)
    assert (look.cost_ratio, look.watch_monthly_usd) == (0.5, 0)


async def test_a_wordy_candidate_saves_less(cached, lengths):
    lengths["small-1"] = 4 * 125
    status = await cached.tick()
    assert status.projected_monthly_savings_usd == pytest.approx(36 - 1200 * 375 * 50e-6)


async def test_it_follows_a_price_change_with_no_new_pair(cached, provider):
    await cached.tick()
    asked = len(provider.requests)
    await cached.start(models=MODELS | {"big": {"price": {k: 2 * v for k, v in BIG.items()}}})
    assert (await cached.status()).projected_monthly_savings_usd == pytest.approx(36 + 72)
    assert len(provider.requests) == asked


async def test_it_does_not_drift_and_outlasts_the_switch(cached, clock):
    await cached.tick()
    deployed = CACHED | {"gen_ai.response.model": "small-1"}
    for day in range(1, 10):
        clock.advance(DAY - HOUR)
        assert (await cached.status()).projected_monthly_savings_usd == pytest.approx(36)
        clock.advance(HOUR)
        await cached.traffic(
            40, **{"tags": deployed, "model": "ours"} if day > 1 else {"tags": CACHED}
        )
    status = await cached.status()
    assert status.projected_monthly_savings_usd == pytest.approx(36)
    assert (status.switched_ratio, status.realised_savings_usd) == (1, pytest.approx(8 * 1.2))


async def test_the_recorded_price_is_remembered_after_the_switch(cached, clock):
    await cached.start(models=MODELS, gate={"reference": "recorded"})
    await cached.tick()
    clock.advance(40 * DAY)
    await cached.traffic(40, tags=CACHED, model="small-1")
    assert (await cached.status()).realised_savings_usd == pytest.approx(1.2)


async def test_only_covered_calls_count(cached):
    await cached.traffic(20, tags=CACHED | NO_SCHEMA)
    await cached.traffic(20, tags=CACHED | {"spangate.permissions.judging": False})
    await cached.start(models=MODELS, gate={"min_coverage": 0.4})
    status = await cached.tick()
    assert (status.coverage, status.projected_monthly_savings_usd) == (0.5, pytest.approx(36))


async def test_a_slice_goes_by_its_own_calls(world, lengths):
    await world.start(models=MODELS, gate={"where": {"region": "eu"}})
    await world.traffic(40, tags=CACHED | {"region": "eu"})
    await world.traffic(300, tags={"region": "us"})
    await world.traffic(30, tags=NO_SCHEMA | {"region": "us"})
    assert (await world.tick()).projected_monthly_savings_usd == pytest.approx(36)


async def test_a_candidate_that_failed_saves_nothing(cached):
    cached.wrong.add("small-1")
    status = await cached.tick()
    assert status.verdict == "fails"
    assert (status.projected_monthly_savings_usd, status.watch_monthly_usd) == (0, 0)
    assert dict(facts(status))["projected saving"] == "none, since small is not good enough"


async def test_batch_traffic_is_compared_on_the_batch_tier(world):
    models = {
        "big": {"model": "gpt-6.1-terra", "price": None},
        "small": {"model": "gpt-6-luna", "price": None},
    }
    await world.start(models=models, gate={"reference": "recorded"})
    await world.traffic(10, model="gpt-6.1-terra", tags={"spangate.service_tier": "batch"})
    status = await world.tick()
    assert status.cost_ratio == pytest.approx(0.1)
    assert status.projected_monthly_savings_usd == pytest.approx(300 * 0.9 * 75e-6)


@pytest.mark.parametrize("gone", [error(404), error(410), error(400, "model_decommissioned")])
async def test_a_retired_reference_has_a_way_forward(world, provider, gone):
    models = {"big": {"model": "gpt-4o"}}
    provider.answer = lambda body: gone if body["model"] == "gpt-4o" else "yes"
    await world.traffic(10, model="gpt-4o")
    await world.start(models=models)
    hold = (await world.tick()).hold
    assert "2027-01-14. Set `reference: recorded`" in hold
    assert hold.endswith("or make gpt-6-luna the reference.")
    await world.start(models=models, gate={"reference": "recorded"})
    assert (await world.next_run()).verdict == "meets_gate"


async def test_a_task_that_has_stopped_saves_nothing(cached, clock):
    await cached.tick()
    clock.advance(8 * DAY)
    await cached.traffic(1, tags={"spangate.task": "another"})
    assert (await cached.status()).projected_monthly_savings_usd == 0
