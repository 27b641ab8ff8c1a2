"""Batches of long prompts from the stock SDK, as a retrieval application sends them."""

import sys

import pytest
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support import overload
from tests.support.programs import free_port
from tests.support.spangate import ANY_PORTS, PATIENCE, SHARED_KEY, Spangate, eventually
from tests.support.telemetry import chat

BATCH = 512


def spangate_in(folder, **sections):
    command = Spangate(folder, listen=ANY_PORTS | {"web": f"127.0.0.1:{free_port()}"})
    command.configure(curation={"settle": "0"}, **sections)
    command.environment |= SHARED_KEY
    return command


def send(server, transport, sizes, timeout=PATIENCE):
    """All go in one batch of the default size, however slow this machine is."""
    if transport == "grpc":
        exporter = over_grpc.OTLPSpanExporter(server.url("otlp_grpc"), timeout=timeout)
    else:
        url = server.url("otlp_http", "/v1/traces")
        # Otherwise this exporter itself drops a batch of over 64 MiB.
        exporter = over_http.OTLPSpanExporter(url, timeout=timeout, max_request_size=0)
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=1000 * PATIENCE))
    documents = overload.prose(max(sizes))
    for number, size in enumerate(sizes):
        attributes = chat(f"Question {number}. {documents[:size]}", "OK")
        provider.get_tracer("test").start_span("chat", attributes=attributes).end()
    provider.force_flush(1000 * PATIENCE)
    provider.shutdown()


def calls_at(server, count):
    eventually(lambda: (server.metrics()("spangate_calls_total") or 0) >= count)
    return server.metrics()("spangate_cases")


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize(("transport", "through_sidecar"), [("grpc", True), ("http", False)])
def test_a_default_batch_of_200_kb_spans_is_taken_whole(tmp_path, transport, through_sidecar):
    with (
        spangate_in(tmp_path / "hub").serve() as hub,
        spangate_in(tmp_path / "pod").start("collector", "--forward", hub.url("otlp_grpc")) as pod,
    ):
        first = pod if through_sidecar else hub
        send(first, transport, [200 * 1024] * BATCH)
        assert calls_at(hub, BATCH) == BATCH
        assert first.metrics()("spangate_requests_refused_total") is None
        assert max(map(overload.peak_megabytes, (hub, pod))) < 500


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_a_batch_past_the_limit_is_logged_counted_and_shown(tmp_path, transport):
    command = spangate_in(tmp_path, limits={"request_size": "1MiB"})
    with command.serve() as server:
        send(server, transport, [40_000] * 100, timeout=2)
        eventually(lambda: server.metrics()("spangate_requests_refused_total", cause="too_large"))
        [line] = server.said("refused a request")
        assert "raise limits.request_size" in line["detail"]
        assert "too_large" in command.run_afresh("doctor").stdout


def test_a_hub_with_a_smaller_limit_loses_only_the_span_that_cannot_fit(tmp_path):
    sidecar = spangate_in(tmp_path / "pod")
    with (
        spangate_in(tmp_path / "hub", limits={"request_size": "256KiB"}).serve() as hub,
        sidecar.start("collector", "--forward", hub.url("otlp_grpc")) as pod,
    ):
        send(pod, "grpc", [*[8000] * 100, 300_000, *[8000] * 100])
        assert calls_at(hub, 200) == 200
        assert pod.metrics()("spangate_forward_requests_total", outcome="refused") == 1
        assert pod.said("a single span or record is too large")
        assert "1 request could not be forwarded to hub" in sidecar.run_afresh("doctor").stdout
