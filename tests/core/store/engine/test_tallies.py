import pytest

from spangate_core.clock import DAY, HOUR
from spangate_core.store import Lane
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally
from tests.support.clock import START


async def test_amounts_add_up_exactly_under_their_labels(store):
    cost = Tally.TRAFFIC_COST
    for amounts in (
        {(cost, "a", "m"): 2**60, (cost, "b", "m"): 5, (Tally.CALLS, "a", ""): 1},
        {},
        {(cost, "a", "m"): 1, (cost, "b", "m"): -2},
    ):
        await store.commit(Lane.CURATION, tallies.add, amounts)
    found = await store.read(tallies.read_all)
    assert (found[cost], found[Tally.CASES]) == ({("a", "m"): 2**60 + 1, ("b", "m"): 3}, {})
    totals = [await store.read(tallies.total, name) for name in (cost, Tally.CASES)]
    assert totals == [2**60 + 4, 0]


@pytest.mark.parametrize(
    ("calls_by_age", "want"),
    [
        pytest.param({}, {}, id="no traffic"),
        pytest.param({HOUR: 70}, {"m": 70}, id="a first burst is not scaled up"),
        pytest.param({2 * DAY: 30, 0: 40}, {"m": 35}, id="since the traffic began"),
        pytest.param({30 * DAY: 999, DAY: 70}, {"m": 10}, id="over the window"),
    ],
)
async def test_daily_traffic(store, calls_by_age, want):
    calls = {("task", int((START - age) // HOUR), "m"): n for age, n in calls_by_age.items()}
    await store.commit(Lane.CURATION, tallies.add_traffic, calls | {("other", 0, "m"): 5})
    assert await store.read(tallies.daily_traffic, "task", START, 7) == want
