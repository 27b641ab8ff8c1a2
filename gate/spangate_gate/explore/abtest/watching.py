"""Count the config's A/B tests in the daemon, and export them as series."""

import asyncio
import logging

from prometheus_client.core import Metric

from spangate_core.clock import Clock, wait
from spangate_core.config import Config
from spangate_core.config.choosing import AbTest
from spangate_core.errors import SpangateError
from spangate_core.net.monitoring import family
from spangate_core.store import Connection, Database
from spangate_core.store.explore.abtests import DeclaredAbTest
from spangate_gate.explore.abtest import reading
from spangate_gate.explore.abtest.result import Winner

log = logging.getLogger(__name__)


async def keep_counting(config: Config, store: Database, clock: Clock, stop: asyncio.Event) -> None:
    """Any number of daemons may do so: the first result that is stored stands."""

    async def counting(name: str) -> None:
        test, said = config.abtests[name], None
        while not stop.is_set():
            try:
                fault = _amiss(test, await reading.advance(store, config, test, clock))
            except SpangateError as error:
                fault = str(error)
            if fault and fault != said:
                log.warning("an A/B test needs attention", extra={"abtest": name, "cause": fault})
            said = fault
            await wait(stop, test.interval)

    async with asyncio.TaskGroup() as group:
        for name in config.abtests:
            group.create_task(counting(name))


def _amiss(test: AbTest, declared: DeclaredAbTest) -> str | None:
    """Return what the series would show only as a test that never ends."""
    if declared.decided or declared.latest.get("before"):
        return None
    if test.min_outcomes != declared.min_outcomes:
        return f"the minimum of {declared.min_outcomes:,} outcomes was stored first, and stands"
    arms = declared.latest["arms"]
    idle = [name for name, arm in arms.items() if not arm["conversations"]]
    return f'only one arm has served, and not "{idle[0]}"' if len(idle) == 1 else None


def abtest_metrics(connection: Connection, config: Config) -> list[Metric]:
    """Nothing that hints at the result is exported early, or a dashboard would be an early read."""
    found = {name: reading.standing(connection, test) for name, test in config.abtests.items()}
    counted = {name: result for name, result in found.items() if result}
    final = {name: result for name, result in counted.items() if result.final}
    return [
        family(
            "spangate_abtest_result",
            "1 for the result and 0 for the others; all 0 until both arms have their outcomes.",
            ["abtest", "task", "a", "b", "result"],
            (
                ((name, t.task, t.a, t.b, winner), name in final and final[name].result is winner)
                for name, t in config.abtests.items()
                for winner in Winner
            ),
        ),
        family(
            "spangate_abtest_outcomes",
            "Conversations with an outcome.",
            ["abtest", "arm"],
            (((name, arm.name), arm.outcomes) for name, r in counted.items() for arm in (r.a, r.b)),
        ),
        family(
            "spangate_abtest_min_outcomes",
            "The outcomes that each arm needs.",
            ["abtest"],
            (([name], result.min_outcomes) for name, result in counted.items()),
        ),
        family(
            "spangate_abtest_read_early",
            "1 if anyone has read the result before both arms had their outcomes.",
            ["abtest"],
            (([name], result.read_early) for name, result in counted.items()),
        ),
        family(
            "spangate_abtest_difference",
            "A's rate of success minus B's, and its interval.",
            ["abtest", "bound"],
            (
                ((name, bound), getattr(result.difference, bound))
                for name, result in final.items()
                for bound in ("lower", "mean", "upper")
            ),
        ),
        family(
            "spangate_abtest_extra_success_usd",
            "What one extra success costs, where the winner is dearer.",
            ["abtest"],
            (([name], result.usd_per_extra_success) for name, result in final.items()),
        ),
    ]
