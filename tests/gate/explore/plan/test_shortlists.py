"""Nothing here opens a connection."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from spangate_core.config import Config
from spangate_core.records.calls import Call, Request, Usage
from spangate_core.store.cases.billing import CallKind, Pricing, Sums, Volume
from spangate_gate.explore.plan.demand import Demand
from spangate_gate.explore.plan.gate_terms import _pairs
from spangate_gate.explore.plan.planning import Planning
from spangate_gate.explore.plan.rows import Advice
from spangate_gate.explore.plan.screening import Screened
from spangate_gate.explore.plan.tally import ScreenedCase, ScreenTally
from spangate_gate.gates.traffic_costs import retiring_model
from spangate_gate.present import plan_words
from spangate_gate.providers.model_list import ListedModel

NOW = datetime(2026, 12, 1, tzinfo=UTC).timestamp()


def demand(model, provider="openai", **fields):
    kind = CallKind("t", "u", provider, model, pricing=Pricing.PRICED)
    return Demand(
        task="t",
        use="u",
        volume=Volume({kind: Sums(1000, 10**6, output=10**5)}),
        served=kind,
        monthly_usd=100,
        ending=None,
        obstacle=None,
        sample=[Call(trace_id="", span_id="", started_at=NOW, **fields)],
        prose=False,
        needs_reviews=True,
        sealed=300,
        sealed_a_day=300,
        gates=[],
        failed=[],
    )


def planned(wanted, environment=None, listed=None):
    planning = Planning(Config(), [wanted], environment or {}, NOW)
    planning._lists = {"openai": listed} if listed else {}
    planning.shortlist()
    return planning


@pytest.mark.parametrize(
    ("wanted", "proposed"),
    [
        (demand("gpt-5.5"), ["openai"]),
        (demand("claude-opus-5-5", "anthropic"), ["anthropic"]),
        (demand("gpt-5.5", attributes={"server.address": "openrouter.ai"}), ["openrouter"]),
        # Through OpenAI's client, but not at OpenAI.
        (demand("gpt-5.5", attributes={"server.address": "gateway.internal"}), []),
        (demand("claude-opus-5-5"), []),
    ],
)
def test_a_key_sends_no_text_where_it_did_not_go_before(wanted, proposed):
    planning = planned(wanted, {"OPENAI_API_KEY": "a", "MISTRAL_API_KEY": "b"})
    assert list(planning.draft.config.providers) == proposed
    assert {each.provider for each in planning.plan().rows[0].candidates} <= set(proposed)


def test_the_price_list_alone_gives_a_few_models_that_stay():
    [row] = planned(demand("gpt-5.5")).plan().rows
    assert row.subject == "gpt-6-luna (reasoning: none)"
    assert 3 <= len(row.shortlist) <= 6
    assert not {"gpt-4o-mini", "gpt-5.4-nano", "gpt-audio-1.5", "gpt-5.5"} & set(row.shortlist)


def needing_tools_and_context(*more):
    tools = [{"type": "function", "function": {"name": "find"}}]
    wanted = demand("gpt-5.5", request=Request(tools=tools), usage=Usage(50_000))
    listed = [
        ListedModel("gpt-6-luna", retiring=True),
        ListedModel("gpt-5.6-luna", context=32_000),
        ListedModel("gpt-5.4-mini", tools=False),
        *map(ListedModel, more),
    ]
    return planned(wanted, listed=listed).plan().rows


def test_what_the_use_needs_and_the_list_says():
    [row] = needing_tools_and_context("gpt-6.1-terra", "gpt-6-astra")
    assert row.shortlist == ["gpt-6.1-terra"]


@pytest.mark.parametrize(
    ("decisive", "margin", "median"), [(0, 0.05, 105), (0.064, 0.05, 226), (0.25, 0.1, 205)]
)
def test_the_pairs_are_those_of_simulated_tests(decisive, margin, median):
    assert _pairs(decisive, margin) == pytest.approx(median, rel=0.05)


def test_with_no_proposal_it_says_why_each_model_was_left_out():
    [row] = needing_tools_and_context("home-made")
    assert row.advice == "keep"
    assert "(retiring): gpt-6-luna." in row.note
    assert "(too short a context): gpt-5.6-luna." in row.note
    assert "(no support for tools): gpt-5.4-mini." in row.note
    assert "(no known price): home-made." in row.note


def test_what_was_not_screened_is_not_said_to_save_nothing():
    plan = retiring("gpt-4.1-mini").plan()
    assert plan_words.total(plan).startswith("Total: no saving was found")
    halted = replace(plan, rows=[replace(plan.rows[0], advice=Advice.NOT_SCREENED)])
    assert plan_words.total(halted).startswith("Total: not known yet")


def retiring(*offered):
    wanted = demand("gpt-4.1")
    wanted = replace(wanted, ending=retiring_model(wanted.served))
    return planned(wanted, listed=[ListedModel(each) for each in ("gpt-4.1", *offered)])


def test_a_retiring_model_is_never_advised_to_be_kept():
    [row] = retiring("gpt-4.1-mini").plan().rows
    assert plan_words.cells(row)[3] == "no successor found"
    assert "Left out (retiring): gpt-4.1-mini. Add another provider" in row.note


@pytest.mark.parametrize(
    ("difference", "proposal", "words"),
    [
        (-1, None, ["was dropped: 40 points worse"]),
        (None, "gpt-6-luna", ["could not be judged", "Until you switch", "not in the total"]),
    ],
)
def test_a_successor_that_did_not_do_well_promises_no_saving(difference, proposal, words):
    planning = retiring("gpt-6-luna")
    [prospect] = planning.prospects
    same = ScreenedCase(
        difference=0, differs=False, judged=False, failure=None, usage=None, recorded=Usage()
    )
    cases = [same] * 18 + [replace(same, difference=difference, differs=True)] * 12
    tally = ScreenTally.of(cases, [1] * 30)
    prospect.screened = dict.fromkeys(prospect.candidates, Screened(tally.final(0.05), tally, None))
    plan = planning.plan()
    assert (plan.rows[0].proposal, plan.monthly_saving_usd) == (proposal, 0)
    assert bool(prospect.gate_to_add()) == bool(proposal)
    said = " ".join(plan_words.details(plan.rows[0]))
    assert [each for each in words if each not in said] == []
    assert "level with" not in said
