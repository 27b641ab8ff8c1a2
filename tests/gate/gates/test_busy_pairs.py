import pytest

from tests.support.provider import Raw, question

REPLIES = [Raw(status, {"error": {"message": "no"}}, {"Retry-After": 0}) for status in (429, 503)]


@pytest.mark.parametrize("reply", REPLIES, ids=["429", "503"])
async def test_a_request_that_is_never_answered_is_unknown_and_the_test_goes_on(
    world, provider, reply
):
    def answer(body):
        doomed = body["model"] == "small-1" and question(body) == world.asked()[0]
        return reply if doomed else "yes"

    provider.answer = answer
    await world.traffic(24)
    await world.start()
    runs = [await world.next_run() for _ in range(5)]
    assert [each.pairs for each in runs[:2]] == [0, 0]
    assert (runs[-1].verdict, runs[-1].unknown_ratio) == ("meets_gate", 1 / 20)


async def test_a_long_outage_costs_no_pair(world, provider):
    provider.answer = lambda body: REPLIES[0] if body["model"] == "small-1" else "yes"
    await world.traffic(2)
    await world.start()
    for _ in range(5):
        assert (await world.next_run()).pairs == 0
    provider.answer = world.answer
    status = await world.next_run()
    assert (status.pairs, status.unknown_ratio) == (2, 0)
