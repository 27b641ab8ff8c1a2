"""A sidecar's queues and a hub's keep the same rules."""

import asyncio

import pytest

from spangate_collector.forward.local import open_local
from spangate_collector.forward.outbox import Admission
from spangate_collector.forward.stored import StoredOutbox
from spangate_core.config import Config
from spangate_core.store.intake import spool

REQUEST = b"x" * 1000


def forwarding(**destinations):
    """Each destination has room for two requests."""
    forward = [{"endpoint": "127.0.0.1:1", "name": n} | keys for n, keys in destinations.items()]
    return Config(forward=forward, limits={"spool_size": 2000 * len(forward)})


@pytest.fixture(params=["sidecar", "hub"])
async def outbox(request, tmp_path, store, clock):
    if request.param == "hub":
        yield StoredOutbox(store, clock)
    else:
        async with open_local(tmp_path / "sidecar") as local:
            yield local


async def empty(outbox, destination):
    batch = await outbox.take(destination, 10)
    await outbox.finish(destination, [key for key, _, _ in batch], [])
    return [(signal, request) for _, signal, request in batch]


async def test_a_full_queue_is_back_pressure_and_takes_nothing_for_anyone(outbox):
    config = forwarding(dead={}, alive={})
    pushed = await asyncio.gather(*(outbox.push(config, "metrics", REQUEST) for _ in range(5)))
    assert pushed == [Admission(["dead", "alive"], [])] * 2 + [None] * 3
    assert await empty(outbox, "alive") == [("metrics", REQUEST)] * 2
    assert await outbox.push(config, "metrics", REQUEST) is None
    assert await outbox.sizes() == {"dead": 2000, "alive": 0}


async def test_a_full_best_effort_queue_drops_only_its_own_copy(outbox):
    config = forwarding(dead={"best_effort": True}, alive={}, logs={"signals": ["logs"]})
    for _ in range(2):
        await outbox.push(config, "traces", REQUEST)
    await empty(outbox, "alive")
    assert await outbox.push(config, "traces", REQUEST) == Admission(["alive"], ["dead"])
    assert await outbox.sizes() == {"dead": 2000, "alive": 1000}


async def test_a_request_larger_than_its_queue_still_gets_through(outbox):
    large = REQUEST * 2000
    assert await outbox.push(forwarding(only={}), "traces", large)
    assert await empty(outbox, "only") == [("traces", large)]


async def test_what_one_replica_holds_goes_to_another_only_when_it_lets_go(store, clock):
    one, other = StoredOutbox(store, clock), StoredOutbox(store, clock)
    await one.push(forwarding(tempo={}), "traces", REQUEST)
    ((key, _, _),) = await one.take("tempo", 10)
    assert await other.take("tempo", 10) == []
    await one.finish("tempo", [], [key])
    assert len(await other.take("tempo", 10)) == 1
    clock.advance(10)  # The other has died.
    assert await empty(one, "tempo") == [("traces", REQUEST)]
    await other.finish("tempo", [key], [])
    assert (await one.sizes(), await store.read(spool.size)) == ({"tempo": 0}, 1000)
