from spangate_core.store import Lane
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally


async def test_amounts_add_up_exactly_under_their_labels(store):
    cost = Tally.TRAFFIC_COST
    for amounts in (
        {(cost, "a", "m"): 2**60, (cost, "b", "m"): 5, (Tally.CALLS, "a", ""): 1},
        {},
        {(cost, "a", "m"): 1, (cost, "b", "m"): -2},
    ):
        await store.commit(Lane.CURATION, tallies.add, amounts)
    found = await store.read(tallies.read_all)
    assert (found[cost], found[Tally.CASES]) == ({("a", "m"): 2**60 + 1, ("b", "m"): 3}, {})
    totals = [await store.read(tallies.total, name) for name in (cost, Tally.CASES)]
    assert totals == [2**60 + 4, 0]
