"""The overview's figures and words, as gates are decided and traffic moves."""

import itertools
from dataclasses import replace

import pytest

from spangate_collector.pipeline import Pipeline
from spangate_core.clock import HOUR
from spangate_gate.explore.bill.statement import statement_of
from spangate_gate.explore.plan.planning import latest_plan, remember
from spangate_gate.explore.plan.rows import Advice
from spangate_gate.present.overview.figures import overview_of
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.mixes import asking
from tests.support.reviewing import owe_reviews
from tests.support.telemetry import acknowledge, traces

PROMPTS = {
    "route-ticket": "Route the ticket to a queue.",
    "summarize-thread": "Summarize the thread.",
}
ROUTE, SUMMARY = (f"support/{use}" for use in PROMPTS)
#: What a call saves on small, and on tiny.
SMALL, TINY = 0.0014 - 0.00014, 0.0014 - 0.000014
MODELS = {"tiny": {"provider": "fake", "model": "tiny-1", "price": {"input": 0.1, "output": 0.4}}}


def gate(task, candidate="small", **terms):
    return {"task": task, "candidate": candidate, "reference": "big", "margin": 0.5} | terms


@pytest.fixture
def overview(world, store, clock):
    return lambda: store.read(overview_of, world.config, clock())


@pytest.fixture
def send(world, store, clock):
    numbers = itertools.count()

    async def calls(route=0, summary=0, model="big-1", **tags):
        tags |= {"gen_ai.request.model": model, "spangate.expected": "yes"}
        spans = [
            asking(prompt, f"Item {next(numbers)}", "yes", **tags)
            for prompt, count in zip(PROMPTS.values(), (route, summary), strict=True)
            for _ in range(count)
        ]
        for each in spans:
            each.start_time_unix_nano = each.end_time_unix_nano = int(clock() * 1e9)
        await acknowledge(store, traces(*spans), clock())
        await Pipeline(world.config, store, clock).catch_up(force=True)

    return calls


def words(found):
    return {use.name: use.words for use in found.uses}


async def test_from_nothing_to_a_plan_to_a_test(world, overview, send, store, clock):
    await world.restart(world.config.model_copy(update={"gates": {}}))
    assert (await overview()).next_step.title == "Connect your application"
    await send(30, 10)
    found = await overview()
    assert found.spend_usd == pytest.approx(40 * 30 * 0.0014)
    bill = await store.read(statement_of, world.config, clock())
    assert found.spend_usd == pytest.approx(bill.monthly_usd)
    assert words(found) == {ROUTE: "Not tested yet", SUMMARY: "Not tested yet"}
    assert found.next_step.command == "spangate plan"

    await world.start(gate={"task": ROUTE, "margin": 0.05})
    assert (await overview()).next_step.command == "spangate serve"
    await world.tick()
    found = await overview()
    assert words(found)[ROUTE].startswith("Being tested: small needs about ")
    assert (found.safe_usd, found.testing_usd) == (0, pytest.approx(30 * 30 * SMALL))


@ON_BOTH
async def test_gates_on_the_same_calls_count_once(world, overview, send, clock):
    gates = {
        "route": gate(ROUTE),
        "route-tiny": gate(ROUTE, "tiny"),
        "slice": gate(ROUTE, where={"turns": 1}),
        "slow": gate("support", "tiny", margin=0.01),
    }
    await world.start(models=MODELS, gates=gates)
    await send(60, 40)
    await world.tick()
    await world.look(task=ROUTE)
    found = await overview()
    assert (await world.status()).verdict == "meets_gate"
    assert found.safe_usd == pytest.approx(30 * (60 * TINY + 40 * SMALL))
    assert found.testing_usd == pytest.approx(30 * 40 * (TINY - SMALL))
    assert words(found) == {
        ROUTE: "Safe to switch: saves about $2.49 a month",
        SUMMARY: "Safe to switch: saves about $1.51 a month",
    }
    assert found.next_step.command == "spangate rollout route-tiny"

    # Routing moves to small, which four of the gates have passed.
    clock.advance(2 * HOUR)
    await send(60, 0, model="small-1")
    await send(0, 40)
    found, calls = await overview(), (await world.status("route")).saving_basis.calls_a_month
    assert found.cut_usd == pytest.approx(calls * SMALL)
    assert found.saved_usd == pytest.approx(60 * SMALL)
    [route] = (use for use in found.uses if use.name == ROUTE)
    assert route.safe_usd == pytest.approx(calls * (TINY - SMALL))


async def test_a_canary_a_switch_and_a_rollback(world, overview, send, clock):
    await world.start(gate={"task": ROUTE})
    await send(20)
    await world.tick()
    clock.advance(2 * HOUR)
    await send(15)
    await send(5, model="small-1")
    found = await overview()
    assert found.safe_usd == pytest.approx(3 * found.cut_usd)
    assert words(found)["support"].endswith("a month, and 25% has moved")

    clock.advance(2 * HOUR)
    await send(20, model="small-1")
    found = await overview()
    assert (found.safe_usd, found.next_step.title) == (0, "Nothing to do")
    assert words(found)["support"].startswith("Switched: saves about $")
    assert found.saved_usd == pytest.approx(25 * SMALL)

    world.wrong.add("small-1")
    while not (await world.next_run()).regression_alarm:
        await send(5, model="small-1")
    found = await overview()
    assert (found.cut_usd, found.next_step.title) == (0, "Roll back g")
    assert words(found)["support"] == "Roll back: small is in use, and gives worse answers"


async def test_a_failure_names_the_use_that_is_worse(world, overview, send, provider):
    await world.start()
    await send(90, 30)
    bad = "small-1", PROMPTS["summarize-thread"]
    provider.answer = lambda b: "no" if (b["model"], b["messages"][0]["content"]) == bad else "yes"
    while not (await world.next_run()).final:
        await send(0, 30)
    found = await overview()
    assert words(found)[SUMMARY] == "Keep the current model: worse on summarize-thread"
    assert (found.safe_usd, found.testing_usd) == (0, 0)


async def test_what_a_gate_waits_for_is_the_next_step(world, overview, provider):
    owed = (await owe_reviews(world, provider)).reviews_owed
    found = await overview()
    assert words(found) == {"support": f"Needs {owed} reviews"}
    assert found.next_step.page == "/review?task=support"

    await world.start(gate={"candidate": "tiny"}, models=MODELS, budget={"daily_usd": 0.000001})
    await world.tick()
    found = await overview()
    assert words(found) == {"support": "The test is stuck: it needs more budget"}
    assert "budget" in found.next_step.why


async def test_a_use_that_a_plan_has_tried_is_not_sent_to_the_plan_again(
    world, overview, send, store, clock
):
    await world.restart(world.config.model_copy(update={"gates": {}}))
    await send(30, 10)
    plan = await store.read(latest_plan, world.config, clock())
    tried = [replace(plan.rows[0].candidates[0], cases=20)]

    async def after(*advice):
        rows = [
            replace(row, advice=each, candidates=tried, subject="small-1", monthly_saving_usd=1200)
            for row, each in zip(plan.rows, advice, strict=True)
        ]
        await remember(store, replace(plan, rows=rows), clock())
        return await overview()

    found = await after(Advice.TEST, Advice.KEEP)
    assert words(found) == {
        ROUTE: "Worth testing: if it passes, small-1 saves about $1,200 a month",
        SUMMARY: "Keep the current model: no cheaper model did well in trials",
    }
    assert (found.next_step.command, found.testing_usd) == ("spangate plan --write", 0)
    assert (await after(Advice.KEEP, Advice.KEEP)).next_step.title == "Nothing to do"


@pytest.mark.parametrize(("proposal", "usd"), [("small-1", 1200), ("tiny-1", 0)])
async def test_a_new_gate_has_the_plans_saving_at_stake(
    world, overview, send, store, clock, proposal, usd
):
    await world.start(gate={"task": ROUTE})
    await send(30, 10)
    plan = await store.read(latest_plan, world.config, clock())
    row = replace(plan.rows[0], advice=Advice.TEST, proposal=proposal, monthly_saving_usd=1200)
    row = replace(row, candidates=[replace(row.candidates[0], cases=20)])
    await remember(store, replace(plan, rows=[row]), clock())
    assert (await overview()).testing_usd == usd


async def test_a_wait_for_conversations_to_end_asks_for_no_more_calls(
    world, overview, store, clock
):
    await world.start()
    calls = [asking(PROMPTS["route-ticket"], f"Item {n}", "yes") for n in range(20)]
    await acknowledge(store, traces(*calls), clock())
    for _ in range(2):
        await Pipeline(world.config, store, clock).catch_up()
        clock.advance(60)
    await world.tick()
    said = words(await overview())["support"]
    assert said.startswith("Being tested: the test of small waits for recent conversations to end")


async def test_the_series_are_the_same_figures(world, overview, send, scrape):
    await world.start(gate={"task": ROUTE})
    await send(20, 10)
    await send(1, model="priceless")
    await world.tick()
    found, series = await overview(), await scrape()
    assert found.partly_unpriced
    for key, usd in found.figures.items():
        assert series[f"overview_monthly_usd {key}"] == usd
    assert series["overview_state_monthly_usd support Not tested yet"] == found.uses[1].spend_usd
    assert series[f"overview_next_step {found.next_step.title}"] == 1
    assert series["overview_net_savings_usd"] == -found.spent_usd < 0


@pytest.mark.parametrize(
    ("model", "said", "step"),
    [
        ("big-1", "Keep the current model: no cheaper model fits it", "Nothing to do"),
        ("gpt-4.1", "Needs a successor: gpt-4.1 retires on 2027-01-14", "Find a successor"),
    ],
)
async def test_a_plan_that_found_nothing_to_try_is_an_answer(
    world, overview, send, store, clock, model, said, step
):
    await world.restart(world.config.model_copy(update={"gates": {}}))
    await send(10, model=model)
    assert ("retires on" in (await overview()).uses[0].words) == (model == "gpt-4.1")
    plan = await store.read(latest_plan, world.config, clock())
    rows = [replace(plan.rows[0], advice=Advice.KEEP, candidates=[])]
    await remember(store, replace(plan, rows=rows), clock())
    found = await overview()
    assert found.uses[0].words.startswith(said)
    assert found.next_step.title == step
