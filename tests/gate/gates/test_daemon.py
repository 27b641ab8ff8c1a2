import asyncio
import logging
import threading

import pytest
from sqlalchemy import select

from spangate_core.clock import DAY, HOUR
from spangate_core.records.verdicts import Cause
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases
from spangate_core.store.engine import audit
from spangate_core.store.gates import epochs
from spangate_gate.gates import daemon
from tests.support.provider import Raw, completion, error, question

BY_ASSERTIONS = {"decided_by": "assertions"}
PROSE = "I am sorry to hear that, and I will look into it right away."
#: At this margin a few dozen pairs decide nothing.
NARROW = {"margin": 0.01}
#: A pass takes 15 pairs, and a wrong candidate raises the alarm in about two dozen.
WATCHED = {"margin": 0.3, "watch_pairs_per_run": 50, "pairs_per_run": 16}


def rows(store, query):
    return store.read(lambda connection: connection.execute(query).all())


# Verdicts


@pytest.mark.parametrize(
    ("wrong", "verdict", "pairs", "mean"),
    [
        (set(), "meets_gate", 8, 0),
        ({"small-1"}, "fails", 19, -1),
        ({"small-1", "big-1"}, "insufficient_data", 8, 0),
    ],
)
async def test_paying_stops_at_the_verdict(world, wrong, verdict, pairs, mean):
    world.wrong = wrong
    await world.traffic(25)
    await world.start(gate={"watch_pairs_per_run": 0})
    status = await world.tick()
    assert (status.verdict, status.final, status.pairs) == (verdict, True, pairs)
    assert (status.difference.mean, status.quality_metric, status.hold) == (mean, "value", None)

    await world.traffic(5)
    await world.next_run()
    assert world.asked("small-1") == world.asked("big-1")
    assert len(set(world.asked())) == len(world.asked()) == pairs


async def test_a_slow_failure_is_not_overtaken_by_later_successes(world, provider):
    await world.traffic(12)
    await world.start()
    replies = iter([error(500)])
    provider.answer = lambda body: next(replies, "yes") if body["model"] == "small-1" else "yes"
    status = await world.tick()
    assert (len(world.asked()), status.pairs, status.final) == (12, 0, False)

    provider.answer = world.answer
    status = await world.next_run()
    assert (len(world.asked()), status.pairs, status.verdict) == (13, 8, "meets_gate")


async def test_a_judged_task_abstains_and_pays_nothing(world, provider):
    await world.traffic(3)
    judged = {"support": {"judge": {"model": "big", "rubric": "Is it right?"}}}
    await world.start(gate={"decided_by": "judge"}, tasks=judged)
    assert ((await world.tick()).verdict, provider.requests) == ("judge_abstained", [])


# What is drawn


async def test_one_case_of_each_idle_sealed_conversation_is_drawn(world):
    await world.start(curation={"partitions": {"decision": 0, "train": 100}})
    await world.traffic(5)
    await world.start()
    turns = await world.traffic(3, conversation="long")
    active = await world.traffic(4, conversation="active", idle=False)
    await world.tick()
    assert len(world.asked()) == 1
    assert set(world.asked()) < turns

    await world.traffic(1, conversation="long", idle=False)
    await world.next_run()
    [second] = world.asked()[1:]
    assert second in active
    assert "More traffic is needed" in (await world.next_run()).hold


async def test_cases_older_than_the_window_are_not_drawn(world, clock):
    await world.traffic(3)
    clock.advance(30 * DAY + 1)
    recent = await world.traffic(2)
    await world.start()
    await world.tick()
    assert set(world.asked()) == recent


async def test_the_declaration_is_stored_before_a_case_is_read(world, store):
    await world.traffic(2)
    await world.start(gate={"reason": "cost review"})
    [(digest, terms)] = await rows(store, select(schema.declarations.c["digest", "terms"]))
    assert (digest, terms["rule"]["margin"]) == ((await world.status()).declaration, 0.5)
    assert not await store.read(audit.latest, 9)

    await world.tick()
    await world.traffic(1)
    await world.next_run()
    [opening] = await store.read(audit.latest, 9)
    assert (opening.actor, opening.subject, opening.reason) == ("gate g", "support", "cost review")


async def test_a_conversation_opened_before_the_declaration_is_not_drawn(world, store, clock):
    async def open_one_case(conversation):
        query = select(schema.cases.c.id).where(schema.cases.c.conversation == conversation)
        case = (await rows(store, query))[0].id
        await store.commit(Lane.CURATION, cases.mark_opened, [case], clock())

    await world.traffic(3, conversation="before")
    later = await world.traffic(3, conversation="after")
    await open_one_case("before")
    await world.start()
    clock.advance(1)
    await open_one_case("after")
    await world.tick()
    [asked] = world.asked()
    assert asked in later


@pytest.mark.parametrize(
    ("traffic", "changes", "hold"),
    [
        (
            {"answer": PROSE, "expected": None},
            {"gate": BY_ASSERTIONS},
            "the recorded answers are prose",
        ),
        (
            {"expected": None},
            {"gate": {"reference": "recorded"} | BY_ASSERTIONS},
            "against its own answers",
        ),
        ({"model": "small-1"}, {"gate": {"reference": "recorded"}}, "the candidate itself served"),
        ({}, {"gate": {"task": "suport"}}, 'task "suport" has no cases'),
        ({}, {"budget": None}, "no budget is set"),
        ({}, {"providers": {"fake": {"api_key_env": "KEY"}}}, "needs KEY"),
    ],
)
async def test_refusals_come_before_anything_is_opened_or_paid(
    world, store, provider, traffic, changes, hold
):
    await world.traffic(3, **traffic)
    await world.start(**changes)
    status = await world.tick()
    assert hold in status.hold
    assert status.reason.endswith(status.hold)
    assert (provider.requests, await store.read(audit.latest, 9), status.attempt) == ([], [], None)


async def test_prose_can_be_checked_for_shape(world, provider):
    provider.answer = lambda _: "{}"
    await world.traffic(8, PROSE, expected=None)
    await world.start(
        gate=BY_ASSERTIONS, tasks={"support": {"assertions": [{"type": "valid_json"}]}}
    )
    status = await world.tick()
    assert (status.verdict, status.quality_metric) == ("meets_gate", "conformance")


async def test_a_recorded_reference_is_graded_and_costs_nothing(world):
    await world.traffic(3)
    await world.traffic(1, "no")
    await world.start(gate={"reference": "recorded"})
    status = await world.tick()
    assert (status.candidate_score, status.reference_score, world.asked("big-1")) == (1, 0.75, [])


async def test_agreement_grades_both_models_against_the_recorded_answer(world):
    await world.traffic(3, expected=None)
    await world.traffic(1, "no", expected=None)
    await world.start(gate=BY_ASSERTIONS)
    status = await world.tick()
    assert (status.candidate_score, status.reference_score) == (0.75, 0.75)
    assert (status.quality_metric, len(world.asked("big-1"))) == ("agreement", 4)


@pytest.mark.parametrize(
    ("candidate", "served"), [("small-1", "vendor/Small-1"), ("big-1-2025-01-01",) * 2]
)
async def test_the_candidate_is_not_graded_against_its_own_answers(world, candidate, served):
    world.wrong = {candidate}
    await world.traffic(3, "no", model=served, expected=None)
    await world.start(gate=BY_ASSERTIONS, models={"small": {"model": candidate}})
    status = await world.tick()
    assert (status.candidate_score, status.reference_score) == (0, 1)
    assert len(world.asked("big-1")) == 6


# Whose failure


@pytest.mark.parametrize(
    ("reply", "runs"),
    [
        (error(400, "context_length_exceeded"), 1),
        (completion("yes", finish_reason="length"), 1),
        (completion("yes", refusal="No."), 1),
        (error(500), 2),
    ],
)
@pytest.mark.parametrize(("model", "counts"), [("small-1", (1, 0)), ("big-1", (0, 1))])
async def test_the_cases_failure_counts_against_the_candidate(
    world, provider, reply, runs, model, counts
):
    [hard] = await world.traffic(1)
    world.wrong = {"small-1"} - {model}
    provider.answer = lambda body: (
        reply if (body["model"], question(body)) == (model, hard) else world.answer(body)
    )
    await world.start()
    seen = [await world.next_run() for _ in range(runs)]
    assert [status.pairs for status in seen] == [0, 1][-runs:]
    assert (seen[-1].candidate_failures, seen[-1].unknown_ratio) == counts
    assert seen[-1].difference.mean == -1


@pytest.mark.parametrize("reply", [error(401), error(503)])
async def test_an_outage_scores_nothing_and_drops_nothing(world, provider, reply):
    asked = await world.traffic(3)
    provider.answer = lambda body: reply if body["model"] == "small-1" else "yes"
    await world.start()
    for _ in range(3):
        status = await world.next_run()
        assert status.pairs == 0
        assert status.hold

    provider.answer = world.answer
    status = await world.next_run()
    assert (status.pairs, status.candidate_score, status.hold) == (3, 1, None)
    assert sorted(world.asked("big-1")) == sorted(asked)


@pytest.mark.parametrize("status", [200, 400, 401, 429, 500])
async def test_a_providers_error_text_goes_nowhere(world, provider, stored_text, caplog, status):
    caplog.set_level(logging.DEBUG, "spangate_gate")
    quoted = dict.fromkeys(["message", "type", "param"], "leaked") | {"code": "unsupported_leaked"}
    provider.answer = lambda body: (
        Raw(status, {"error": quoted}, {"Retry-After": 0}) if "question" in question(body) else "OK"
    )
    await world.traffic(1)
    await world.start({"KEY": "leaked-key"}, providers={"fake": {"api_key_env": "KEY"}})
    for _ in range(2):
        shown = await world.next_run()
        logged = [vars(record) for record in caplog.records]
        assert logged
        assert "leaked" not in f"{shown} {logged} {await stored_text()}"
        assert "question" not in f"{shown} {logged}"


# Pacing and restarts


async def test_an_interval_counts_from_the_last_run_and_makes_up_one_missed_run(world):
    await world.traffic(9)
    await world.start(gate=NARROW | {"pairs_per_run": 2})
    assert (await world.tick()).pairs == 2
    assert (await world.tick(after=HOUR - 2)).pairs == 2
    await world.start(gate=NARROW | {"pairs_per_run": 3})
    assert (await world.tick(after=1)).pairs == 2
    assert (await world.tick(after=1)).pairs == 5
    assert [(await world.tick(after=gap)).pairs for gap in (9 * HOUR, 0, HOUR - 1)] == [8, 8, 8]


async def test_cron_waits_for_its_time_and_makes_up_one_missed_run(world, clock):
    gate = {"schedule": "30 10 * * *", "pairs_per_run": 2}
    await world.traffic(9)
    await world.start(gate=gate)
    assert (await world.tick(after=29 * 60)).pairs == 0
    assert (await world.tick(after=60)).pairs == 2
    assert (await world.tick(after=DAY - 1)).pairs == 2
    clock.advance(3 * DAY)
    await world.start(gate=gate)
    assert [(await world.tick()).pairs for _ in range(2)] == [4, 4]


async def test_max_pairs_bounds_what_is_paid_for(world):
    await world.traffic(9)
    await world.start(gate={"max_pairs": 3}, providers={"fake": {"concurrency": 8}})
    status = await world.tick()
    assert (status.verdict, status.final, len(world.asked())) == ("insufficient_data", True, 3)


async def test_a_restart_with_more_budget_resumes_at_once_and_repeats_nothing(world, clock):
    asked = await world.traffic(12)
    short = {name: {"params": {"max_tokens": 10}} for name in ("small", "big")}
    await world.start(gate=NARROW, models=short, budget={"daily_usd": 0.02})
    held = await world.tick()
    assert 0 < held.pairs < 12
    assert "Work resumes at midnight UTC" in held.hold

    clock.advance(1)
    await world.start(gate=NARROW, models=short, providers={"fake": {"concurrency": 4}})
    status = await world.tick()
    assert (status.pairs, status.attempt, status.hold) == (12, 1, None)
    assert sorted(world.asked("small-1")) == sorted(world.asked("big-1")) == sorted(asked)
    assert status.spend_usd == pytest.approx((12 + 1) * 0.00154)  # With the checks of the limit.


@pytest.mark.parametrize("answered", [True, False])
async def test_stopping_settles_the_calls_in_flight(world, provider, monkeypatch, answered):
    arrived, release = threading.Barrier(5), threading.Event()

    def slow(_body):
        arrived.wait(30)
        release.wait(30)
        return "yes"

    provider.answer = slow
    monkeypatch.setattr(daemon, "GRACE_SECONDS", 30 if answered else 0)
    await world.traffic(6)
    await world.start(providers={"fake": {"concurrency": 4}})
    running = asyncio.create_task(world.daemon.run())
    await asyncio.to_thread(arrived.wait, 30)
    world.stop.set()
    if answered:
        release.set()
    await running
    release.set()
    spent = await world.spending()
    assert (len(provider.requests), len(provider.limit_checks)) == (4, 2)
    assert (spent.reserved_usd, sum(item.calls for item in spent.items)) == (0, 4 + 2)
    assert spent.assumed_usd == pytest.approx(0 if answered else spent.total_usd - 0.00154)

    provider.answer = world.answer
    await world.start()
    status = await world.tick()
    assert (status.pairs, status.candidate_failures) == (6, 0)
    assert len(provider.requests) == (12 if answered else 16)


# Attempts, expiry and the watch


async def test_each_attempt_has_less_alpha_and_reuses_what_was_paid_for(world):
    await world.traffic(4)
    for attempt, margin in enumerate([0.1, 0.2, 0.3], start=1):
        await world.start(gate={"margin": margin})
        status = await world.tick()
        assert (status.attempt, status.alpha, status.pairs) == (attempt, 0.025 / attempt**2, 4)
    assert len(world.asked()) == 4

    await world.start(gate={"margin": 0.1})
    assert (await world.tick()).attempt == 1
    await world.start(models={"small": {"model": "small-2"}})
    assert (await world.tick()).attempt == 1


async def test_a_later_attempt_needs_more_pairs(world):
    await world.traffic(15)
    await world.start(gate={"max_pairs": 1})
    await world.tick()
    await world.start()
    status = await world.tick()
    assert (status.verdict, status.attempt, status.pairs) == ("meets_gate", 2, 10)


async def test_a_mistyped_address_costs_no_attempt(world, provider):
    await world.traffic(2)
    await world.start(providers={"fake": {"base_url": f"{provider.url}/v1"}})
    assert "check model and base_url" in (await world.tick()).hold
    await world.start()
    assert (await world.tick()).attempt == 1


async def test_an_expired_verdict_shows_until_fresh_cases_replace_it(world, clock):
    world.wrong = {"small-1"}
    await world.start()
    clock.advance(1)
    await world.traffic(19)
    assert (await world.tick()).verdict == "fails"

    world.wrong = set()
    assert "expired" not in (await world.tick(after=30 * DAY - HOUR)).reason
    status = await world.next_run()  # The old cases are still just inside the window.
    assert (status.verdict, status.pairs, status.verdict_changes) == ("fails", 19, 1)
    assert "This has expired" in status.reason

    fresh = await world.traffic(10)
    status = await world.next_run()
    assert (status.verdict, status.attempt, status.verdict_changes) == ("meets_gate", 2, 2)
    assert sorted(world.asked()[19:]) == sorted(fresh)


async def test_a_pass_is_watched_on_new_traffic_and_does_not_expire(world, clock):
    await world.traffic(12)
    await world.start(gate={"pairs_per_run": 8})
    clock.advance(1)
    passed = await world.tick()
    assert "blind" in (await world.next_run()).hold

    clock.advance(29 * DAY)
    fresh = await world.traffic(7)
    assert [(await world.next_run()).watch_pairs for _ in range(2)] == [5, 7]
    assert set(world.asked()[8:]) == fresh
    status = await world.status()
    assert (status.verdict, status.pairs, status.last_pair_at) == ("meets_gate", 8, clock())
    assert (status.difference, status.verdict_changes) == (passed.difference, 1)
    status = await world.tick(after=29 * DAY)
    assert (status.verdict, status.holds) == ("meets_gate", True)


async def test_a_pass_lapses_when_its_watch_has_seen_nothing_for_a_window(world, clock):
    await world.traffic(12)
    await world.start()
    assert (await world.tick(after=1)).verdict == "meets_gate"
    clock.advance(30 * DAY)
    assert not (await world.status()).holds
    status = await world.tick()
    assert status.verdict == "insufficient_data"
    assert status.reason.startswith("The pass has lapsed")
    await world.traffic(12, ago=-1)
    status = await world.next_run()
    assert (status.verdict, status.attempt, status.holds) == ("meets_gate", 2, True)


async def test_a_request_that_always_gets_a_403_is_that_cases_failure(world, provider):
    blocked = min(await world.traffic(6))
    provider.answer = lambda body: (
        error(403) if (body["model"], question(body)) == ("small-1", blocked) else "yes"
    )
    await world.start()
    await world.tick(after=1)
    status = await world.next_run()
    assert (status.pairs, status.candidate_failures) == (6, 1)


async def test_an_alarm_withdraws_the_pass_and_no_older_answer_restores_it(world, clock):
    # Another gate has cached the candidate's good answers to every case.
    await world.traffic(36)
    await world.start(gate=NARROW | {"reference": "recorded"})
    await world.tick()
    await world.start(gate=WATCHED)
    assert (await world.tick(after=1)).verdict == "meets_gate"

    world.wrong = {"small-1"}
    clock.advance(1)
    await world.traffic(25)
    before = len(world.asked())
    status = await world.next_run()
    assert (status.verdict, status.pairs, status.verdict_changes) == ("insufficient_data", 0, 2)
    assert (status.regression_alarm, status.verdict_changed_at) == (True, clock())
    assert status.reason.startswith("A regression alarm withdrew the pass.")
    watched = set(world.asked()[before:])
    assert len(watched) == 24

    await world.next_run()
    status = await world.next_run()
    assert (status.verdict, status.candidate_score, status.attempt) == ("fails", 0, 2)
    assert not watched & set(world.asked()[before + len(watched) :])

    # The alarm stands through an expiry and another verdict that is no pass.
    world.wrong = {"small-1", "big-1"}
    clock.advance(31 * DAY)
    await world.traffic(16)
    status = await world.tick()
    assert (status.verdict, status.attempt, status.final) == ("insufficient_data", 3, True)
    assert (status.regression_alarm, status.verdict_changes) == (True, 4)


async def test_a_new_pass_clears_the_alarm(world, store, clock):
    await world.start()
    [first] = await store.read(epochs.latest, (await world.status()).declaration)
    await store.commit(Lane.GATES, epochs.open_next, first, Cause.ALARM, None, clock())
    assert (await world.status()).regression_alarm
    await world.traffic(8)
    assert not (await world.tick()).regression_alarm


async def test_a_server_that_answers_both_ids_with_one_model_gives_no_pass(world, provider):
    provider.answer = lambda _body: Raw(200, completion("yes").body | {"model": "only.gguf"})
    await world.start()
    await world.traffic(20)
    status = await world.tick()
    assert (status.pairs, status.hold_cause, len(provider.requests)) == (0, "provider", 2)
    assert "one and the same model" in status.reason

    # What it answered under the wrong id is not used once it is mended.
    provider.answer, world.wrong = world.answer, {"small-1"}
    status = await world.next_run()
    assert (status.verdict, status.candidate_score) == ("fails", 0)
