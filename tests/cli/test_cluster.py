"""Collectors and daemons as separate processes on one PostgreSQL, and moving a store there."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.programs import stopped_postgres
from tests.support.scenario import BIG, CHEAP, gated, questions, verdict_is
from tests.support.spangate import SHARED_KEY, Spangate, eventually
from tests.support.telemetry import chat, details, logs, span, traces

pytestmark = pytest.mark.real


@pytest.fixture
def replica(tmp_path):
    """Start a process in a folder of its own, as a pod has. All end with the test."""
    with contextlib.ExitStack() as stack:

        def start(name, url, config):
            command = Spangate(tmp_path / name)
            command.configure(**config)
            command.environment |= SHARED_KEY | {"SPANGATE_STORE": url}
            server = stack.enter_context(command.start(name.rstrip("0123456789")))
            server.command = command
            return server

        yield start


def stored_series(server):
    prefixes = "spangate_gate_verdict", "spangate_gate_pairs", "spangate_spend", "spangate_cases"
    return [line for line in server.metrics().page.splitlines() if line.startswith(prefixes)]


def test_replicas_start_together_and_do_each_thing_once(replica, postgres_url, provider):
    config = gated(provider, "good")
    config["curation"] = config["curation"] | {"settle": "2s", "conversation_idle": "3s"}
    names = "collector1", "collector2", "daemon1", "daemon2"
    with ThreadPoolExecutor(4) as pool:
        one, other, *daemons = pool.map(lambda name: replica(name, postgres_url, config), names)
    spans = [span(chat(expected="OK")) for _ in range(30)]
    other.send(
        logs(*(details(s, chat(f"q{n}", "OK", structured=True)) for n, s in enumerate(spans)))
    )
    for collector in (one, other):
        collector.send(traces(*spans))
    eventually(verdict_is(daemons[0], "good", "meets_gate"))
    eventually(lambda: stored_series(daemons[0]) == stored_series(daemons[1]))
    assert [len(daemon.said("running this gate")) for daemon in daemons] in ([0, 1], [1, 0])
    assert [server.stop() for server in (*daemons, one)] == [0, 0, 0]
    assert (other.metrics()("spangate_calls_total"), other.metrics()("spangate_cases")) == (30, 30)
    asked = [str(body) for body in provider.requests]
    assert len(asked) == len(set(asked))
    assert not (one.command.folder / "spangate-data").exists()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "freezes"])
def test_a_gate_is_taken_over_and_no_pair_counts_twice(replica, postgres_url, provider, fate):
    release = threading.Event()
    provider.answer = lambda _body: "OK" if len(provider.requests) <= 8 or release.wait() else ""
    config = gated(provider, "good", concurrency=2)
    first = replica("serve1", postgres_url, config)
    first.send(questions(40))
    eventually(lambda: len(provider.requests) == 10)
    second = replica("daemon2", postgres_url, config)
    assert not second.said("running this gate")
    first.process.send_signal(fate)
    if fate is signal.SIGKILL:
        first.process.wait()
    release.set()

    eventually(verdict_is(second, "good", "meets_gate"))
    if fate is signal.SIGSTOP:
        first.process.send_signal(signal.SIGCONT)
        eventually(lambda: first.said("another daemon took this gate"))
        assert first.stop() == 0
    assert second.stop() == 0
    gate = second.command.json("status")["gates"]["good"]
    # Equal models need 15 pairs at this margin.
    assert (gate["pairs"], gate["verdict_changes"], gate["attempt"]) == (15, 1, 1)
    spend = second.command.json("spend")
    billed = len(provider.asked("big")) * BIG + len(provider.asked("good")) * CHEAP
    assert spend["total_usd"] + spend["reserved_usd"] >= billed - 1e-9


def test_a_rolling_upgrade_changes_the_verdict_once(replica, postgres_url, provider):
    old_config, new_config = gated(provider, "good"), gated(provider, "good")
    new_config["gates"]["good"]["margin"] = 0.001
    old = replica("serve1", postgres_url, old_config)
    old.send(questions(30))
    eventually(verdict_is(old, "good", "meets_gate"))
    new = replica("daemon2", postgres_url, new_config)
    ran = old.metrics()("spangate_gate_last_run_timestamp_seconds")
    eventually(lambda: old.metrics()("spangate_gate_last_run_timestamp_seconds") > ran + 4)
    assert old.metrics()("spangate_gate_verdict_changes_total") == 1
    assert new.metrics()("spangate_gate_verdict") is None
    assert new.command.json("status")["gates"]["good"]["superseded"]

    assert old.stop() == 0
    eventually(lambda: new.metrics()("spangate_gate_pairs") == 30)
    assert verdict_is(new, "good", "insufficient_data")()
    assert new.metrics()("spangate_gate_verdict_changes_total") == 2
    # The old config's pass is still in the store, and no longer holds.
    assert "it was: meets gate" in old.command.run("eval", "--gate", "good", expect=2).stdout


def test_a_database_restart_is_ridden_out(replica, provider, backend):
    config = gated(provider, "good", forward=[{"endpoint": backend.urls["grpc"]}])
    with stopped_postgres() as (url, running):
        with running():
            server = replica("serve1", url, config)
            server.send(questions(5))
            eventually(lambda: provider.requests)
        refused = server.post(questions(30))
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        health = [
            httpx.get(server.url("web", path)).status_code for path in ("/healthz", "/readyz")
        ]
        assert (health, server.metrics()("spangate_store_up")) == ([200, 503], 0)
        eventually(lambda: server.said("gates are waiting") and server.said("curation is waiting"))
        with running():
            server.send(last := questions(30))
            eventually(verdict_is(server, "good", "meets_gate"))
            eventually(lambda: server.metrics()("spangate_calls_total") == 35)
            eventually(lambda: last in backend.received)
            assert server.stop() == 0
    assert [line for line in server.log() if "stack" in line] == []


def test_a_store_moves_to_postgresql_and_carries_on(spangate, postgres_url, provider):
    spangate.configure(**gated(provider, "good"))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(verdict_is(server, "good", "meets_gate"))
        assert server.stop() == 0

    def reports():
        return spangate.json("status"), spangate.json("spend"), spangate.calls()

    before = reports()
    assert "with 30 calls" in spangate.run("store", "copy", postgres_url).stdout
    assert "the target is in use" in spangate.run("store", "copy", postgres_url, expect=3).stderr
    key = (spangate.folder / "spangate-data" / "redaction.key").read_text()
    spangate.environment |= {"SPANGATE_STORE": postgres_url, "SPANGATE_REDACTION_KEY": key}
    assert reports() == before
    with spangate.serve() as server:
        server.send(questions(40))
        eventually(lambda: server.metrics()("spangate_spend_usd_total") > before[1]["total_usd"])
        eventually(lambda: server.metrics()("spangate_calls_total") == 70)
        assert server.metrics()("spangate_cases") == 40
