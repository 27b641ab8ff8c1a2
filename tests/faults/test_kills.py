"""`kill -9` at seeded random moments, again and again on one store."""

import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.faults import (
    SEEDS,
    assert_each_call_once,
    assert_passed_once,
    inject,
    new_calls,
    span_ids,
)
from tests.support.scenario import AT_ONCE, gated, verdict_is
from tests.support.spangate import eventually

KILLS = 2


def send_until_killed(server, rng, due):
    """Kill it under load, soon after `due`. Return what was acknowledged, and what was not."""
    acknowledged = []

    def send(_):
        with httpx.Client(headers={"Content-Type": "application/x-protobuf"}) as client:
            while True:
                request, url = new_calls(10), server.url("otlp_http", "/v1/traces")
                try:
                    if client.post(url, content=request.SerializeToString()).is_success:
                        acknowledged.append(request)
                except httpx.TransportError:
                    return request
                time.sleep(0.02)

    with ThreadPoolExecutor(3) as pool:
        in_doubt = pool.map(send, range(3))
        try:
            eventually(lambda: acknowledged and due())
            time.sleep(rng.uniform(0, 0.2))
        finally:
            server.process.kill()
        return acknowledged, list(in_doubt)


@SEEDS
@ON_BOTH
def test_in_ingest_and_curation(spangate, seed):
    rng, acknowledged, in_doubt = random.Random(seed), [], []
    spangate.configure(curation=AT_ONCE)
    for _ in range(KILLS):
        with spangate.start("collector") as server:
            before = server.metrics()("spangate_calls_total")

            def is_curating(server=server, before=before):
                return server.metrics()("spangate_calls_total") != before

            sure, unsure = send_until_killed(server, rng, is_curating)
        acknowledged += sure
        in_doubt += unsure
    with spangate.start("collector") as server:
        for request in in_doubt:  # As an exporter does. Some of them were stored.
            server.send(request)
        assert_each_call_once(server, acknowledged + in_doubt)
        assert not server.metrics()("spangate_set_aside_total")
    stored = sorted(call["span_id"] for call in spangate.calls())
    assert stored == span_ids(*acknowledged, *in_doubt)


@SEEDS
def test_in_a_sidecar(spangate, backend, seed):
    rng, acknowledged = random.Random(seed), []
    command = "collector", "--forward", backend.urls["http"]
    for _ in range(KILLS):
        with spangate.start(*command) as server:
            before = len(backend.received)
            acknowledged += send_until_killed(
                server, rng, lambda before=before: len(backend.received) > before
            )[0]
    with spangate.start(*command) as server:
        eventually(lambda: server.metrics()("spangate_spool_bytes") == 0)
    # At least once: the hub is where a resent call counts once.
    assert set(span_ids(*backend.received)) >= set(span_ids(*acknowledged))


@SEEDS
@ON_BOTH
def test_in_replay(spangate, provider, seed):
    rng, due = random.Random(seed), threading.Event()
    config = gated(provider, "good", "poor")
    config["gates"]["good"]["watch_pairs_per_run"] = 0
    spangate.configure(**config)

    def answer(body):
        if len(provider.requests) >= fatal:
            due.set()
        return "no" if body["model"] == "poor" else "OK"

    provider.answer, sent = answer, None
    for _ in range(KILLS):
        # The verdicts take over 30 calls, so the last kill still falls before or among them.
        fatal = len(provider.requests) + rng.randint(1, 12)
        due.clear()
        with spangate.serve() as server:
            if sent is None:
                server.send(sent := new_calls(30))
            eventually(lambda: due.wait(1) or verdict_is(server, "good", "meets_gate")())
            time.sleep(rng.uniform(0, 0.03))
    with spangate.serve() as server:
        eventually(verdict_is(server, "poor", "fails"))
        assert_passed_once(server, provider)
        assert server.metrics()("spangate_gate_verdict_changes_total", gate="poor") == 1
        assert server.metrics()("spangate_calls_total") == 30
    assert spangate.json("verify", "good")["verified"]


@SEEDS
@ON_BOTH
def test_in_migration(spangate, seed):
    rng = random.Random(seed)
    spangate.configure(curation=AT_ONCE)
    for statements in (rng.randint(2, 20), rng.randint(21, 45)):
        inject(spangate, migration=statements)
        spangate.run("collector", expect=-signal.SIGKILL)
    inject(spangate, migration=None)
    with spangate.start("collector") as server:
        server.send(new_calls(5))
        eventually(lambda: server.metrics()("spangate_cases") == 5)
