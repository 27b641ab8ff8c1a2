"""A request weighs as much as its calls, in `experiment` and in `compare`."""

import pytest

from spangate_collector.pipeline import Pipeline
from spangate_core.config import Task
from spangate_core.store.cases import calls
from spangate_core.store.cases.open_calls import OpenCalls
from spangate_core.store.engine import audit
from spangate_gate.explore.weighing import Weights
from tests.gate.explore.compare.conftest import RIGHT, WRONG
from tests.support.telemetry import acknowledge, chat, span, traces

HEAVY = 1001


async def skewed(field, first_in="train"):
    """One request is 60% of the calls, and `small` gets only that one wrong."""
    field.answers = {"small-1": lambda n: WRONG if n == HEAVY else RIGHT}
    field.answers["tiny-1"] = lambda n: WRONG if n < 10 else RIGHT
    field.configure(task={"partitions": {first_in: 100}})
    await field.traffic([HEAVY])
    field.configure()
    await field.traffic([*range(40), *[HEAVY] * (59 if first_in == "train" else 60)])


@pytest.mark.parametrize("first_in", ["train", "calibration", "decision"])
async def test_a_request_that_is_most_of_the_calls_is_most_of_the_score(field, first_in):
    await skewed(field, first_in)
    results = await field.replay("small", "tiny", "big")
    found = await field.compare()
    for small in results.models["small"].score, found.models["small"].quality:
        assert small.mean == pytest.approx(0.4)
        assert small.lower < 0.15 < 0.75 < small.upper  # One answer decides most of it.
    assert list(found.models) == ["big", "tiny", "small"]
    assert (results.coverage, found.coverage, found.cases) == (1, 1, 41)
    assert any("One request is 60%" in each for each in results.warnings)


async def test_a_sealed_case_is_replayed_from_its_open_calls_and_never_shown(
    field, store, clock, provider
):
    field.configure(task={"partitions": {"decision": 100}})
    sealed = [span(chat(f"question {n}", "secret", expected="secret")) for n in (HEAVY, 7)]
    await acknowledge(store, traces(*sealed), clock())
    await Pipeline(field.config, store, clock).catch_up(force=True)
    field.configure()
    await field.traffic([*range(20), *[HEAVY] * 30])
    results = await field.replay("small")
    # By the sealed call's expected answer it would have lost.
    assert (results.models["small"].score.mean, results.compared) == (1, 20)
    field.answers = {"tiny-1": lambda n: WRONG if n == HEAVY else RIGHT}
    assert (await field.replay("small", "tiny")).differences == []
    assert "question 7" not in {body["messages"][-1]["content"] for body in provider.requests}
    assert await store.read(audit.latest, None) == []


async def test_a_limit_takes_the_common_request_and_lets_the_rest_stand_for_the_others(field):
    await skewed(field)
    results = await field.replay("small", limit=11)
    assert (results.models["small"].score.mean, results.coverage) == (pytest.approx(0.4), 1)


async def test_cost_is_weighed_and_calls_that_cannot_be_replayed_are_not_spoken_for(
    field, store, clock
):
    await field.traffic([1, 2, 3, *[4] * 6, 5])
    await acknowledge(store, traces(*(span(chat(), at=clock()) for _ in range(10))), clock())
    await Pipeline(field.config, store, clock).catch_up(force=True)
    results = await field.replay("recorded")
    costs = [each.filed.cost for each in await store.read(calls.page, None, 0, 10)]
    assert results.models["recorded"].cost_per_case_usd == pytest.approx(sum(costs) / 1e10)
    found = await field.compare()
    assert found.models["recorded"].cost_per_call_usd == pytest.approx(sum(costs) / 1e10)
    assert results.coverage == found.coverage == 0.5


def test_no_case_stands_for_a_common_request_that_was_not_answered():
    counts = {"heavy": 60} | {str(n): 1 for n in range(40)}
    sent = OpenCalls(counts, dict.fromkeys(counts, ""), frozenset(), 100)
    weights = Weights.of(sent, Task(), [str(n) for n in range(20)])
    assert (set(weights.by_case.values()), weights.coverage) == ({2}, 0.4)
