import asyncio

import pytest

from spangate_core.config import Model, Provider
from spangate_core.records.calls import Request
from spangate_gate.providers.endpoint import Endpoint
from tests.support.request_rules import check
from tests.support.targets import ASKED


@pytest.fixture
async def endpoint(provider):
    """Make an endpoint on the fake provider."""
    made = []

    def make(api="openai", *, key="not-a-key", pacing=None, environment=None, **settings):
        url = provider.root if api in ("azure", "bedrock") else provider.url
        usual = {"api": api, "base_url": url, "api_key_env": "KEY" if key else None}
        variables = {"KEY": key} | (environment or {})
        made.append(Endpoint("p", Provider(**usual | settings), variables, **pacing or {}))
        return made[-1]

    yield make
    for each in made:
        await each.close()


@pytest.fixture
def ask(endpoint):
    """Make one call, on a new endpoint unless one is given."""

    async def ask(api="openai", *, request=None, model=None, on=None, traceparent="", **settings):
        on = on or endpoint(api, **settings)
        model = Model(**{"provider": "p", "model": "m"} | (model or {}))
        prepared = on.prepare(request or Request(ASKED), model)
        if not prepared.no_place_for:
            check(on.provider.api, prepared.body, extensions=("provider", "plugins"))
        async with on.turn(prepared, asyncio.Event()), on.connection() as client:
            return await on.send(client, prepared, traceparent)

    return ask
