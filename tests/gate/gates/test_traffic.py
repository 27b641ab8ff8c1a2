"""A verdict is about the task's calls. The candidate is wrong wherever a question says "hard"."""

import itertools
import json
from collections import Counter

import pytest

from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY
from spangate_core.store import Lane
from spangate_core.store.cases import cases
from spangate_core.store.cases.uses import Scope
from spangate_core.store.gates.drawable import recent_calls
from spangate_gate.gates.verify import verify
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import Raw, completion, question
from tests.support.telemetry import acknowledge, chat, said, span, traces

_numbers = itertools.count()


@pytest.fixture
def send(world, store, clock, provider):
    provider.answer = lambda body: (
        "no" if body["model"] == "small-1" and "hard" in question(body) else "yes"
    )

    async def curate(*calls):
        await acknowledge(store, traces(*(span(each, at=clock()) for each in calls)), clock())
        await Pipeline(world.config, store, clock).catch_up(force=True)

    return curate


def calls(count, kind="easy", *, asked=None, answer="yes", expected="yes", model="big-1", **tags):
    return [
        chat(asked or f"{kind} {next(_numbers)}", answer, model=model, expected=expected) | tags
        for _ in range(count)
    ]


def within(name, made):
    return [each | {"gen_ai.conversation.id": name} for each in made]


def long_chat(name, turns, kind):
    history, made = [], []
    for turn in range(turns):
        history.append(said("user", f"{kind} {name} {turn}"))
        made += calls(1, asked=list(history))
        history.append(said("assistant", "yes"))
    return within(name, made)


SKEWED = {
    "one request": lambda: calls(180, asked="hard, and always the same"),
    "three ids": lambda: [c for name in "abc" for c in within(name, calls(60, "hard"))],
    "chats": lambda: [c for name in range(60) for c in long_chat(f"chat-{name}", 3, "hard")],
}


@pytest.mark.parametrize("skew", SKEWED)
@pytest.mark.parametrize("scheduled", [True, False])
async def test_a_candidate_that_is_wrong_on_most_calls_does_not_pass(world, send, skew, scheduled):
    await world.start(gate={"margin": 0.2}, curation={"partitions": {"train": 20, "decision": 80}})
    await send(*calls(240), *SKEWED[skew]())
    status = await world.tick() if scheduled else (await world.look(max_pairs=40)).status
    assert status.verdict != "meets_gate"
    assert (status.coverage, status.difference.mean < -0.1) == (1, True)


async def test_a_request_whose_case_is_open_is_drawn_for_each_sealed_sender(world, send):
    await world.start(curation={"partitions": {"train": 100, "decision": 0}})
    await send(*calls(1, asked="the same"))
    await world.start()
    await send(*calls(5, asked="the same"))
    assert ((await world.tick()).pairs, world.asked()) == (5, ["the same"] * 5)


async def test_reading_every_sealed_case_does_not_leave_the_repeats_to_pass_alone(
    world, send, store, clock
):
    await send(*calls(10, "hard"), *calls(20, asked="easy, and always the same"))
    clock.advance(1)
    read = [each.id for each in await store.read(cases.page, "support", None, "", 99)]
    await store.commit(Lane.CURATION, cases.mark_opened, read, clock())
    clock.advance(1)
    await send(*calls(2))
    await world.start()
    assert (await world.tick()).pairs == 2


@pytest.mark.parametrize(
    ("value", "held"), [("europee", True), ("Europe", True), ("asia", False), ("zone-2", False)]
)
async def test_a_misspelt_value_in_a_where_holds_the_gate(world, send, provider, value, held):
    await world.start(gate={"where": {"region": {"not": value}}})
    await send(*calls(2, region="europe"), *calls(2, region="zone-1"))
    status = await world.tick()
    assert ('Did you mean "europe"?' in status.reason, not provider.requests) == (held, held)


async def test_a_stored_pass_does_not_outlive_a_later_test_that_refutes_it(world, clock):
    await world.traffic(60)
    assert (await world.look(max_pairs=60)).status.verdict == "meets_gate"
    world.wrong = {"small-1"}
    clock.advance(1)
    assert (await world.look(max_pairs=60, margin=0.51)).status.verdict == "fails"
    again = await world.look(max_pairs=60)
    assert (again.stored, again.status.verdict) == (False, "fails")


async def test_a_few_long_conversations_are_not_taken_for_many(world, send):
    await world.start()
    await send(*(c for name in "ab" for c in long_chat(name, 20, "easy")))
    status = await world.tick()
    assert (status.verdict, status.pairs <= 4) == ("insufficient_data", True)


@ON_BOTH
async def test_calls_that_cannot_be_replayed_hold_the_gate_and_the_where_that_it_names_lifts_it(
    world, send, provider, scrape
):
    await world.start()
    await send(*calls(12, route="text"), *[chat(model="big-1") | {"route": "silent"}] * 18)
    status, looked = await world.tick(), (await world.look()).status
    assert (status.verdict, status.hold_cause, provider.requests) == (
        "insufficient_data",
        "coverage",
        [],
    )
    assert (status.coverage, status.uncovered) == (0.4, {"no_content": 18})
    assert (looked.verdict, looked.coverage) == ("insufficient_data", 0.4)
    assert (await scrape())["gate_coverage_ratio g"] == 0.4
    for reason in status.reason, looked.reason:
        assert "only 40% of its 30 recent calls" in reason
        assert "CAPTURE_MESSAGE_CONTENT" in reason

    await world.start(gate={"where": json.loads(status.reason.split("`where: ")[1].split("`")[0])})
    status = await world.tick()
    assert (status.verdict, status.coverage) == ("meets_gate", 1)


async def test_a_pass_holds_only_while_it_covers_the_traffic(world, send, clock):
    await world.start()
    await send(*calls(12))
    assert (await world.tick()).verdict == (await world.look()).status.verdict == "meets_gate"
    clock.advance(1)  # Or these would be taken for a gateway's traces of the replays.
    await send(*[chat(model="big-1")] * 5)
    for status in await world.next_run(), (await world.look()).status:
        assert status.verdict == "insufficient_data"
        assert "no longer holds" in status.reason
    clock.advance(8 * DAY)
    await send(*calls(3))
    status = await world.next_run()
    assert (status.verdict, status.verdict_changes, status.attempt) == ("meets_gate", 3, 1)


@pytest.mark.parametrize(
    "gate", [{"where": {"regoin": {"not": "eu"}}}, {"slices": ["regoin"]}], ids=["where", "slices"]
)
async def test_an_attribute_that_no_call_has_holds_the_gate(world, send, provider, gate):
    await world.start(gate=gate)
    await send(*calls(6, region="eu"), *calls(6, region="us"))
    for status in await world.tick(), (await world.look()).status:
        assert '"regoin", which no call of the task has. Did you mean "region"?' in status.reason
    assert provider.requests == []


@pytest.mark.parametrize("scheduled", [True, False])
@pytest.mark.parametrize(
    ("kind", "count", "verdict", "state"),
    [
        ("hard", 20, "fails", "worse"),
        ("easy", 14, "meets_gate", "cleared"),
        ("easy", 4, "meets_gate", "untested"),
    ],
)
async def test_a_pass_waits_for_each_slice(
    world, send, store, scheduled, kind, count, verdict, state
):
    await world.start(gate={"slices": ["language"], "margin": 0.3, "pairs_per_run": 30})
    await send(*calls(400, language="en"), *calls(count, kind, language="de"))
    status = await world.tick() if scheduled else (await world.look(max_pairs=30)).status
    states = {name: each.state for name, each in status.slices.items()}
    assert (status.verdict, states) == (verdict, {"language=en": "cleared", "language=de": state})
    assert ("language=de" in status.reason) == (state != "cleared")
    assert len(world.asked()) < 60
    assert (await store.read(verify, status.declaration)).verified


async def test_a_slice_that_looks_gross_on_too_few_pairs_is_not_waved_through(world, send):
    await world.start(gate={"slices": ["language"], "margin": 0.3, "pairs_per_run": 30})
    await send(*calls(100, language="en"), *calls(3, "hard", language="de"))
    status = await world.tick()
    assert status.verdict == "insufficient_data"
    assert "Still to check: language=de (-1.00 on 3 pairs)" in status.reason
    await send(*calls(17, "hard", language="de"))
    assert (await world.next_run()).verdict == "fails"


@pytest.mark.parametrize("replied", ["small-1", "vendor-mini-7"])
async def test_the_candidate_is_known_behind_a_deployments_name(world, send, provider, replied):
    def answer(body):
        ours = body["model"] == "small-1"
        text = "no" if ours and "hard" in question(body) else "yes"
        return Raw(200, completion(text).body | {"model": replied if ours else "big-1"})

    provider.answer = answer
    await world.start(gate={"decided_by": "assertions", "margin": 0.3, "watch_pairs_per_run": 50})
    await send(*calls(20, expected=None))
    assert (await world.tick(after=1)).verdict == "meets_gate"
    switched = {"model": "support-small", "gen_ai.response.model": replied}
    await send(*calls(30, "hard", answer="no", expected=None, **switched))
    assert (await world.next_run()).regression_alarm


async def test_shape_alone_passes_only_when_asked_for_by_name(world, send, provider):
    provider.answer = lambda body: "{}" if body["model"] == "small-1" else '{"queue": "billing"}'
    shape = {"support": {"assertions": [{"type": "valid_json"}]}}
    await world.start(tasks=shape)
    await send(*calls(12, answer='{"queue": "billing"}', expected=None))
    for status in await world.tick(), (await world.look()).status:
        assert (status.verdict, status.reviews_owed) == ("insufficient_data", 12)
    await world.start(gate={"decided_by": "assertions", "margin": 0.6}, tasks=shape)
    status = await world.tick()
    assert (status.verdict, status.quality_metric) == ("meets_gate", "conformance")
    assert "any well-formed answer passes" in status.reason


@pytest.mark.parametrize(
    ("gate", "first"), [({}, "preference"), ({"decided_by": "assertions"}, "agreement")]
)
async def test_expected_answers_that_begin_to_arrive_start_a_new_test(
    world, send, clock, gate, first
):
    await world.start(gate=gate)
    await send(*calls(60, expected=None))
    status = await world.tick()
    assert (status.verdict, status.quality_metric) == ("meets_gate", first)
    clock.advance(1)
    await send(*calls(60, "hard"))
    status = await world.next_run()
    assert (status.verdict, status.quality_metric, status.attempt) == ("fails", "value", 2)
    assert (await world.next_run()).attempt == 2


async def test_a_change_of_who_decides_withdraws_the_verdict_at_once(world, send):
    await world.start()
    await send(*calls(20, expected=None))
    assert (await world.tick()).quality_metric == "preference"
    await world.start(gate={"decided_by": "assertions"})
    assert (await world.status()).verdict == "insufficient_data"
    assert (await world.tick()).quality_metric == "agreement"


async def test_two_gates_that_differ_only_in_who_decides_keep_their_own_tests(world, send):
    twin = {"task": "support", "candidate": "small", "reference": "big", "margin": 0.5}
    await world.start(gates={"named": twin | {"decided_by": "assertions"}})
    await send(*calls(20, expected=None))
    await world.tick()
    both = await world.next_run(), await world.status("named")
    assert [(each.verdict, each.quality_metric) for each in both] == [
        ("meets_gate", "preference"),
        ("meets_gate", "agreement"),
    ]
    assert {each.attempt for each in both} == {1, 2}


@ON_BOTH
async def test_a_large_task_is_sampled_by_whole_conversations(world, send, store):
    await send(*(call for name in range(100) for call in within(f"c{name}", calls(2))))
    found = await store.read(recent_calls, Scope("support"), 0, None, 100)
    sizes = Counter(each.conversation for each in found)
    assert (set(sizes.values()), len(sizes)) == ({2}, 51)
