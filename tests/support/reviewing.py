"""A gate that people decide, for tests in which a scripted reviewer stands in for them."""

from tests.support.judging import prose
from tests.support.pages import AT_ONCE
from tests.support.provider import question

#: How each model's answers can be told apart, which only a test may do.
STYLES = {"small-1": "brisk", "big-1": "calm"}
NAMES = "small", "big", "candidate", "reference"


async def owe_reviews(world, provider, calls=20, answer=None, **changes):
    """Run gate g on prose that always differs. Eight ties pass it."""
    await world.start(**AT_ONCE | changes)

    def usual(body):
        return prose(question(body), True, STYLES[body["model"]])

    provider.answer = answer or usual
    await world.traffic(calls, "This is what production said, in a good many words.", expected=None)
    return await world.tick()
