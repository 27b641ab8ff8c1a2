"""A task that needs a value which redaction took: two models that cannot do it are not equal."""

import pytest

from spangate_collector.pipeline import Pipeline
from tests.support.telemetry import acknowledge, chat, span, traces


@pytest.mark.parametrize(
    ("value", "replayed", "verdict"),
    [
        ("<BIRTH_DATE_0123456789ab>", "unknown", "insufficient_data"),
        ("<BIRTH_DATE_0123456789ab>", "41", "meets_gate"),
        ("a Monday", "unknown", "meets_gate"),
    ],
)
async def test_ties_that_miss_productions_answer_are_no_pass(
    world, provider, store, clock, value, replayed, verdict
):
    asked = (f"How old is number {n}, born on {value}?" for n in range(12))
    calls = (span(chat(each, "41", model="big-1"), at=clock()) for each in asked)
    await acknowledge(store, traces(*calls), clock())
    await Pipeline(world.config, store, clock).catch_up(force=True)
    provider.answer = lambda _: replayed
    await world.start(gate={"decided_by": "people"})
    status = await world.tick(after=1)
    assert (status.verdict, status.final) == (verdict, True)
    assert ("with redacted values" in status.reason) is (verdict != "meets_gate")
