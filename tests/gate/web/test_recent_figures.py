import asyncio
from types import SimpleNamespace

import pytest

from spangate_gate.web.figure_cache import Memo
from spangate_gate.web.recent_figures import MANY_GATES, RecentFigures


class Gates:
    def __init__(self, count):
        self.config = SimpleNamespace(gates=range(count))


@pytest.mark.parametrize(("gates", "shown"), [(MANY_GATES - 1, "new"), (MANY_GATES, "old")])
async def test_only_with_many_gates_does_the_last_reading_stand_in_for_a_slow_one(gates, shown):
    settings, stored, ended = Gates(gates), "old", asyncio.Event()
    recent = RecentFigures(lambda: settings, lambda: 0, Memo(patience=0, rest=0))

    async def read(*_):
        for _ in range(10):
            await asyncio.sleep(0)
        return stored

    ended.set()
    await recent.renew(read, [len], ended)
    stored = "new"

    assert await recent.get(read, len) == shown
    for _ in range(20):
        await asyncio.sleep(0)
    assert await recent.get(read, len) == "new"
    await recent.close()
