import zstandard

from spangate_core.store import Lane
from spangate_core.store.intake import spool


async def push(store, request, *, limit=100, now=0):
    return await store.commit(Lane.SPOOL, spool.push, [("traces", request)], limit, now)


async def claim_all(store):
    ids = [each.id for each in await store.read(spool.oldest, 1000, 1000)]
    return await store.commit(Lane.CURATION, spool.claim, ids)


async def test_the_limit_holds_but_an_empty_spool_takes_anything(store):
    assert [await push(store, bytes(size)) for size in (60, 41, 40, 1)] == [
        True,
        False,
        True,
        False,
    ]
    assert await store.read(spool.size) == 100
    await claim_all(store)
    assert [await push(store, bytes(size)) for size in (500, 1)] == [True, False]


async def test_oldest_is_in_order_within_its_bounds_and_never_empty(store):
    requests = [zstandard.compress(plain) for plain in (b"a" * 300, b"b" * 300, b"c" * 100)]
    for request in requests:
        await push(store, request)
    last = await store.read(spool.newest)
    await push(store, b"d")
    for max_bytes, count in (1, 1), (599, 1), (600, 2), (9999, 3):
        batch = await store.read(spool.oldest, max_bytes, last)
        assert [each.request for each in batch] == requests[:count]


async def test_a_slow_reader_claims_nothing_twice_and_nothing_newer(store):
    await push(store, b"first")
    [taken] = await claim_all(store)
    await push(store, b"second")
    assert await store.commit(Lane.CURATION, spool.claim, [taken]) == set()
    assert await store.read(spool.size) == len(b"second")


async def test_drained_until_stops_at_the_oldest_unread_request(store):
    await push(store, b"a", now=10)
    await push(store, b"b", now=20)
    assert [await store.read(spool.drained_until, now) for now in (5, 30)] == [5, 10]
    await claim_all(store)
    assert await store.read(spool.drained_until, 30) == 30
