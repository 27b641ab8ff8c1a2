"""`spangate collector --forward` as a process, in front of a real hub or another backend."""

import json
import os
import ssl

import httpx
import pytest
import trustme

from spangate_collector.otlp.signals import METRICS
from tests.support.backend import DOWN, Answer, Backend
from tests.support.programs import free_port
from tests.support.scenario import questions
from tests.support.spangate import ANY_PORTS, SHARED_KEY, Spangate, eventually
from tests.support.telemetry import chat, span, traces

ADDRESS = "ada.lovelace@example.com"
TOKEN = "ingest-token-" + "for-tests"


@pytest.fixture
def sidecar(tmp_path):
    command = Spangate(tmp_path / "sidecar")
    command.configure()
    command.environment |= SHARED_KEY
    return command


def test_nothing_is_lost_across_a_hub_outage_and_a_kill(sidecar, spangate):
    address = f"127.0.0.1:{free_port()}"
    spangate.configure(listen=ANY_PORTS | {"otlp_grpc": address})
    spangate.environment |= SHARED_KEY
    with sidecar.start("collector", "--forward", f"http://{address}") as first:
        for n in range(10):
            first.send(traces(span(chat(f"{n} from {ADDRESS}", "OK"))))
        eventually(lambda: first.said("cannot forward"))
        assert first.metrics()("spangate_spool_bytes") > 0
        assert httpx.get(first.url("web", "/readyz")).status_code == 200
    with sidecar.start("collector", "--forward", f"http://{address}") as second:
        second.send(questions(5))
        with spangate.serve() as hub:
            eventually(lambda: second.metrics()("spangate_spool_bytes") == 0)
            at_hub = hub.metrics()
    assert at_hub("spangate_spans_received_total") == 15
    assert (at_hub("spangate_redactions_total"), at_hub("spangate_key_mismatches_total")) == (0, 0)
    assert spangate.json("curate", "--now")["calls"] == 15
    exported = json.dumps(spangate.calls("--reason", "a test"))
    assert (exported.count("<EMAIL_"), exported.count(ADDRESS)) == (10, 0)


def test_sigterm_drains_what_it_can_and_keeps_the_rest(sidecar, backend):
    backend.otherwise = DOWN
    sidecar.configure(shutdown_timeout="1s")
    with sidecar.start("collector", "--forward", backend.urls["grpc"]) as server:
        server.send(kept := questions(1))
        assert (server.stop(), backend.received) == (0, [])
        assert [line["destination"] for line in server.said("data unsent")] == ["hub"]

    sidecar.environment = sidecar.environment | {"SPANGATE_SHUTDOWN_TIMEOUT": "100s"}
    with sidecar.start("collector", "--forward", backend.urls["http"]) as server:
        server.send(later := questions(1))
        server.process.terminate()
        eventually(lambda: any(line["bytes"] for line in server.said("still sending")))
        backend.otherwise = Answer()
        assert server.process.wait() == 0
    assert backend.received == [kept, later]


def test_a_dead_destination_holds_up_no_other_until_its_queue_is_full(sidecar, backend):
    def request():
        return traces(span({"padding": os.urandom(600).hex()}))

    with Backend() as needed, Backend() as optional:
        needed.otherwise = optional.otherwise = DOWN
        sidecar.configure(
            limits={"spool_size": 9000},
            forward=[
                {"name": "alive", "endpoint": backend.urls["http"]},
                {"name": "needed", "endpoint": needed.urls["grpc"]},
                {"name": "optional", "endpoint": optional.urls["grpc"], "best_effort": True},
            ],
        )
        with sidecar.start("collector") as server:
            accepted = []
            while (reply := server.post(each := request())).status_code == 200:
                accepted.append(each)
                eventually(lambda: backend.received == accepted)
            assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
            assert len(accepted) >= 3

            needed.otherwise = Answer()
            eventually(lambda: server.post(each).status_code == 200)
            eventually(lambda: needed.received == backend.received == [*accepted, each])
            counted = server.metrics()
    assert counted("spangate_forward_requests_total", outcome="dropped") == 1
    assert counted("spangate_forward_requests_total", outcome="dropped", destination="optional")
    assert counted("spangate_forward_queue_limit_bytes", destination="needed") == 3000


@pytest.mark.parametrize("command", ["collector", "serve"])
def test_metrics_are_redacted_and_passed_on(sidecar, backend, command):
    exemplar = {"traceId": "ab" * 16, "spanId": "cd" * 8, "asInt": "1"}
    user = {"key": "user", "value": {"stringValue": ADDRESS}}
    point = {"asInt": "7", "attributes": [user], "exemplars": [exemplar]}
    metric = {"name": "tickets", "sum": {"dataPoints": [point]}}
    sidecar.configure(forward=[{"endpoint": backend.urls["grpc"]}])
    with sidecar.start(command) as server:
        body = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}
        assert httpx.post(server.url("otlp_http", "/v1/metrics"), json=body).json() == {}
        server.send(calls := questions(3))
        assert server.stop() == 0
    assert backend.received[1] == calls
    ((metrics,),) = [list(METRICS.item_lists(backend.received[0]))]
    (sent,) = metrics[0].sum.data_points
    assert (sent.as_int, sent.exemplars[0].trace_id) == (7, b"\xab" * 16)
    assert sent.attributes[0].value.string_value.startswith("<EMAIL_")
    assert sidecar.json("curate", "--now")["calls"] == (3 if command == "serve" else 0)


@pytest.mark.parametrize(("listener", "path"), [("otlp_grpc", ""), ("otlp_http", "/")])
def test_tls_and_tokens_guard_the_hub(sidecar, spangate, listener, path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(ca_file := sidecar.folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(spangate.folder / "cert.pem")
    certificate.private_key_pem.write_to_path(spangate.folder / "key.pem")
    spangate.configure(tls={"cert_file": "cert.pem", "key_file": "key.pem"})
    spangate.environment |= SHARED_KEY | {"SPANGATE_INGEST_TOKEN": f"the-one-before-this,{TOKEN}"}
    with spangate.serve() as hub:
        destination = {"endpoint": f"https://{hub.addresses[listener]}{path}"}
        destination["protocol"] = listener.removeprefix("otlp_")
        trusting = {"ca_file": "ca.pem"}
        for keys, cause in [
            ({}, "certificate"),
            (trusting, ("401" if path else "unauthenticated")),
        ]:
            sidecar.configure(forward=[destination | keys])
            with sidecar.start("collector") as server:
                server.send(questions(1))
                (warning,) = eventually(lambda: server.said("cannot forward"))
            assert cause in warning["cause"].lower()
            assert ("token_env" if keys else "ca_file") in warning["hint"]

        sidecar.configure(forward=[destination | trusting | {"token_env": "HUB_TOKEN"}])
        sidecar.environment["HUB_TOKEN"] = TOKEN
        with sidecar.start("collector") as server:
            assert server.stop() == 0
        secure = ssl.create_default_context(cafile=ca_file)
        assert httpx.get(f"https://{hub.addresses['web']}/readyz", verify=secure).text == "ok\n"
        status = ["status", "--server", f"https://{hub.addresses['api']}"]
        assert "SPANGATE_CA_FILE" in sidecar.run(*status, expect=3).stderr
        sidecar.environment["SPANGATE_CA_FILE"] = str(ca_file)
        assert sidecar.json(*status)["gates"] == {}
    assert spangate.json("curate", "--now")["calls"] == 2


def test_another_redaction_key_is_reported_at_both_ends(sidecar, spangate):
    with (
        spangate.serve() as hub,
        sidecar.start("collector", "--forward", hub.url("otlp_grpc")) as server,
    ):
        server.send(questions(1))
        eventually(lambda: server.said("different redaction keys"))
        assert hub.said("different redaction keys")
        assert hub.metrics()("spangate_key_mismatches_total") == 1


def test_a_sidecar_needs_no_file_and_loads_no_store(tmp_path, backend):
    bare = Spangate(tmp_path)
    arguments = "collector", "--forward", backend.urls["grpc"]
    assert "SPANGATE_REDACTION_KEY is not set" in bare.run(*arguments, expect=3).stderr
    assert "own address" in bare.run(*arguments[:2], "localhost:4317", expect=3).stderr
    bare.environment |= {f"SPANGATE_LISTEN_{name.upper()}": at for name, at in ANY_PORTS.items()}
    bare.environment |= SHARED_KEY | {"SPANGATE_DATA_DIR": "spool", "SPANGATE_TOKEN": TOKEN}
    bare.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    with bare.start(*arguments) as server:
        server.send(questions(1))
        assert server.stop() == 0
    assert backend.headers[0]["authorization"] == f"Bearer {TOKEN}"
    assert (tmp_path / "spool" / "spool.db").exists()
    lines = (tmp_path / "serve-1.log").read_text().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "spangate_core.redact" in imported
    assert not imported & {"sqlalchemy", "spangate_gate", "numpy", "genai_prices", "rich", "httpx"}
