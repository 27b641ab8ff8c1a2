import json

import pytest
import yaml

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.errors import SpangateError
from spangate_gate.decide.stats.proportions import wilson
from spangate_gate.explore.compare.ranking import parse_priority
from tests.support.provider import completion, error

RIGHT, WRONG = json.dumps({"ok": True}), json.dumps({"ok": False})
#: What a replayed call costs, in dollars.
TINY, SMALL, BIG = 0.000014, 0.00014, 0.0014


def sloppy(n):
    """Of every ten: one is not JSON, and one is wrong."""
    return {0: "sorry", 1: WRONG}.get(n % 10, RIGHT)


@pytest.fixture
def database():
    return {}


async def test_every_figure_from_replays_already_paid_for(field, provider):
    await field.traffic(range(40))
    field.answers["tiny-1"] = sloppy
    await field.replay("big", "small", "tiny")
    paid = len(provider.requests)
    found = await field.compare()
    assert len(provider.requests) == paid

    assert (found.cases, found.quality_metric, found.calls_a_month) == (40, "value", 1200)
    tiny = found.models["tiny"]
    assert (tiny.quality.mean, tiny.conformance.mean) == (0.8, 0.9)
    assert (tiny.conformance.lower, tiny.conformance.upper) == wilson(36, 40)
    costs = tiny.cost_per_call_usd, tiny.monthly_usd
    costs += tiny.cost_per_1000_conformant_usd, tiny.cost_per_1000_passing_usd
    assert costs == pytest.approx((TINY, 1200 * TINY, 1000 * TINY / 0.9, 1000 * TINY / 0.8))
    assert 0 < tiny.first_token_seconds <= tiny.latency_p50_seconds <= tiny.latency_p95_seconds
    assert {name for name, each in found.models.items() if each.frontier} == {"small", "tiny"}
    assert sum(each.score for each in found.evidence["tiny"].values()) == 32

    proposal = found.proposal
    assert (found.incumbent.model, proposal.model) == ("big", "small")
    assert proposal.monthly_saving_usd == pytest.approx(1200 * (BIG - SMALL))
    assert "lower bound for conformance" in proposal.passed_over["tiny"]
    field.configure(**yaml.safe_load(proposal.gate))
    assert field.config.gates["support-small"].candidate == "small"


async def test_the_cascade_escalates_only_what_an_application_could_catch(field):
    await field.traffic(range(40))
    field.answers["tiny-1"] = sloppy
    await field.replay("big", "tiny")
    [cascade] = (await field.compare()).cascades
    assert (cascade.first, cascade.then) == ("tiny", "big")
    assert (cascade.escalation_rate.mean, cascade.quality.mean) == (0.1, 0.9)
    assert cascade.cost_per_call_usd == pytest.approx(TINY + 0.1 * BIG)
    assert cascade.break_even_rate == pytest.approx(0.99)


async def test_priorities_rank(field):
    await field.traffic(range(20))
    field.answers = {"tiny-1": sloppy, "small-1": lambda n: RIGHT if n else WRONG}
    await field.replay("big", "small", "tiny")
    for weights, order in (
        ("quality=1", ["big", "small", "tiny"]),
        ("cost=2", ["tiny", "small", "big"]),
        ("quality=0.5, cost=0.5", ["small", "big", "tiny"]),
    ):
        found = await field.compare(priority=parse_priority(weights))
        assert list(found.models) == order
    assert found.models["small"].priority_score == pytest.approx(0.5 * 0.75 + 0.5 / 1.1)


@pytest.mark.parametrize(
    "text", ["", "speed=1", "cost", "cost=-1", "cost=nan", "cost=0", "cost=1,cost=2"]
)
def test_a_bad_priority(text):
    with pytest.raises(SpangateError, match="--priority"):
        parse_priority(text)


@pytest.mark.parametrize("why", ["no price", "no usage"])
async def test_a_model_whose_cost_is_unknown_never_looks_cheap(field, why):
    await field.traffic(range(12))
    if why == "no usage":
        field.answers["tiny-1"] = lambda _: completion(RIGHT, usage=None)
    await field.replay("big", "tiny")
    if why == "no price":
        field.configure(models={"tiny": {"provider": "fake", "model": "tiny-1"}})
    found = await field.compare(priority={"cost": 1})
    tiny = found.models["tiny"]
    assert (tiny.cost_per_call_usd, tiny.frontier, tiny.priority_score) == (None, False, 0)
    assert (found.proposal.model, found.cascades) == (None, [])


async def test_a_request_that_is_refused_scores_zero_and_is_not_dropped(field):
    await field.traffic(range(12))
    field.answers["small-1"] = lambda n: RIGHT if n % 4 else error(400, "context_length_exceeded")
    await field.replay("big", "small")
    found = await field.compare()
    assert (found.cases, found.models["small"].quality.mean) == (12, 0.75)
    assert found.models["small"].cost_per_call_usd == pytest.approx(SMALL)


async def test_only_shared_cases_count_and_a_short_try_is_left_out(field):
    await field.traffic(range(30))
    with pytest.raises(SpangateError, match="no graded replay"):
        await field.compare()
    await field.replay("big")
    await field.replay("small", limit=20)
    await field.replay("tiny", limit=3)
    found = await field.compare()
    assert (found.cases, set(found.models)) == (20, {"big", "small"})
    assert "tiny is left out" in found.warnings[0]
    assert "share 20 of up to 30" in found.warnings[1]
    assert "share 3 cases" in (await field.compare(models=["big", "tiny"])).proposal.reason


async def test_answers_are_graded_again_but_not_taken_for_another_models(field, provider):
    await field.traffic(range(20))
    field.answers["tiny-1"] = sloppy
    await field.replay("big", "tiny")
    field.configure(task={"assertions": [{"type": "valid_json"}]})
    found = await field.compare()
    assert (found.quality_metric, found.models["tiny"].quality.mean) == ("conformance", 0.9)
    assert len(provider.requests) == 40

    field.configure(models={"big": {"params": {"temperature": 0}}})
    found = await field.compare()
    assert (list(found.models), found.proposal.model) == (["tiny"], None)
    assert "incumbent is not replayed" in found.proposal.reason


async def test_regret_is_paired_and_a_ceiling_cut_short_is_partial(field):
    await field.traffic(range(40))
    field.configure({"ceiling": "auto"})
    field.answers["tiny-1"] = sloppy
    await field.replay("big", "tiny")
    await field.replay("best", limit=15)
    found = await field.compare()
    ceiling = found.ceiling
    assert (ceiling.model, ceiling.cases, ceiling.partial, found.cases) == ("best", 15, True, 40)
    assert "dearest" in ceiling.rule
    assert (found.models["big"].regret.pairs, found.models["big"].regret.mean) == (15, 0)
    assert found.models["big"].regret.upper > 0.1  # Fifteen ties do not show that there is none.

    await field.replay("best")
    found = await field.compare()
    regret = found.models["tiny"].regret
    assert (found.ceiling.partial, regret.mean, found.models["best"].regret.upper) == (
        False,
        0.2,
        0,
    )
    assert regret.lower < 0.2 < regret.upper


async def test_slices_have_their_share_of_the_bill(field):
    await field.traffic(range(40))
    field.answers["small-1"] = lambda n: RIGHT if n % 4 else WRONG
    await field.replay("big", "small")
    faq, refund = (await field.compare(by="intent")).slices
    assert (faq.name, faq.cases, faq.where) == ("faq", 30, {"intent": {"in": ["faq"]}})
    # A recorded refund costs three times what another call does.
    assert (refund.share_of_calls, refund.share_of_bill) == (0.25, 0.5)
    assert [each.models["small"].difference.mean for each in (faq, refund)] == [0, -1]
    assert faq.models["big"].difference is None

    lengths = (await field.compare(by="prompt_length")).slices
    assert [(each.name, each.cases) for each in lengths] == [
        ("up to 10", 10),
        ("over 10 to 11", 30),
    ]
    assert [each.name for each in (await field.compare(by="turns")).slices] == ["1"]
    with pytest.raises(SpangateError, match='Did you mean "intent"'):
        await field.compare(by="intnet")


async def test_forgetting_reaches_kept_answers(field, store, clock, stored_text):
    await field.traffic(range(12))
    field.answers["small-1"] = lambda n: "ask Zanzibar" if n == 3 else RIGHT
    await field.replay("big", "small")
    assert "Zanzibar" in await stored_text()
    for value in "Zanzibar", "question 7":
        await Erasure(Forgettable([value], is_conversation=False), store, clock).run()
        assert value not in await stored_text()
    assert (await field.compare()).cases == 10


async def test_a_corrected_price_counts_for_answers_already_paid_for(field):
    await field.traffic(range(12))
    await field.replay("big", "tiny")
    dear = {"provider": "fake", "model": "tiny-1", "price": {"input": 100, "output": 400}}
    field.configure(models={"tiny": dear})
    found = await field.compare()
    assert found.models["tiny"].cost_per_call_usd == pytest.approx(1000 * TINY)
    assert found.proposal.model is None
    assert "not among these models" in (await field.compare(models=["tiny"])).proposal.reason


@pytest.mark.parametrize(
    ("by", "wrong", "where"),
    [
        ("intent", range(0, 40, 4), {"in": ["faq"]}),
        ("prompt_length", range(10), {"min": 11, "max": 11}),
    ],
)
async def test_a_model_that_is_safe_for_a_part_gets_a_gate_on_it(field, by, wrong, where):
    await field.traffic(range(40))
    field.answers["small-1"] = lambda n: WRONG if n in wrong else RIGHT
    await field.replay("big", "small")
    found = await field.compare(by=by)
    part = found.slice_proposal
    assert (found.proposal.model, part.model) == (None, "small")
    assert part.monthly_saving_usd == pytest.approx(0.75 * 1200 * (BIG - SMALL))
    gates = yaml.safe_load(part.gate)["gates"]
    assert gates["support-small-slice"]["where"] == {by: where}
    field.configure({"ceiling": "big", "max_regret": 0.01}, gates=gates)
    assert (await field.compare(by=by)).slice_proposal is None


async def test_a_slice_whose_cost_is_unknown_has_no_share_of_the_bill(field):
    await field.traffic(range(0, 16, 4), model="home-made")
    await field.traffic([1, 2, 3, 5, 6])
    await field.replay("big")
    assert [each.share_of_bill for each in (await field.compare(by="intent")).slices] == [None] * 2
