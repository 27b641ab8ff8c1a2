"""Addresses, keys, connections and limits on calls."""

import asyncio

import orjson
import pytest

from spangate_core.config import Model
from spangate_core.records.calls import Request
from spangate_gate.holds import Stopping
from tests.support.clock import START
from tests.support.targets import ASKED

BEARER = {"Authorization": "Bearer not-a-key"}
MODEL = Model(provider="p", model="m", params={"max_tokens": 1000})


@pytest.mark.parametrize(
    ("api", "settings", "path", "proof"),
    [
        ("openai", {}, "/v1/chat/completions", BEARER),
        ("openai", {"key": ""}, "/v1/chat/completions", {}),
        ("openrouter", {}, "/v1/chat/completions", BEARER),
        ("responses", {}, "/v1/responses", BEARER),
        ("anthropic", {}, "/v1/messages", {"x-api-key": "not-a-key"}),
        ("anthropic", {"bearer": True}, "/v1/messages", BEARER),
        ("azure", {}, "/openai/v1/chat/completions", {"api-key": "not-a-key"}),
        (
            "azure",
            {"api_version": "2024-10-21", "bearer": True},
            "/openai/deployments/eu%2Fsmall/chat/completions?api-version=2024-10-21",
            BEARER,
        ),
    ],
)
async def test_address_and_key(ask, provider, api, settings, path, proof):
    await ask(api, model={"deployment": "eu/small"}, traceparent="00-ab-cd-01", **settings)
    [headers] = provider.headers
    assert (provider.paths, provider.requests[0]["model"]) == ([path], "eu/small")
    assert {name: value for name, value in headers.items() if "not-a-key" in value} == proof
    assert headers["traceparent"] == "00-ab-cd-01"
    assert ("anthropic-version" in headers) == (api == "anthropic")


@pytest.fixture
def starts(endpoint, clock):
    """Return when each of some calls may start, with a pause before each."""

    async def wait(_stop, seconds):
        clock.advance(seconds)

    async def starts(pauses, **limits):
        on, seen = endpoint(pacing={"clock": clock, "wait": wait}, **limits), []
        for pause in pauses:
            clock.advance(pause)
            async with on.turn(on.prepare(Request(ASKED), MODEL), asyncio.Event()):
                seen.append(clock() - START)
        return pytest.approx(seen, abs=1e-3)

    return starts


async def test_without_limits_nothing_waits(starts):
    assert await starts([0, 0, 0]) == [0, 0, 0]


async def test_requests_are_spaced_and_idle_time_buys_no_burst(starts):
    assert await starts([0, 0, 1, 100, 0], requests_per_minute=30) == [0, 2, 4, 104, 106]


@pytest.mark.parametrize(("requests", "gap"), [(600, 6), (6, 10)])
async def test_the_tighter_limit_holds(starts, endpoint, requests, gap):
    tokens = 1000 + len(orjson.dumps(endpoint().prepare(Request(ASKED), MODEL).body)) / 4
    limits = {"tokens_per_minute": tokens * 10, "requests_per_minute": requests}
    assert await starts([0, 0, 0], **limits) == [0, gap, 2 * gap]


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"requests_per_minute": 0.001}])
async def test_stopping_ends_the_wait(endpoint, limit):
    on, stop = endpoint(**limit), asyncio.Event()
    prepared = on.prepare(Request(ASKED), MODEL)

    async def second():
        async with on.turn(prepared, stop):
            pytest.fail("It was let through.")

    async with on.turn(prepared, stop):
        waiting = asyncio.create_task(second())
        await asyncio.sleep(0)
        stop.set()
        with pytest.raises(Stopping):
            await waiting


async def test_no_slot_is_lost_to_those_who_gave_up(endpoint):
    on, inside, most = endpoint(concurrency=2), set(), []
    prepared = on.prepare(Request(ASKED), MODEL)

    async def one(stop):
        async with on.turn(prepared, stop), on.connection() as client:
            inside.add(client)
            await asyncio.sleep(0)
            most.append(len(inside))
            inside.remove(client)

    for moment in range(6):
        stop = asyncio.Event()
        tasks = [asyncio.create_task(one(stop)) for _ in range(8)]
        for _ in range(moment):
            await asyncio.sleep(0)
        stop.set()
        tasks[-1].cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        assert all(isinstance(end, Stopping | asyncio.CancelledError | None) for end in ends)
    most.clear()
    await asyncio.gather(*(one(asyncio.Event()) for _ in range(8)))
    assert max(most) == 2
