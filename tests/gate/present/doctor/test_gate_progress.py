"""The doctor's view of a gate, held against what the daemon then does."""

import random
import re

import numpy as np
import pytest

from spangate_collector.curate.retention import Retention
from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY, HOUR
from spangate_core.config.settings import Settings
from spangate_core.store import Lane
from spangate_core.store.reports.survey import survey
from spangate_core.store.spend import halts
from spangate_gate.decide.stats.sequential import first_above
from spangate_gate.gates.declaration import Declaration
from spangate_gate.present.doctor import forecast
from spangate_gate.present.doctor.gate_progress import GateProgress
from spangate_gate.present.doctor.gate_state import state_of
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import completion, error
from tests.support.telemetry import acknowledge, chat, span, traces

PAIR = 0.00014 + 0.0014
PROSE = "Thank you for writing to us about the crossing, which we will look into."


@pytest.fixture
def look(world, store, clock):
    def read(connection, environment):
        declaration = Declaration.of(world.config, "g")
        standing = state_of(connection, declaration, clock())
        settings = Settings(world.config, environment)
        found = GateProgress(
            settings, declaration, survey(connection), standing, clock()
        ).findings()
        return {finding.code: finding for finding in found}

    return lambda **environment: store.read(read, environment)


async def run_to_a_verdict(world, clock):
    """Return the status, and the days that it took."""
    start, status = clock(), await world.tick()
    while not status.final:
        status = await world.next_run()
    return status, (clock() - start) / DAY


async def test_the_schedule_binds_and_the_run_costs_what_was_said(world, look, clock):
    await world.start(gate={"pairs_per_run": 3})
    await world.traffic(10)
    found = await look()
    assert set(found) == {"estimate", "watch_cost"}
    said = found["estimate"].facts["if_tied"]

    status, days = await run_to_a_verdict(world, clock)

    assert said["bound_by"] == "schedule"
    assert (said["pairs"], said["days"]) == (status.pairs, pytest.approx(days))
    assert said["usd"] == pytest.approx(status.spend_usd) == pytest.approx(status.pairs * PAIR)
    assert (await look())["decided"].facts == {"verdict": "meets_gate"}


async def test_the_budget_binds(world, look, clock):
    limited = {"params": {"max_tokens": 10}}
    models = {"small": limited, "big": limited}
    await world.start(budget={"daily_usd": 0.016}, models=models)
    await world.traffic(10)
    said = (await look())["estimate"].facts["if_tied"]

    _, days = await run_to_a_verdict(world, clock)

    assert said["bound_by"] == "budget"
    assert said["days"] == pytest.approx(days) == pytest.approx(2 - 10 / 24)


async def test_a_gates_own_budget_binds_by_what_that_gate_has_spent(world, look, settings):
    limited = {"params": {"max_tokens": 10}}
    models = {"small": limited, "big": limited}
    await world.traffic(10)
    world.config = settings(models=models)
    assert (await world.look(cap=20_000_000)).status.spend_usd > 3 * PAIR

    await world.start(gate={"budget": {"daily_usd": 0.016}, "margin": 0.6}, models=models)
    said = (await look())["estimate"].facts["if_tied"]
    assert (said["bound_by"], said["pairs"]) == ("budget", 8)
    assert said["days"] == pytest.approx(2 - 10 / 24)  # Three pairs a day, today's included.


async def test_traffic_binds(world, look, clock):
    await world.start(gate={"margin": 0.4, "schedule": "1d"})
    await world.traffic(4)
    said, days = (await look())["estimate"].facts, 0
    while not (await world.tick()).final:
        clock.advance(DAY)
        await world.traffic(4)
        days += 1

    assert (said["bound_by"], said["ready"], said["new_a_day"]) == ("traffic", 4, 4)
    assert days - 1 < said["if_tied"]["days"] <= days


async def test_a_limit_on_cases_that_cannot_hold_a_test_is_named(world, look, store, clock):
    curation = {"max_cases_per_task": 4, "retention": "8d"}
    await world.start(gate={"margin": 0.4, "schedule": "1d"}, curation=curation)

    async def a_day():
        await world.traffic(20)
        await Retention(world.config, store, clock).catch_up(trust_clock=True)

    await a_day()
    found = (await look())["estimate"]
    assert found.severity == "warning"
    assert "holds only about 4 sealed conversations" in found.seen
    assert "max_cases_per_task sets the pace" in found.seen
    assert "Traffic sets" not in found.seen

    # A day's traffic would do. But only 4 are kept, and the other 7 come at 4 in 8 days.
    assert (found.facts["if_tied"]["pairs"], found.facts["if_tied"]["days"]) == (11, 14)
    await world.tick()
    clock.advance(DAY)
    await a_day()
    assert not (await world.tick()).final

    await world.start(gate={"margin": 0.3}, curation={"max_cases_per_task": 100})
    assert "max_cases_per_task" not in (await look())["estimate"].seen


@pytest.mark.parametrize(("pairs", "share"), [(40, 0.3), (105, 0.1), (435, 0.3)])
async def test_the_limit_that_is_suggested_nearly_always_holds_a_test(settings, pairs, share):
    capacity = forecast.Capacity(limit=100, cases=100, sealed_a_case=share, retention_days=30)
    ready, gate = round(100 * share), settings().gates["g"]
    pace = forecast.Pace(
        ready=ready,
        new_a_day=50,
        first_run_in_days=0,
        runs_a_day=24,
        usd_a_pair=0,
        budget={},
        capacity=capacity,
    )
    fix = forecast.describe(gate, pace, forecast.forecast(pairs, gate, pace, 0), "", None).fix
    limit = int(re.search(r"to about ([\d,]+)", fix)[1].replace(",", ""))

    sealed = ready + np.random.default_rng(0).binomial(limit - 100, share, 2000)
    assert np.mean(sealed >= pairs) > 0.99
    assert limit < 2 * pairs / share


async def test_only_new_sealed_conversations_count_as_traffic(world, look):
    await world.start(
        gate={"min_coverage": 0.8}, curation={"partitions": {"train": 75, "decision": 25}}
    )
    for number in range(8):
        await world.traffic(3, conversation=f"c{number}")
    await world.traffic(6, answer=None, expected=None)
    assert (await look())["estimate"].facts["new_a_day"] == pytest.approx(8 * 0.25)


async def test_imported_calls_are_no_rate_of_arrival(world, look, store, clock):
    await world.start(gate={"margin": 0.05})
    calls = (chat(f"old {n}", "yes", model="big-1", expected="yes") for n in range(6))
    request = traces(*(span(each, at=clock()) for each in calls))
    request.resource_spans[0].scope_spans[0].scope.name = "import:plain"
    await acknowledge(store, request, clock())
    await Pipeline(world.config, store, clock).catch_up(force=True)

    said = (await look())["estimate"]
    assert [said.facts[key] for key in ("ready", "new_a_day", "days")] == [6, 0, None]
    assert "gains" not in said.seen

    await world.traffic(2)
    assert (await look())["estimate"].facts["new_a_day"] == pytest.approx(2)


async def test_the_assumed_candidate_needs_what_a_simulated_one_does(world, look):
    await world.start(gate={"margin": 0.05})
    await world.traffic(1)
    said = (await look())["estimate"].facts
    rng = random.Random(1)
    runs = (rng.choices([-1, 0, 1], [1, 18, 1], k=1000) for _ in range(201))
    needed = sorted(first_above(run, -0.05, 0.025) or 1000 for run in runs)
    assert needed[100] <= said["pairs"] <= needed[150]
    assert said["if_tied"]["pairs"] == 105


@ON_BOTH
async def test_a_second_attempt_needs_more_pairs(world, look):
    await world.start()
    await world.traffic(10)
    await world.tick()
    await world.start(gate={"margin": 0.05})
    assert (await look())["estimate"].facts["if_tied"]["pairs"] == 137


@pytest.mark.parametrize(("one_in", "verdict"), [(10, "meets_gate"), (2, "fails")])
async def test_a_test_under_way_goes_by_its_trend(world, look, provider, clock, one_in, verdict):
    def answer(body):
        wrong = body["model"] == "small-1" and len(provider.asked("small-1")) % one_in == 0
        return "no" if wrong else "yes"

    provider.answer = answer
    await world.start(gate={"margin": 0.25, "pairs_per_run": 30})
    await world.traffic(90)
    await world.tick()
    said = (await look())["estimate"].facts

    status, _ = await run_to_a_verdict(world, clock)

    assert status.verdict == verdict
    assert 0.5 <= said["pairs"] / (status.pairs - 30) <= 2.5


async def test_the_watch_costs_what_was_said(world, look):
    await world.start(gate={"schedule": "1d", "watch_pairs_per_run": 2})
    await world.traffic(10)
    said = (await look())["watch_cost"].facts
    passed = await world.tick()
    await world.traffic(10)
    a_day = (await world.tick(after=DAY)).spend_usd - passed.spend_usd
    assert said == {"pairs": 60, "usd": pytest.approx(30 * a_day)}
    assert passed.watch_monthly_usd == pytest.approx(30 * a_day)


async def test_the_saving_before_any_pair_allows_for_the_prompt_cache(world, look):
    big, small = ({"input": n, "cached_input": n / 10, "output": 0} for n in (1000, 500))
    await world.start(models={"big": {"price": big}, "small": {"price": small}})
    await world.traffic(10, tags={"gen_ai.usage.cache_read.input_tokens": 90})
    assert "the switch would save ($2.85 a month)" in (await look())["watch_cost"].seen


async def test_a_watch_of_all_traffic_costs_more_than_the_switch_saves(world, look):
    await world.start()
    await world.traffic(10)
    watch = (await look())["watch_cost"]
    assert (watch.severity, watch.facts["pairs"]) == ("warning", 300)
    assert "more than the switch would save" in watch.seen


@pytest.mark.parametrize(
    ("gate", "traffic"),
    [({}, {"model": "small-1", "expected": None}), ({"reference": "recorded"}, {})],
)
async def test_a_pair_is_priced_by_the_calls_that_it_takes(world, look, gate, traffic):
    await world.start(gate=gate)
    await world.traffic(10, **traffic)
    said = (await look())["estimate"].facts["if_tied"]
    assert said["usd"] == pytest.approx((await world.tick()).spend_usd)


@pytest.mark.parametrize(
    ("changes", "traffic", "code", "words"),
    [
        ({"providers": {"fake": {"api_key_env": "FAKE_KEY"}}}, {}, "provider_key", "FAKE_KEY"),
        ({"budget": None}, {}, "no_budget", "No budget"),
        ({"budget": {"daily_usd": 0.05}}, {}, "budget_too_small", "budget.daily_usd"),
        ({"gate": {"budget": {"total_usd": 0.05}}}, {}, "budget_too_small", "gates.g.budget.total"),
        ({"budget": None, "gate": {"budget": {"daily_usd": 9}}}, {}, "no_budget", "No budget"),
        ({"gate": {"task": "suport"}}, {}, "task_without_traffic", 'mean "support"'),
        (
            {"gate": {"decided_by": "assertions"}},
            {"answer": PROSE, "expected": None},
            "grading_refused",
            "prose",
        ),
        (
            {"gate": {"reference": "recorded", "decided_by": "assertions"}},
            {"expected": None},
            "grading_refused",
            "own answers",
        ),
        ({}, {"answer": None, "expected": None}, "low_coverage", "no_answer"),
        ({"tasks": {"support": {"partitions": {"train": 100}}}}, {}, "sealed_cases", "share is 0"),
        (
            {"tasks": {"support": {"judge": {"model": "big"}}}, "gate": {"decided_by": "judge"}},
            {},
            "grading_refused",
            "judge",
        ),
    ],
)
async def test_a_blocker_is_one_that_stops_the_daemon(world, look, changes, traffic, code, words):
    await world.start(**changes)
    await world.traffic(10, **traffic)
    before = await look()

    assert (await world.tick()).pairs == 0

    for found in before, await look():
        assert [name for name, each in found.items() if each.severity == "blocker"] == [code]
        assert words in f"{found[code].seen} {found[code].fix}"
        assert "gate_held" not in found


async def test_a_task_that_retention_has_emptied_is_not_taken_for_a_mistyped_one(
    world, look, store, clock
):
    await world.start(curation={"retention": "1d"})
    await world.traffic(10)
    clock.advance(3 * DAY)
    assert await Retention(world.config, store, clock).catch_up(trust_clock=True) == {"age": 10}

    found = (await look())["task_without_traffic"]
    assert "retention has removed 10 calls" in found.seen
    assert "curation.retention" in found.fix
    assert "has no cases left" in (await world.tick()).hold


async def test_an_unknown_price_gives_no_cost(world, look):
    await world.start(models={"small": {"price": None}})
    await world.traffic(3)
    found = await look()
    assert found["model_price"].facts == {"model": "small"}
    assert found["estimate"].facts["usd"] is None


async def test_free_models_need_no_budget(world, look):
    free = {"price": {"input": 0, "output": 0}}
    await world.start(budget=None, models={"small": free, "big": free})
    await world.traffic(10)
    found = await look()
    assert ("no_budget" in found, found["estimate"].facts["usd"]) == (False, 0)


async def test_too_few_pairs_allowed(world, look):
    await world.start(gate={"margin": 0.05, "max_pairs": 100})
    await world.traffic(3)
    found = await look()
    assert found["max_pairs"].facts == {"pairs": 105}
    assert found["estimate"].facts["pairs"] == 100


async def test_a_total_budget_or_dead_traffic_puts_the_verdict_out_of_reach(world, look, clock):
    await world.start(gate={"margin": 0.05}, budget={"total_usd": 0.3})
    await world.traffic(3)
    assert (await look())["estimate"].facts["days_by_bound"]["budget"] is None
    clock.advance(8 * DAY)
    assert (await look())["estimate"].facts["days_by_bound"]["traffic"] is None


@ON_BOTH
async def test_a_hold_and_a_daemon_that_has_gone(world, look, provider, clock):
    provider.answer = lambda body: error(401)
    await world.start()
    await world.traffic(10)
    await world.tick()
    found = await look()
    assert "no key was sent" in found["gate_held"].fix
    assert "gate_not_running" not in found
    clock.advance(HOUR)
    assert "reloads the config on save" in (await look())["gate_not_running"].fix


async def test_a_halt_is_a_blocker_for_as_long_as_it_stops_calls(world, look, provider, store):
    async def blockers():
        found = await look()
        assert ("estimate" in found) != ("gate_held" in found)
        return [each.facts for each in found.values() if each.severity == "blocker"]

    # It also empties the budget, which the call to the other model then meets.
    provider.answer = lambda body: completion("yes", usage=(9, 10**6 * ("big" in body["model"])))
    await world.start(budget={"daily_usd": 1})
    await world.traffic(10)
    await world.tick()
    assert (await world.next_run()).hold_cause == "halt"
    halted, usual = [{"cause": "halt", "model": "big"}], world.config
    assert await blockers() == halted
    assert "`spangate resume big`" in (await look())["gate_held"].fix

    world.config = usual.model_copy(deep=True)
    other = {"max_tokens_field": "max_completion_tokens"}
    world.config.providers["fake"] = usual.providers["fake"].model_copy(update=other)
    assert await blockers() == []

    world.config = usual
    assert await blockers() == halted
    await store.commit(Lane.GATES, halts.lift, "big")
    assert await blockers() == []
