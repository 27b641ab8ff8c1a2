"""A switch that keeps the model, and changes its prompt or its reasoning effort."""

import pytest

from spangate_gate.present.overview.figures import overview_of
from tests.support.provider import completion

BIG = {"model": "big-1", "price": {"input": 10, "output": 40}}
LOW = BIG | {"params": {"reasoning_effort": "low"}}
PROMPTED = BIG | {"system_prompt": {"text": "Be brief.", "mode": "append"}}
AT_LOW, IN_THE_ARM = {"gen_ai.request.reasoning_effort": "low"}, {"spangate.arm": "g-candidate"}


@pytest.mark.parametrize(
    ("models", "tags", "moved", "watched"),
    [
        ({"small": LOW, "big": {"params": {"reasoning_effort": "high"}}}, AT_LOW, True, 5),
        ({"small": LOW}, AT_LOW, True, 0),
        ({"small": PROMPTED}, IN_THE_ARM, True, 0),
        ({"small": PROMPTED}, {"spangate.arm": "g-current"}, False, 5),
    ],
)
async def test_it_shows_in_the_saving_and_is_never_watched_against_itself(
    world, provider, store, clock, models, tags, moved, watched
):
    def answer(body):
        brief = body.get("reasoning_effort") == "low" or len(body["messages"]) > 1
        return completion("yes", usage=(100, 10 if brief else 100))

    provider.answer = answer
    await world.traffic(8, tags={"gen_ai.usage.output_tokens": 100})
    await world.start(models=models)
    assert (await world.tick()).verdict == "meets_gate"
    clock.advance(3 * 3600)
    await world.traffic(5, tags=tags)

    status = await world.next_run()
    assert (status.watch_pairs, status.hold is None) == (watched, bool(watched))
    overview = await store.read(overview_of, world.config, clock())
    assert (status.switched_ratio, overview.cut_usd > 0) == (moved, moved)
    assert (overview.safe_usd == 0) == moved
    # Five calls, each with 90 fewer output tokens at $40 a million.
    assert status.realised_savings_usd == pytest.approx(5 * 90 * 40e-6 if moved else 0)
