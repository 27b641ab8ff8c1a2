import pytest

from spangate_core.clock import DAY, HOUR
from tests.support.clock import START
from tests.support.provider import completion

SPEND = (15 * 0.0014 + 5 * 0.00014) * 30


async def test_every_series_after_a_pass(world, scrape):
    await world.traffic(15)
    await world.traffic(5, model="small-1")
    await world.start(budget={"daily_usd": 1, "total_usd": 2})
    status = await world.tick(after=HOUR)
    verdict = "gate_verdict g support small big"
    assert -0.5 < status.difference.lower < -0.4
    assert await scrape() == pytest.approx(
        {
            f"{verdict} meets_gate": 1,
            f"{verdict} fails": 0,
            f"{verdict} no_reliable_improvement": 0,
            f"{verdict} insufficient_data": 0,
            f"{verdict} judge_abstained": 0,
            "gate_difference g lower": status.difference.lower,
            "gate_difference g mean": 0,
            "gate_difference g upper": -status.difference.lower,
            "gate_verdict_changes_total g": 1,
            "gate_verdict_changed_timestamp_seconds g": START + HOUR,
            "gate_last_run_timestamp_seconds g": START + HOUR,
            "gate_last_pair_timestamp_seconds g": START + HOUR,
            "gate_pairs g": 8,
            "gate_pairs_needed g": 0,
            "gate_margin g": 0.5,
            "gate_threshold g": -0.5,
            "gate_both_failed_ratio g": 0,
            "gate_model_version_changes g": 0,
            "gate_realised_savings_usd g": 0,
            "gate_watch_monthly_usd g": 20 * 30 * 0.00154,
            "gate_coverage_ratio g": 1,
            "gate_reviews_owed g": 0,
            "gate_held g cases": 0,
            "gate_held g coverage": 0,
            "gate_held g reviews": 0,
            "gate_held g grading": 0,
            "gate_held g budget": 0,
            "gate_held g provider": 0,
            "gate_held g halt": 0,
            "gate_held g fault": 0,
            "gate_regression_alarm g": 0,
            "gate_unknown_ratio g": 0,
            "gate_switched_ratio g": 5 / 20,
            "gate_projected_monthly_savings_usd g": (0.0014 - 0.00014) * 20 * 30,
            "spend_usd_total g small replay": 8 * 0.00014,
            "spend_usd_total g big replay": 8 * 0.0014,
            "overview_monthly_usd spend": SPEND,
            "overview_monthly_usd safe": (0.0014 - 0.00014) * 15 * 30,
            "overview_monthly_usd cut": (0.0014 - 0.00014) * 5 * 30,
            "overview_monthly_usd testing": 0,
            "overview_state_monthly_usd support Safe to switch": SPEND,
            "overview_net_savings_usd": -8 * 0.00154,
            "overview_next_step Roll out g": 1,
            "budget_limit_usd daily": 1,
            "budget_limit_usd total": 2,
            "budget_remaining_usd daily": 1 - 8 * 0.00154,
            "budget_remaining_usd total": 2 - 8 * 0.00154,
        },
        rel=1e-12,
    )


async def test_before_any_pair_spend_is_zero_and_unknowns_are_absent(world, scrape):
    await world.start()
    await world.tick()
    series = await scrape()
    assert series["gate_verdict g support small big insufficient_data"] == 1
    assert (series["spend_usd_total g small replay"], series["gate_held g cases"]) == (0, 1)
    absent = "gate_difference g mean", "gate_pairs_needed g", "gate_projected_monthly_savings_usd g"
    assert not series.keys() & {*absent, "gate_realised_savings_usd g"}


async def test_the_saving_follows_a_week_of_traffic_and_the_switch_the_last_hours(world, clock):
    await world.traffic(9)
    await world.start()
    await world.tick()
    clock.advance(8 * DAY)
    await world.traffic(10)
    clock.advance(2 * DAY)
    await world.traffic(1)
    await world.traffic(3, model="small-1")
    status = await world.status()
    assert status.projected_monthly_savings_usd == pytest.approx(0.00126 * 14 / 7 * 30)
    assert status.switched_ratio == 3 / 4
    clock.advance(2 * HOUR)
    assert (await world.status()).switched_ratio == 3 / 4
    await world.traffic(1)
    assert (await world.status()).switched_ratio == 0


@pytest.mark.parametrize(("served", "saving"), [("big-1", 0.00126 * 2 * 30), ("unpriced", None)])
async def test_the_saving_against_recorded_answers_needs_their_price(world, served, saving):
    await world.traffic(2, model=served)
    await world.start(gate={"reference": "recorded"})
    assert (await world.tick()).projected_monthly_savings_usd == pytest.approx(saving)


async def test_an_assumed_cost_is_spend_but_no_basis_for_a_saving(world, provider):
    provider.answer = lambda _: completion("yes", usage=None)
    await world.traffic(1)
    await world.start()
    status, spent = await world.tick(), await world.spending()
    assert status.projected_monthly_savings_usd is None
    assert status.spend_usd == spent.total_usd == spent.assumed_usd > 4096 * 44 / 1e6
