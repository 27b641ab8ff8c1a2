"""Faults in Spangate's own code: a job that dies, and a record that crashes a dialect."""

import asyncio

import httpx
import pytest

from spangate.service.jobs import Supervisor
from tests.support.databases import database  # noqa: F401
from tests.support.faults import (
    answer_of,
    assert_each_call_once,
    assert_passed_once,
    inject,
    new_calls,
)
from tests.support.scenario import AT_ONCE, gated
from tests.support.spangate import eventually


def test_jobs_that_die_fail_the_health_check_and_come_back(spangate, provider, backend):
    abtests = {"t": {"task": "support", "a": "x", "b": "y", "min_outcomes": 100}}
    forward = [{"endpoint": backend.urls["http"]}]
    spangate.configure(**gated(provider, "good", abtests=abtests, forward=forward))
    inject(spangate, broken=["spangate_collector", "spangate_gate"])
    jobs = {"curate", "forward", "run_gates", "count_arms"}
    with spangate.serve() as server:
        eventually(
            lambda: all(job in httpx.get(server.url("web", "/healthz")).text for job in jobs)
        )
        assert answer_of(server, "/healthz") == 503
        server.send(sent := new_calls(30))
        inject(spangate, broken=[])
        assert_passed_once(server, provider)
        assert_each_call_once(server, [sent])
        eventually(lambda: backend.received == [sent])
        assert server.stop() == 0
        deaths = server.said("a job died")
        assert all("breaking" in death["stack"][-1] for death in deaths)
        assert "a secret" not in str(server.log())


async def test_a_job_is_well_again_once_it_has_run_for_a_while(clock, monkeypatch):
    monkeypatch.setattr("spangate.service.jobs._FIRST_PAUSE_SECONDS", 0)
    stop, running, seen = asyncio.Event(), asyncio.Event(), []
    supervisor = Supervisor(stop, clock)

    async def job():
        seen.append(supervisor.failing())
        if len(seen) <= 3:
            raise asyncio.CancelledError  # As from a cancelled future that it awaited.
        running.set()
        await stop.wait()

    kept = asyncio.create_task(supervisor.keep_alive(job))
    await asyncio.wait([kept, asyncio.create_task(running.wait())], return_when="FIRST_COMPLETED")
    assert seen == [[], [], [], ["job"]]
    clock.advance(60)
    assert supervisor.failing() == []
    kept.cancel()
    await asyncio.wait([kept])
    assert (kept.cancelled(), len(seen)) == (True, 4)


@pytest.mark.parametrize("function", ["is_call", "read_call"])
def test_a_record_that_crashes_a_dialect_is_set_aside_alone(spangate, function):
    spangate.configure(curation=AT_ONCE)
    inject(spangate, dialects=[function])
    with spangate.start("collector") as server:
        request = new_calls(5)
        spans = request.resource_spans[0].scope_spans[0].spans
        spans[2].name = f"crashes {function}"
        server.send(request)
        del spans[2]
        server.send(after := new_calls(5))
        eventually(lambda: server.metrics()("spangate_set_aside_total") == 1)
        assert_each_call_once(server, [request, after])
        assert answer_of(server, "/healthz") == 200
        assert "a secret" not in str(server.log())
