"""What retention leaves of a gate's evidence."""

import pytest

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Subject
from spangate_collector.pipeline import Pipeline
from spangate_collector.retention import Retention
from spangate_core.clock import DAY
from spangate_core.store import Lane, calls, completions, epochs, seal
from spangate_core.verdicts import Phase
from spangate_gate.declaration import Declaration
from tests.support.telemetry import acknowledge, chat, span, traces

NO_BUDGET = {"daily_usd": 0.0000001}
SHORT = {"retention": "1d"}


@pytest.fixture
def sweep(world, store, clock):
    def run(after):
        clock.advance(after)
        return Retention(world.config, store, clock).catch_up(trust_clock=True)

    return run


async def test_a_verdict_keeps_its_evidence_and_its_spend(world, store, sweep):
    world.wrong = {"small-1"}
    await world.start(curation=SHORT)
    await world.traffic(30)
    before, spent = await world.tick(), await world.spending()
    assert await sweep(2 * DAY) == {"age": 30}
    after = await world.status()
    assert (after.verdict, after.pairs, after.difference) == (
        "fails",
        before.pairs,
        before.difference,
    )
    assert (await world.spending()).total_usd == spent.total_usd > 0

    [epoch] = await store.read(epochs.latest, Declaration.of(world.config, "g").digest)
    (position, scores), *_ = await store.read(seal.lost, epoch.id, Phase.TEST, before.pairs)
    drawn = await store.read(seal.drawn, epoch.id, Phase.TEST, position)
    [answer] = (await store.read(completions.find, [scores.candidate.fingerprint])).values()
    assert drawn.call.request.messages[0]["content"] in world.asked()
    assert (drawn.key.expected["content"], answer["message"]["content"]) == ("yes", "no")


async def test_a_drawn_pair_is_finished_after_its_call_has_gone(world, sweep):
    await world.start(curation=SHORT, budget=NO_BUDGET)
    await world.traffic(8)
    await world.tick()
    assert await sweep(2 * DAY) == {"age": 8}
    await world.start(curation=SHORT)
    status = await world.next_run()
    assert (status.verdict, status.pairs) == ("meets_gate", 8)


@pytest.mark.parametrize("by_conversation", [True, False])
async def test_forget_reaches_a_pair_whose_call_has_gone(
    world, store, clock, sweep, stored_text, by_conversation
):
    await world.start(curation=SHORT)
    [asked] = await world.traffic(1, conversation="c-secret")
    await world.tick()
    await sweep(2 * DAY)
    assert asked in await stored_text()
    subject = Subject(["c-secret" if by_conversation else asked], is_conversation=by_conversation)
    assert (await Erasure(subject, store, clock).run())["pairs"] == 1
    text = await stored_text()
    assert not any(each in text for each in (asked, "c-secret", "'yes'"))
    assert (await world.status()).pairs == 1


async def test_a_conversation_stays_opened_after_the_turn_that_was_seen(world, store, clock, sweep):
    await world.traffic(1, conversation="seen")
    [listed] = await store.read(calls.page, None, 0, 1)
    await store.commit(
        Lane.CURATION, seal.mark_opened, [(listed.filed.call, listed.filed.case)], clock()
    )
    await world.start(curation=SHORT)
    assert await sweep(2 * DAY) == {"age": 1}
    await world.traffic(1, conversation="seen")
    fresh = await world.traffic(1, conversation="unseen")
    await world.next_run()
    assert set(world.asked()) == fresh


async def test_a_case_is_drawn_once_though_its_conversation_changes(world, store, clock, sweep):
    async def ask(conversation):
        attributes = chat("again", "yes", expected="yes") | {"session.id": conversation}
        await acknowledge(store, traces(span(attributes, at=clock())), clock())
        await Pipeline(world.config, store, clock).catch_up(force=True)

    await world.start(curation=SHORT)
    await ask("first")
    assert (await world.tick()).pairs == 1
    assert await sweep(2 * DAY) == {"age": 1}
    await ask("second")
    assert (await world.next_run()).pairs == 1
