import pytest

from tests.gate.explore.compare.conftest import RIGHT
from tests.support.telemetry import acknowledge, chat, span, traces


async def test_replays_are_priced_with_productions_cached_share(field, store, clock):
    big, small = ({"input": n, "cached_input": n / 10, "output": 4 * n} for n in (10, 5))
    field.configure(models={"big": {"price": big}, "small": {"price": small}})
    cached = {"gen_ai.usage.cache_read.input_tokens": 90}
    calls = (span(chat(f"q {n}", RIGHT, model="big-1", expected=RIGHT) | cached) for n in range(8))
    await acknowledge(store, traces(*calls), clock())
    await field.traffic([])
    await field.replay("big", "small", "recorded")
    costs = {name: each.monthly_usd for name, each in (await field.compare()).models.items()}
    paid = 8 * 30 * (10 * 10 + 90 * 1 + 10 * 40) / 1e6
    assert costs == pytest.approx({"recorded": paid, "big": paid, "small": paid / 2})
