import pytest

from spangate_core.config import Gate, Schedule
from spangate_core.store.spend.ledger import Window
from spangate_gate.gates.schedule import runs_a_day
from spangate_gate.present.doctor.forecast import BudgetRoom, Pace, forecast
from tests.support.clock import START


@pytest.mark.parametrize(
    ("schedule", "runs"),
    [("1h", 24), ("0 3 * * *", 1), ("0 9 * * 1-5", 5 / 7), ("* * * * *", 1440)],
)
def test_runs_a_day(schedule, runs):
    assert runs_a_day(Schedule.parse(schedule), START) == pytest.approx(runs)


@pytest.mark.parametrize(
    ("window", "room", "days"),
    [
        (Window.DAILY, BudgetRoom(10, 10), 0),
        (Window.DAILY, BudgetRoom(4, 1), 2 + 14 / 24),
        (Window.MONTHLY, BudgetRoom(10, 1), 26 + 14 / 24),  # From 5 January, 10:00.
        (Window.TOTAL, BudgetRoom(20, 9), None),
    ],
)
def test_a_budget_renews_with_its_window(window, room, days):
    pace = Pace(
        ready=100,
        new_a_day=0,
        first_run_in_days=0,
        runs_a_day=1,
        usd_a_pair=0.1,
        budget={window: room},
    )
    gate = Gate(task="t", candidate="a", reference="b")
    assert forecast(100, gate, pace, START).days == pytest.approx(days)
