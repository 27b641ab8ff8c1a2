"""A model that broke behind its id does not pass a new test from the cache."""

import pytest

from spangate_core.records.verdicts import Phase
from spangate_core.store.gates import pairs
from spangate_core.store.spend import completions
from spangate_gate.explore.experiment import ACCOUNT
from spangate_gate.replay.freshness import SAMPLE_SIZE
from tests.gate.replay.conftest import replayer  # noqa: F401
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import error, question


@ON_BOTH
async def test_the_daemons_next_test_fails_it_and_the_old_evidence_stays(world, store):
    await world.traffic(24)
    await world.start(gate={"margin": 0.3})
    passed = await world.tick()
    assert passed.verdict == "meets_gate"

    world.wrong = {"small-1"}
    await world.start(gate={"margin": 0.29})
    assert (await world.next_run()).verdict == "fails"
    scores = await store.read(pairs.completed, 1, Phase.TEST, start=0)
    cited = await store.read(completions.find, [each.candidate.fingerprint for each in scores])
    assert [each["message"]["content"] for each in cited.values()] == ["yes"] * passed.pairs


async def test_a_look_sees_it_and_every_other_caller_asks_afresh(world, clock, replayer):  # noqa: F811
    asked = sorted(await world.traffic(12))
    assert (await world.look()).status.verdict == "meets_gate"
    other = replayer()
    assert (await other("no case of the gate", gate=ACCOUNT)).message["content"] == "yes"

    clock.advance(1)
    world.wrong = {"small-1"}
    status = (await world.look(margin=0.6)).status
    assert (status.verdict, status.difference.mean) == ("insufficient_data", -1)
    assert (await other("no case of the gate", gate=ACCOUNT)).message["content"] == "no"
    assert sorted(world.asked("big-1")) == sorted(2 * asked)  # Checked once, and kept.


async def test_an_unchanged_model_costs_a_sample_and_a_repeat_nothing(world, clock, provider):
    await world.traffic(32)
    await world.look(max_pairs=32)
    for paid in SAMPLE_SIZE, 0:
        clock.advance(1)
        provider.requests.clear()
        assert (await world.look(max_pairs=32, margin=0.4)).status.verdict == "meets_gate"
        assert (len(world.asked("small-1")), len(world.asked("big-1"))) == (paid, paid)


@pytest.mark.parametrize("answered", [3, 12 + 2])
async def test_a_test_that_goes_on_pays_for_nothing_twice(world, clock, provider, answered):
    """It is cut short within the check, or after it among the cases that are new."""
    old = await world.traffic(12)
    await world.look()
    new = await world.traffic(8)
    clock.advance(1)
    provider.requests.clear()
    paid = []

    def answer(body):
        if body["model"] == "small-1":
            if len(paid) == answered and not mended:
                return error(404)
            paid.append(question(body))
        return "yes"

    provider.answer = answer
    for mended in False, True:
        clock.advance(1)
        assert (await world.look(max_pairs=20, margin=0.6)).status.final == mended
    assert sorted(paid) == sorted(old | new)
