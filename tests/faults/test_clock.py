"""The system clock jumps, by hours and by a year, under a process and between two."""

import threading
import time

import pytest

from spangate_core.clock import DAY, HOUR
from tests.support.databases import database  # noqa: F401
from tests.support.faults import (
    assert_each_call_once,
    assert_passed_once,
    billed,
    inject,
    new_calls,
)
from tests.support.provider import error
from tests.support.scenario import gated, verdict_is
from tests.support.spangate import eventually

YEAR = 365 * DAY


@pytest.fixture
def set_clock(spangate):
    """Set how far the clock is off, and how long the machine has slept. It starts at noon."""
    noon = DAY / 2 - time.time() % DAY

    def set_clock(off, slept=0):
        inject(spangate, clock={"off": noon + off, "slept": slept})

    set_clock(0)
    return set_clock


def last_run(server, gate="good"):
    return server.metrics()("spangate_gate_last_run_timestamp_seconds", gate=gate)


def another_run(server, gate="good"):
    before = last_run(server, gate)
    eventually(lambda: last_run(server, gate) != before)


def test_jumps_that_are_undone_leave_no_trace(spangate, provider, set_clock):
    release = threading.Event()
    provider.answer = lambda body: "no" if body["model"] == "poor" else "OK"
    spangate.configure(**gated(provider, "good", "poor"))
    with spangate.serve() as server:
        server.send(first := new_calls(30))
        eventually(verdict_is(server, "poor", "fails"))
        assert_passed_once(server, provider)
        provider.answer, asked = lambda _body: release.wait() and "OK", len(provider.requests)
        server.send(second := new_calls(5))
        eventually(lambda: len(provider.requests) > asked)  # The watch has calls in flight.
        sent = [first, second]
        for count, off in enumerate([YEAR, -YEAR, 13 * HOUR, -13 * HOUR], start=1):
            set_clock(off)
            eventually(lambda count=count: len(server.said("clock has jumped")) == count)
            sent.append(new_calls(1))
            server.send(sent[-1])
            another_run(server, "poor")
        release.set()
        set_clock(0)
        eventually(lambda: server.said("clock is back"))
        assert_each_call_once(server, sent)
        assert server.stop() == 0
    spend, gates = spangate.json("spend"), spangate.json("status")["gates"]
    assert (spend["assumed_usd"], len(spend["by_day"])) == (0, 1)
    assert spend["budgets"]["daily"]["spent_usd"] == pytest.approx(billed(provider))
    told = [(gate["verdict"], gate["expired"], gate["verdict_changes"]) for gate in gates.values()]
    assert told == [("meets_gate", False, 1), ("fails", False, 1)]


def test_a_spent_budget_renews_with_the_day_and_not_with_a_jump(spangate, provider, set_clock):
    config = gated(provider, "good", concurrency=1, budget={"daily_usd": 0.02})
    for model in config["models"].values():
        model["params"] = {"max_tokens": 10}
    spangate.configure(**config)
    with spangate.serve() as server:
        server.send(new_calls(30))
        eventually(lambda: server.metrics()("spangate_gate_held", cause="budget"))
        asked = len(provider.requests)
        set_clock(YEAR)
        another_run(server)
        another_run(server)
        assert 0 < len(provider.requests) == asked
        set_clock(0, slept=DAY)
        eventually(lambda: len(provider.requests) > asked)


def test_work_goes_on_after_a_start_in_the_wrong_year(spangate, provider, set_clock):
    spangate.configure(**gated(provider, "good"))
    set_clock(YEAR)
    with spangate.serve() as server:
        server.send(first := new_calls(30))
        assert_passed_once(server, provider)
        provider.answer = lambda _body: error(401)  # It is paused until a moment of that year.
        server.send(second := new_calls(5))
        eventually(lambda: server.metrics()("spangate_gate_held", cause="provider"))

        set_clock(0)
        eventually(lambda: server.said("clock has jumped"))
        set_clock(0, slept=HOUR)
        eventually(lambda: server.said("jump has lasted"))
        provider.answer = lambda _body: "OK"
        server.send(third := new_calls(5))
        eventually(lambda: len(provider.billed) >= 2 * (15 + 10))  # The test, and then the watch.
        assert last_run(server) < time.time() + DAY
        assert_passed_once(server, provider)
        assert_each_call_once(server, [first, second, third])


def test_calls_that_wait_with_a_future_date_are_curated(spangate):
    spangate.configure(curation={"settle": "10m"})
    inject(spangate, clock={"off": 365 * DAY, "slept": 0})
    with spangate.start("collector") as server:
        server.send(new_calls(5))
    inject(spangate, clock={"off": 0, "slept": 0})
    with spangate.start("collector") as server:
        server.send(new_calls(1))
        eventually(lambda: not server.metrics()("spangate_spool_bytes"))
        inject(spangate, clock={"off": 0, "slept": HOUR})
        eventually(lambda: server.metrics()("spangate_calls_total") == 6, patience=20)
