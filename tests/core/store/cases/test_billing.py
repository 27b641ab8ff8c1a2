"""The traffic that a month is projected from."""

import pytest

from spangate_core.clock import DAY, HOUR
from spangate_core.store import Lane
from spangate_core.store.cases import billing
from spangate_core.store.cases.billing import CallKind, Sums
from tests.support.clock import START

FIRST = int(START // HOUR)


async def calls_a_day(store, calls_by_hour, now=START + 400 * DAY):
    postings = [(FIRST + hour, CallKind("task"), Sums(n)) for hour, n in calls_by_hour.items()]
    await store.commit(
        Lane.CURATION, billing.post, [*postings, (FIRST, CallKind("other"), Sums(5))]
    )
    return (await store.read(billing.volume, "task", now)).calls_a_day


@pytest.mark.parametrize(
    ("calls_by_hour", "want"),
    [
        pytest.param({}, 0, id="no traffic"),
        pytest.param({0: 70}, 70, id="a burst is not scaled up"),
        pytest.param({0: 70, 24: 70}, 70, id="a nightly job"),
        pytest.param({0: 70, 24: 70, 48: 3}, 70, id="a nightly job that has just begun"),
        pytest.param({0: 70, 168: 70, 336: 70}, 10, id="a weekly job"),
        pytest.param({-9000: 1, 0: 70}, 70, id="a stray call with a wrong date"),
        pytest.param({0: 70, 99_999: 1}, 70, id="a call dated ahead"),
        pytest.param({0: 999, 240: 35, 250: 35}, 10, id="only the last week counts"),
        pytest.param(
            {24 * day + hour: 10 for day in range(3) for hour in range(8)}, 80, id="office hours"
        ),
    ],
)
async def test_calls_a_day(store, calls_by_hour, want):
    assert await calls_a_day(store, calls_by_hour) == want


async def test_a_steady_rate_does_not_drift_as_hours_and_days_fill(store):
    await calls_a_day(store, dict.fromkeys(range(24), 60))
    for hour in range(24, 175):
        for part in 1, 59:
            assert await calls_a_day(store, {hour: part}, START + hour * HOUR + 60) == 24 * 60
