from decimal import Decimal

import pytest

from spangate_core.records.money import cost_in_nanos, format_usd, limit_in_nanos, to_usd


@pytest.mark.parametrize(
    ("usd", "cost", "limit"),
    [("0", 0, 0), ("0.07", 70_000_000, 70_000_000), ("1e-12", 1, 0), ("2.5e-9", 3, 2)],
)
def test_costs_round_up_and_limits_down(usd, cost, limit):
    assert (cost_in_nanos(Decimal(usd)), limit_in_nanos(Decimal(usd))) == (cost, limit)


@pytest.mark.parametrize(
    ("nanos", "text"),
    [
        (0, "$0.00"),
        (1234 * 10**9, "$1,234.00"),
        (-2_500_000_000, "-$2.50"),
        (3_500_000, "$0.0035"),
        (14_000, "$0.000014"),
    ],
)
def test_small_amounts_show_more_digits(nanos, text):
    assert format_usd(to_usd(nanos)) == text
