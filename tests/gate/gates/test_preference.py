"""Gates that people decide, with a scripted reviewer who prefers the answer that says "right"."""

import json
import re

import pytest

from spangate_core.records.calls import text_of
from spangate_core.store import Lane
from spangate_core.store.gates import reviews
from spangate_core.store.gates.reviews import Review
from spangate_gate.gates import reviewing
from spangate_gate.gates.verify import verify
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import question

PROSE = "Here is what I can tell you about that, at some length"
JUDGE = {"support": {"judge": {"model": "big"}}}


def better(a, b):
    return {1: "a", 0: "tie", -1: "b"}[("right" in a) - ("right" in b)]


def is_judging(body):
    return "answer_a" in question(body)


def judged(body, choose=better):
    text = question(body)
    shown, code = json.JSONDecoder().raw_decode(text)[0], re.search(r"TIE-(\w+)", text)[1]
    return f"{choose(shown['answer_a']['text'], shown['answer_b']['text']).upper()}-{code}"


@pytest.fixture
def writes(world, provider):
    """Each model words its answers in its own way, and those in `world.wrong` are wrong."""

    def start(choose=better):
        def answer(body):
            quality = "wrong" if body["model"] in world.wrong else "right"
            own = f"{PROSE}: {quality}, on {question(body)}, by {body['model']}"
            return judged(body, choose) if is_judging(body) else own

        provider.answer = answer

    start()
    return start


@pytest.fixture
def review(world, store, clock):
    def next_review(connection):
        for owed in reviewing.owed(connection, world.config, clock(), "support"):
            blind = reviewing.to_show(connection, world.config, owed.item)
            choice = better(text_of(blind.a.message), text_of(blind.b.message))
            reviewing.give(connection, world.config, Review(owed.item, choice, "script", clock()))
            return blind
        return None

    async def give(most=1000):
        given = []
        while len(given) < most and (blind := await store.commit(Lane.GATES, next_review)):
            given.append(blind)
        return given

    return give


async def test_a_candidate_that_agrees_passes_with_no_review(world):
    await world.traffic(10, "no", expected=None)
    await world.start()
    status = await world.tick()
    assert (status.verdict, status.quality_metric, status.reviews) == (
        "meets_gate",
        "preference",
        0,
    )


async def test_a_port_left_to_chance_is_not_in_the_link(world, writes):
    await world.traffic(30, PROSE, expected=None)
    await world.start(listen={"web": "127.0.0.1:0"})
    assert "or open /review?task=support" in (await world.tick()).reason


@pytest.mark.parametrize(
    ("wrong", "verdict"), [("big-1", "meets_gate"), ("none", "meets_gate"), ("small-1", "fails")]
)
async def test_the_verdict_comes_with_the_review_that_settles_it(
    world, store, writes, review, scrape, wrong, verdict
):
    world.wrong = {wrong}
    await world.traffic(30, PROSE, expected=None)
    await world.start()
    status = await world.tick()
    assert (status.verdict, (await scrape())["gate_reviews_owed g"]) == ("insufficient_data", 30)
    assert "review 30 answers, about 20 minutes: run `spangate review support`" in status.reason
    assert "http://127.0.0.1:4320/review?task=support" in status.reason

    given = await review()
    status = await world.status()
    assert (status.verdict, status.reviews, status.reviews_owed) == (verdict, len(given), 0)
    assert len(given) < 30
    assert (await store.read(verify, "g")).verified
    [last] = (await store.read(reviews.find, [given[-1].item])).values()
    assert await store.read(reviewing.has_decided, last)


async def test_each_model_is_shown_first_about_as_often(world, writes, review):
    await world.traffic(40, PROSE, expected=None)
    await world.start(gate={"margin": 0.01})
    await world.tick()
    assert 5 < sum("small-1" in text_of(each.a.message) for each in await review()) < 35


async def test_a_single_look_waits_and_then_finishes_at_no_cost(world, provider, writes, review):
    await world.traffic(12, PROSE, expected=None)
    waiting = (await world.look()).status
    assert (waiting.verdict, waiting.final, waiting.reviews_owed) == (
        "insufficient_data",
        False,
        12,
    )
    paid = len(provider.requests)
    await review()
    status = (await world.look()).status
    assert (status.verdict, status.watched, len(provider.requests)) == ("meets_gate", False, paid)
    assert "This pass is not watched" in status.reason


async def test_replays_pause_ahead_of_the_reviews_and_go_on_without_the_schedule(
    world, writes, review, monkeypatch
):
    monkeypatch.setattr("spangate_gate.gates.run.MOST_OWED", 10)
    monkeypatch.setattr("spangate_gate.gates.reviewing.MOST_OWED", 10)
    await world.traffic(30, PROSE, expected=None)
    await world.start(gate={"margin": 0.05})
    assert ((await world.tick()).hold_cause, len(world.asked())) == ("reviews", 10)
    await world.next_run()
    await review(4)
    assert ((await world.tick()).hold_cause, len(world.asked())) == ("reviews", 10)
    await review(1)
    assert ((await world.tick()).reviews_owed, len(world.asked())) == (10, 15)


@ON_BOTH
async def test_one_review_serves_wherever_its_pair_comes_up_again(world, writes, review):
    await world.traffic(12, PROSE, expected=None)
    await world.start(gate={"margin": 0.01})
    await world.tick()
    assert len(await review()) == 12
    await world.start(gate={"margin": 0.6})
    status = await world.tick()
    assert (status.verdict, status.attempt, await review()) == ("meets_gate", 2, [])


@ON_BOTH
async def test_a_prompt_written_after_reviews_is_not_tested_on_their_cases(world, writes, review):
    await world.traffic(5, PROSE, expected=None)
    await world.start()
    await world.tick()
    await review(1)
    fresh = await world.traffic(2, PROSE, expected=None)
    await world.start(models={"small": {"system_prompt": "Be brief."}})
    await world.tick()
    assert set(world.asked()[5:]) == fresh


async def test_trusted_answers_and_required_assertions_settle_pairs_for_free(world, provider):
    provider.answer = lambda body: "yes" if body["model"] == "big-1" else answers[question(body)]
    answers = dict.fromkeys(await world.traffic(2), "no")
    answers |= dict.fromkeys(await world.traffic(3, expected=None), "far too long")
    answers |= dict.fromkeys(await world.traffic(4, expected=None), "Yes.")
    answers |= dict.fromkeys(await world.traffic(1, expected=None), "no")
    await world.start(
        tasks={"support": {"assertions": [{"type": "max_length", "max": 5}]}},
        gate={"min_pairs": 11},
    )
    status = await world.tick()
    assert (status.pairs, status.reviews_owed, status.difference.mean) == (10, 1, -0.5)


@pytest.mark.parametrize(
    ("answer", "margin"), [("billing", 0.05), (PROSE, 0.1), (json.dumps({"summary": PROSE}), 0.1)]
)
async def test_the_default_margin_is_wider_on_prose(world, answer, margin):
    await world.traffic(3, answer, expected=None)
    await world.start(gate={"margin": None})
    assert (await world.tick()).margin == margin


async def test_a_judge_thins_out_the_reviews_and_its_taste_passes_no_worse_model(
    world, provider, writes, review
):
    world.wrong = {"small-1"}
    writes(lambda a, b: "a" if "small-1" in a else "b")
    await world.traffic(60, PROSE, expected=None)
    await world.start(tasks=JUDGE)
    status = await world.tick()
    assert (status.verdict, status.judge_forecast) == ("insufficient_data", 1)
    assert "forecast, which is no verdict" in status.reason
    assert 3 < status.reviews_owed < 42
    assert sum(map(is_judging, provider.requests)) == 2 * status.pairs
    await review()
    assert (await world.status()).verdict != "meets_gate"


async def test_a_judge_is_not_asked_about_short_answers(world, provider):
    world.wrong = {"small-1"}
    await world.traffic(4, expected=None)
    await world.start(tasks=JUDGE)
    assert (await world.tick()).reviews_owed == 4
    assert not any(map(is_judging, provider.requests))


async def test_the_watch_of_prose_uses_the_reference_as_judge_and_asks_only_after_a_change(
    world, store, provider, writes, review
):
    await world.traffic(16, PROSE, expected=None)
    await world.start(gate={"margin": 0.3, "watch_pairs_per_run": 50})
    await world.tick()
    await review()
    await world.traffic(10, PROSE, expected=None)
    status = await world.next_run()
    assert (status.verdict, status.watched, status.watch_pairs) == ("meets_gate", True, 10)
    assert {body["model"] for body in provider.requests if is_judging(body)} == {"big-1"}
    assert (status.reviews_owed, (await store.read(verify, "g")).verified) == (0, True)

    world.wrong = {"small-1"}
    await world.traffic(40, PROSE, expected=None)
    assert (await world.next_run()).regression_alarm
    await world.traffic(2, PROSE, expected=None)  # The watch may have drawn all the others.
    assert (await world.next_run()).reviews_owed > 0


async def test_a_pass_on_prose_with_no_judge_to_be_had_says_that_it_is_not_watched(
    world, provider, writes, review
):
    await world.traffic(10, f"{PROSE}: right", expected=None)
    await world.start(gate={"reference": "recorded"})
    await world.tick()
    await review()
    await world.traffic(3, PROSE, expected=None)
    status = await world.next_run()
    assert (status.verdict, status.watched, len(world.asked())) == ("meets_gate", False, 10)
    assert "not watched: on prose that takes a judge" in status.reason
