"""A switch that keeps the model, and changes its prompt or its reasoning effort."""

import pytest

from tests.support.provider import completion

BIG = {"model": "big-1", "price": {"input": 10, "output": 40}}
LOW = BIG | {"params": {"reasoning_effort": "low"}}
PROMPTED = BIG | {"system_prompt": {"text": "Be brief.", "mode": "append"}}
AT_LOW, IN_THE_ARM = {"gen_ai.request.reasoning_effort": "low"}, {"spangate.arm": "g-candidate"}


@pytest.fixture
def switch(world, provider, clock):
    """The candidate writes a tenth as much."""

    def answer(body):
        brief = body.get("reasoning_effort") == "low" or len(body["messages"]) > 1
        return completion("yes", usage=(100, 10 if brief else 100))

    async def run(models, tags):
        provider.answer = answer
        await world.traffic(10, tags={"gen_ai.usage.output_tokens": 100})
        await world.start(models=models)
        assert (await world.tick()).verdict == "meets_gate"
        clock.advance(3 * 3600)
        await world.traffic(5, tags=tags)
        return await world.next_run()

    return run


@pytest.mark.parametrize(
    ("models", "tags", "watched"),
    [
        ({"small": LOW, "big": {"params": {"reasoning_effort": "high"}}}, AT_LOW, 5),
        ({"small": LOW}, AT_LOW, 0),
        ({"small": PROMPTED}, IN_THE_ARM, 0),
    ],
)
async def test_the_watch_never_compares_the_candidate_with_itself(switch, models, tags, watched):
    status = await switch(models, tags)
    assert (status.watch_pairs, status.hold is None) == (watched, bool(watched))
