"""What retention leaves of a gate's evidence."""

from dataclasses import replace

import pytest

from spangate_collector.curate.retention import Retention
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY
from spangate_core.records.cases import Provenance
from spangate_core.records.verdicts import Phase
from spangate_core.store import Lane
from spangate_core.store.cases import calls, labels
from spangate_core.store.gates import epochs, seal
from spangate_core.store.spend import completions
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.draw import pool_of
from spangate_gate.gates.traffic import traffic_of
from tests.support.telemetry import acknowledge, chat, span, traces

NO_BUDGET = {"daily_usd": 0.0000001}
SHORT = {"retention": "1d"}


@pytest.fixture
def sweep(world, store, clock):
    def run(after):
        clock.advance(after)
        return Retention(world.config, store, clock).catch_up(trust_clock=True)

    return run


@pytest.fixture
def ask(world, store, clock):
    """Curate the same request again, in this conversation, and return its trace's id."""

    async def run(conversation=None, tags=None, expected="yes"):
        named = {"session.id": conversation} if conversation else {}
        sent = span(chat("again", "yes", expected=expected) | named | (tags or {}), at=clock())
        await acknowledge(store, traces(sent), clock())
        await Pipeline(world.config, store, clock).catch_up(force=True)
        return sent.trace_id.hex()

    return run


@pytest.fixture
def forget(store, clock):
    async def erase(name, whole=True):
        subject = Forgettable([name], is_conversation=whole)
        foreseen = await Erasure(subject, store, clock).count()
        counts = await Erasure(subject, store, clock).run()
        assert foreseen.pop("other_records") >= counts["other_records"]
        assert foreseen.items() <= counts.items()
        return counts

    return erase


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
    subject = Forgettable(
        ["c-secret" if by_conversation else asked], is_conversation=by_conversation
    )
    assert (await Erasure(subject, store, clock).count())["pairs"] == 1
    assert (await Erasure(subject, store, clock).run())["pairs"] == 1
    assert not any((await Erasure(subject, store, clock).count()).values())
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


async def test_a_request_that_comes_again_after_retention_is_replayed_again(world, sweep, ask):
    await world.start(curation=SHORT)
    await ask("first")
    assert (await world.tick()).pairs == 1
    assert await sweep(2 * DAY) == {"age": 1}
    await ask("second")
    assert ((await world.next_run()).pairs, len(world.asked())) == (2, 2)


async def test_forgetting_one_sender_of_a_request_frees_no_call_to_be_drawn_again(
    world, ask, forget
):
    await world.start()
    await ask("first")
    await ask("second")
    assert (await world.tick()).pairs == 2
    assert (await forget("first"))["pairs"] == 2
    assert (await world.next_run()).pairs == 2


async def test_forget_reaches_a_pair_by_the_trace_that_gave_its_answer(world, sweep, ask, forget):
    await world.start(curation=SHORT)
    await ask(expected=None)
    stated = await ask()
    await world.tick()
    await sweep(2 * DAY)
    assert (await forget(stated))["pairs"] == 1


async def test_a_conversation_stays_opened_after_the_seen_turn_is_forgotten(
    world, store, clock, forget
):
    [seen] = await world.traffic(1, conversation="seen")
    [listed] = await store.read(calls.page, None, 0, 1)
    await store.commit(
        Lane.CURATION, seal.mark_opened, [(listed.filed.call, listed.filed.case)], clock()
    )
    await world.traffic(1, conversation="seen")
    await forget(seen, whole=False)
    fresh = await world.traffic(1, conversation="unseen")
    await world.start()
    await world.tick()
    assert set(world.asked()) == fresh


async def test_a_pair_that_is_opened_after_retention_stays_out_of_later_attempts(
    world, store, clock, sweep, ask
):
    await world.start(curation=SHORT)
    await ask("seen")
    await world.tick()
    await sweep(2 * DAY)
    [epoch] = await store.read(epochs.latest, Declaration.of(world.config, "g").digest)
    drawn = await store.read(seal.drawn, epoch.id, Phase.TEST, 0)
    await store.commit(Lane.CURATION, seal.mark_opened, [(drawn.call, *drawn.cases)], clock())
    await ask("another")
    for conversation in "seen", "unseen":
        await world.traffic(1, conversation=conversation)
    later = replace(epoch, id=epoch.id + 1, opened_at=clock() + 1)
    declaration = Declaration.of(world.config, "g")
    covered = (await store.read(traffic_of, declaration, later, clock())).covered
    pool = await store.read(pool_of, declaration, later, covered, clock())
    assert [slot for slot, _ in pool.slots] == ["unseen"]


@pytest.mark.parametrize("removed", [1, 2])
async def test_a_permission_that_was_taken_away_outlasts_the_calls(
    world, clock, sweep, ask, removed
):
    await world.start(curation=SHORT, budget=NO_BUDGET)
    await ask("first")
    await world.tick()
    clock.advance(0.75 * DAY)
    await ask("second", {"spangate.permissions.judging": False})
    assert await sweep(0.75 * DAY * removed) == {"age": removed}
    await world.start(gate={"min_coverage": 0}, curation=SHORT)
    assert (await world.next_run()).pairs == 1
    assert not world.asked()


async def test_a_call_that_is_kept_only_for_its_label_is_not_drawn(world, store, clock, sweep):
    await world.start(curation={"max_cases_per_task": 2})
    await world.traffic(5)
    terms = {"provenance": Provenance.HUMAN_GOLDEN, "author": "ada", "at": clock()}
    for listed in await store.read(calls.page, None, 0, 5):
        label = labels.on(listed.filed.call, correct=True, correction=None, **terms)
        await store.commit(Lane.CURATION, labels.save, label)
    assert await sweep(0) == {}
    assert (await world.tick()).pairs == 2
