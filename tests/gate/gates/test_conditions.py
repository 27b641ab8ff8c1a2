"""A pass holds only while its conditions do."""

import pytest

from spangate_gate.gates.verify import verify
from spangate_gate.present.overview.figures import overview_of
from spangate_gate.present.overview.words import gate_sentence
from spangate_gate.replay import replayer
from tests.support.provider import completion

WATCHED = {"watch_pairs_per_run": 20}
DEARER = {"small": {"price": {"input": 20, "output": 80}}}


async def passed(world, gate=None, **changes):
    await world.traffic(10)
    await world.start(gate=gate, **changes)
    status = await world.tick()
    assert status.verdict == "meets_gate"
    return status


async def test_a_price_over_the_cost_condition_withdraws_the_pass_while_it_lasts(
    world, provider, store, clock
):
    gate = {"max_cost_ratio": 0.5}
    await passed(world, gate)
    await world.traffic(5)
    assert (await world.look(max_pairs=15)).status.verdict == "meets_gate"
    asked = len(provider.requests)

    await world.start(gate=gate, models=DEARER)
    for status in (
        await world.status(),
        (await world.look(paid=False)).status,
        (await world.look()).status,
    ):
        assert status.verdict == "fails"
        assert "small now costs 2 times as much, over max_cost_ratio (0.5)" in status.reason
    assert (await store.read(overview_of, world.config, clock())).safe_usd == 0
    assert (await store.read(verify, "g")).verified

    await world.start(gate=gate)
    status = await world.status()
    assert (status.verdict, status.attempt, status.verdict_changes) == ("meets_gate", 1, 3)
    assert len(provider.requests) == asked


async def test_a_model_that_no_longer_saves_is_not_advised(world, store, clock):
    await passed(world)
    await world.start(models=DEARER)
    assert gate_sentence(await world.status())[1].startswith(
        "Keep the current model: small is good enough, but costs about $"
    )
    overview = await store.read(overview_of, world.config, clock())
    assert (overview.safe_usd, overview.next_step.title) == (0, "Nothing to do")


async def test_the_watch_sees_answers_grow_too_long(world, provider):
    await passed(world, WATCHED | {"max_cost_ratio": 0.5})
    provider.answer = lambda body: completion(
        "yes", usage=(100, 325 if body["model"] == "small-1" else 10)
    )
    await world.traffic(20, model="small-1")
    state, said = gate_sentence(await world.next_run())
    assert said.endswith("small does not meet the gate's conditions"), state


async def test_the_watch_sees_a_model_grow_slow(world, monkeypatch):
    await passed(world, WATCHED | {"max_p95_latency": "30s"})
    take = replayer.Replayer._take
    monkeypatch.setattr(
        replayer.Replayer, "_take", lambda self, reply, _, *rest: take(self, reply, 31, *rest)
    )
    await world.traffic(20)
    status = await world.next_run()
    assert status.verdict == "fails"
    assert "20 of the last 20 watched calls to small were over max_p95_latency" in status.reason


async def test_the_watch_sees_both_models_get_worse(world):
    await passed(world, WATCHED)
    world.wrong = {"small-1", "big-1"}
    await world.traffic(20)
    status = await world.next_run()
    assert status.verdict == "insufficient_data"
    assert "the reference scores 0.00, under min_reference_score (0.5)" in status.reason


async def test_a_watch_says_ahead_of_time_that_it_will_use_up_the_total(world, store, clock):
    status = await passed(world, budget={"total_usd": 0.4, "daily_usd": None})
    # Ten calls a day are watched, at $0.00154 each, and the test took eight.
    assert status.watch_days_left == pytest.approx((0.4 - 8 * 0.00154) / 0.0154)
    assert "The watch will use up total_usd in about 25 days" in status.reason
    clock.advance(3 * 3600)
    await world.traffic(1, model="small-1")
    step = (await store.read(overview_of, world.config, clock())).next_step
    assert step.title == "Raise the budget"
