"""`spangate serve` as a process: the main job, signals and restarts."""

import itertools
import json
import resource
import socket
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
import zstandard

from spangate.demo.tickets import QUEUES, Ticket
from tests.support.example import response_format, route_tickets
from tests.support.provider import question
from tests.support.scenario import BIG, CHEAP, gated, questions, verdict_is
from tests.support.spangate import ANY_PORTS, eventually

ADDRESS = "ada.lovelace@example.com"


def everything_stored(folder):
    """Every byte in the folder, and every compressed value of the store, unpacked."""
    found = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    with closing(sqlite3.connect(folder / "spangate-data" / "spangate.db")) as store:
        for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            values = itertools.chain(*store.execute(f"SELECT * FROM {table}"))
            found += [zstandard.decompress(v) for v in values if isinstance(v, bytes)]
    return b"".join(found)


@pytest.mark.parametrize(
    ("listener", "protocol", "capture"),
    [("otlp_grpc", "grpc", "span_only"), ("otlp_http", "http/protobuf", "event_only")],
)
def test_an_instrumented_application_gets_verdicts(spangate, provider, listener, protocol, capture):
    def answer(body):
        queue = "account" if body["model"] == "poor" else question(body).split()[0]
        return json.dumps({"queue": queue})

    provider.answer = answer
    queues = itertools.islice(itertools.cycle(QUEUES[:3]), 30)
    tickets = [Ticket(f"{queue} {n} from {ADDRESS}", queue) for n, queue in enumerate(queues)]
    tasks = {"support": {"response_format": response_format(QUEUES)}}
    spangate.configure(**gated(provider, "good", "poor", tasks=tasks))

    with spangate.serve() as server:
        otlp = server.url(listener)
        route_tickets(
            tickets,
            QUEUES,
            model="gpt-4o",
            base_url=provider.url,
            otlp=otlp,
            protocol=protocol,
            capture=capture,
        )
        eventually(verdict_is(server, "good", "meets_gate"))
        eventually(verdict_is(server, "poor", "fails"))
        eventually(lambda: server.metrics()("spangate_calls_total", task="support") == 30)
        live = server.metrics()
        assert server.stop() == 0
    assert live("spangate_spans_received_total", transport=listener.removeprefix("otlp_")) == 60
    assert live("spangate_redactions_total", rule="email") == 30
    assert live("spangate_cases", task="support", partition="decision") == 30
    # gpt-4o's list price is $2.50 and $10 for a million tokens.
    assert live("spangate_traffic_cost_usd_total", model="gpt-4o") == pytest.approx(30 * 0.00035)

    recorded, replayed = provider.asked("gpt-4o")[0], provider.asked("good")[0]
    # The instrumentation does not record the effort, and only OpenAI has this name for the limit.
    del recorded["reasoning_effort"]
    recorded["max_tokens"] = recorded.pop("max_completion_tokens")
    assert replayed.keys() == recorded.keys() | {"stream", "stream_options"}
    assert all(replayed[key] == recorded[key] for key in recorded.keys() - {"model", "messages"})
    assert replayed["messages"][0] == recorded["messages"][0]
    assert " from <EMAIL_" in question(replayed)
    stored = everything_stored(spangate.folder)
    assert b" from <EMAIL_" in stored
    assert ADDRESS.encode() not in stored

    # Verdicts, pairs and spend are the same after a restart, and on the command line.
    # Each model is also sent one call that checks its output limit.
    asked = {model: len(provider.asked(model)) + 1 for model in ("big", "good", "poor")}
    billed = asked["big"] * BIG + (asked["good"] + asked["poor"]) * CHEAP
    gates = spangate.json("status")["gates"]
    assert (gates["good"]["verdict"], gates["good"]["quality_metric"]) == ("meets_gate", "value")
    assert gates["poor"]["difference"]["mean"] == -1
    assert spangate.json("spend")["total_usd"] == pytest.approx(billed)
    with spangate.serve() as server:
        after = server.metrics()
    for name, gate in gates.items():
        assert after("spangate_gate_verdict", gate=name, verdict=gate["verdict"]) == 1
        assert after("spangate_gate_verdict", gate=name) == 1
        assert after("spangate_gate_verdict_changes_total", gate=name) == 1
        assert after("spangate_gate_pairs", gate=name) == gate["pairs"]
    assert after("spangate_spend_usd_total") == pytest.approx(billed)
    assert after("spangate_budget_limit_usd", window="daily") == 5
    saving = after("spangate_gate_projected_monthly_savings_usd", gate="good")
    # It is against what production pays for gpt-4o, whichever model is the reference.
    assert saving == pytest.approx(30 * 30 * (0.00035 - CHEAP))


def test_what_was_acknowledged_survives_kill(spangate):
    with spangate.serve() as server:
        for _ in range(5):
            server.send(questions(20))
        server.process.kill()
    assert spangate.json("curate", "--now") == {"new_calls": 100, "removed_calls": 0, "calls": 100}


@pytest.fixture
def stalled(provider):
    """The provider holds every call until this is set."""
    release = threading.Event()
    provider.answer = lambda _body: release.wait() and "OK"
    yield release
    release.set()


def test_sigterm_lets_paid_calls_finish_and_starts_no_more(spangate, provider, stalled):
    spangate.configure(**gated(provider, "good"))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(lambda: len(provider.requests) == 2)
        server.process.terminate()
        eventually(lambda: httpx.get(server.url("web", "/readyz")).status_code == 503)
        assert httpx.get(server.url("web", "/healthz")).status_code == 200
        stalled.set()
        assert server.process.wait() == 0
        assert [line["message"] for line in server.log()][-2:] == ["stopping", "stopped"]
        [warning] = [line["message"] for line in server.log() if line["level"] != "info"]
        assert "did not serve" in warning
    spend = spangate.json("spend")
    assert len(provider.requests) == 2
    sent = provider.requests + provider.limit_checks
    billed = sum(BIG if body["model"] == "big" else CHEAP for body in sent)
    assert spend["total_usd"] == pytest.approx(billed)
    assert (spend["reserved_usd"], spend["assumed_usd"]) == (0, 0)


def test_a_kill_in_mid_call_keeps_the_reservation_and_the_test(spangate, provider, stalled):
    spangate.configure(**gated(provider, "good"))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(lambda: len(provider.requests) == 2)
    stalled.set()
    assert spangate.json("spend")["reserved_usd"] > 2 * BIG
    with spangate.serve() as server:
        eventually(verdict_is(server, "good", "meets_gate"))
    gate = spangate.json("status")["gates"]["good"]
    assert (gate["attempt"], gate["unknown_ratio"], gate["candidate_score"]) == (1, 0, 1)


def test_a_provider_key_comes_from_dotenv_and_is_never_written(spangate, provider):
    key, config = "not-a-real-" + "key-1234", gated(provider, "good")
    config["providers"]["fake"]["api_key_env"] = "FAKE_KEY"
    spangate.configure(**config | {"log_level": "debug"})
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(lambda: server.metrics()("spangate_gate_held"))
    assert "needs FAKE_KEY" in spangate.json("status")["gates"]["good"]["reason"]

    dotenv = spangate.folder / ".env"
    dotenv.write_text(f"FAKE_KEY={key}\n")
    with spangate.serve() as server:
        eventually(verdict_is(server, "good", "meets_gate"))
    dotenv.unlink()
    assert {headers["Authorization"] for headers in provider.headers} == {f"Bearer {key}"}
    assert key.encode() not in everything_stored(spangate.folder)


@pytest.mark.parametrize("listener", ANY_PORTS)
def test_an_address_in_use_is_named(spangate, listener):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        spangate.configure(listen=ANY_PORTS | {listener: address})
        error = spangate.run("serve", expect=3).stderr
    assert error == (
        f"spangate: cannot listen on {address}: Address already in use. "
        f"Free the address, or change listen.{listener}.\n"
    )


def test_an_unpriced_model_stops_the_start(spangate, provider):
    config = gated(provider, "good")
    del config["models"]["good"]["price"]
    spangate.configure(**config)
    line = (spangate.folder / "spangate.yaml").read_text().splitlines().index("  good:") + 1
    error = spangate.run("serve", expect=3).stderr
    assert f'spangate.yaml:{line}: models.good: model "good" has no known price. Add price' in error
    assert not (spangate.folder / "spangate-data").exists()


def test_a_store_refuses_another_redaction_key(spangate):
    with spangate.serve():
        pass
    spangate.environment["SPANGATE_REDACTION_KEY"] = "another " * 4
    assert "Restore SPANGATE_REDACTION_KEY" in spangate.run("serve", expect=3).stderr


@pytest.mark.parametrize("way_out", ["curate --now", "a shorter wait"])
def test_a_gate_that_waits_for_idle_conversations_says_so(spangate, provider, way_out):
    config = gated(provider, "good")
    patient = config["curation"] | {"conversation_idle": "10m"}
    spangate.configure(curation=patient)
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(lambda: server.metrics()("spangate_calls_total") == 30)
        config["gates"]["good"]["schedule"] = "1h" if way_out == "curate --now" else "1s"
        spangate.configure(**config | {"curation": patient})
        (ran, *_) = eventually(lambda: server.said("gate ran"))
        assert "30 sealed conversations were still within" in ran["reason"]
        if way_out == "curate --now":
            spangate.run("curate", "--now")
        else:
            spangate.configure(**config)
        eventually(verdict_is(server, "good", "meets_gate"))
        assert server.metrics()("spangate_gate_held") == 0


def test_a_store_that_cannot_be_written_is_not_ready(spangate):
    with spangate.serve() as server:
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**16, -1))
        assert server.post(questions(30)).status_code == 503
        assert httpx.get(server.url("web", "/readyz")).status_code == 503
        assert server.metrics()("spangate_store_up") == 0
        assert "free space" in server.said("refused a request")[0]["error"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        server.send(questions(30))
        assert httpx.get(server.url("web", "/readyz")).status_code == 200
