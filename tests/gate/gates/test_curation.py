"""What feedback, permissions, sorting and erasure do to a gate."""

import asyncio

import pytest
from sqlalchemy import select

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.pipeline import Pipeline
from spangate_core.store import schema
from tests.support.provider import question
from tests.support.telemetry import acknowledge, chat, span, traces

SUCCESS = {"spangate.outcome": "success"}
REFUSED = {"spangate.permissions.judging": False}
NO_BUDGET = {"daily_usd": 0.0000001}


@pytest.fixture
def curate(world, store, clock):
    async def send(*attributes):
        await acknowledge(store, traces(*(span(each, at=clock()) for each in attributes)), clock())
        await Pipeline(world.config, store, clock).catch_up(force=True)

    return send


@pytest.fixture
def forget(store, clock):
    return lambda value: Erasure(Forgettable([value], is_conversation=False), store, clock).run()


@pytest.mark.parametrize(
    ("served_by", "metric", "reference_calls"),
    [("big-1", "value", 8), ("small-1", "agreement", 16)],
)
async def test_a_confirmed_answer_is_trusted_unless_the_candidate_gave_it(
    world, curate, served_by, metric, reference_calls
):
    await world.start(gate={"decided_by": "assertions"})
    await curate(*(chat(f"q{n}", "yes", model=served_by) | SUCCESS for n in range(8)))
    status = await world.tick()
    assert (status.verdict, status.quality_metric) == ("meets_gate", metric)
    assert len(world.asked("big-1")) == reference_calls


async def test_confirmed_prose_is_still_not_paid_for(world, curate):
    await world.start(gate={"decided_by": "assertions"})
    await curate(*(chat(f"q{n}", "so very many words " * 3) | SUCCESS for n in range(3)))
    assert "prose" in (await world.tick()).reason
    assert world.asked() == []


async def test_what_may_not_be_judged_is_never_replayed(world, curate):
    await world.start(gate={"min_coverage": 0}, budget=NO_BUDGET)
    await curate(chat("never", "yes") | REFUSED, chat("later", "yes"), chat("fine", "yes"))
    await world.tick()
    await curate(chat("later", "yes") | REFUSED)
    await world.start(gate={"min_coverage": 0})
    assert ((await world.next_run()).pairs, world.asked()) == (2, ["fine"])


async def test_drawn_pairs_outlive_a_move_of_their_cases(world, curate):
    await world.start(budget=NO_BUDGET)
    asked = await world.traffic(8)
    assert (await world.tick()).pairs == 0
    await world.start(tasks={"other": {"match": {"service.name": "support"}}})
    await curate()
    assert ((await world.next_run()).verdict, set(world.asked())) == ("meets_gate", asked)


async def test_decided_pairs_keep_only_their_scores(world, forget, stored_text):
    await world.start()
    await world.traffic(8)
    before, spent = await world.tick(), await world.spending()
    counts = await forget("question")
    assert (counts["calls"], counts["pairs"], counts["cached_answers"]) == (8, 8, 16)
    left = await stored_text()
    assert ("question" in left, "'yes'" in left) == (False, False)
    after = await world.next_run()
    assert (after.verdict, after.difference) == ("meets_gate", before.difference)
    assert await world.spending() == spent


async def test_an_erasure_during_a_replay_leaves_no_answer(world, forget, provider, store):
    loop = asyncio.get_running_loop()

    def answer(body):
        asyncio.run_coroutine_threadsafe(forget("question"), loop).result()
        return f"about {question(body)}"

    await world.start()
    await world.traffic(3)
    provider.answer = answer
    await world.tick()
    assert len(world.asked()) == 1
    cached, scores = select(schema.completions), select(schema.pairs.c.scores)
    assert await store.read(lambda connection: connection.execute(cached).all()) == []
    stored = await store.read(lambda connection: connection.scalars(scores).all())
    assert [each["reference"]["failure"] for each in stored] == 3 * ["erased"]
