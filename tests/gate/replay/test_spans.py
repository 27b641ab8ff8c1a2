"""Spangate's own calls as spans."""

import asyncio
import logging
import threading

import pytest
from opentelemetry.sdk.trace import TracerProvider

from spangate_collector.pipeline import Pipeline
from spangate_core.errors import ConfigError
from tests.gate.replay.asking import until
from tests.support.backend import Answer
from tests.support.provider import error, question
from tests.support.spangate import PATIENCE
from tests.support.telemetry import acknowledge, chat, span, traces

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A slow machine must not lose spans."""
    monkeypatch.setattr("spangate_gate.replay.exporter._PATIENCE_SECONDS", PATIENCE)


def spans_in(backend):
    groups = (group for request in backend.received for group in request.resource_spans)
    return [each for group in groups for scope in group.scope_spans for each in scope.spans]


def attributes_of(exported):
    return {each.key: each.value.ListFields()[0][1] for each in exported.attributes}


@pytest.mark.parametrize("protocol", ["grpc", "http"])
async def test_each_attempt_is_a_span_without_content(replayer, provider, backend, protocol):
    refusal = error(400, message="about the hidden question")
    provider.answer = lambda body: refusal if "bad" in question(body) else "a hidden answer"
    ask = replayer({ENDPOINT: backend.urls[protocol], "OTEL_EXPORTER_OTLP_HEADERS": "team=a%20b"})
    for text in "a hidden question", "a hidden question", "a hidden bad question":
        await ask(text)
    await ask.replayer.close()
    answered, failed = spans_in(backend)
    assert (answered.name, answered.kind) == ("chat small-1", answered.SPAN_KIND_CLIENT)
    assert attributes_of(answered).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.request.model", "small-1"),
        ("gen_ai.response.model", "small-1"),
        ("gen_ai.usage.input_tokens", 100),
        ("gen_ai.usage.output_tokens", 10),
        ("spangate.cost_usd", 0.00014),
        ("spangate.gate", "g"),
        ("spangate.replay", True),
    }
    assert attributes_of(failed)["error.type"] == failed.status.message == "HTTP 400"
    assert "hidden" not in str(backend.received)
    assert backend.headers[0]["team"] == "a b"
    parent = f"00-{answered.trace_id.hex()}-{answered.span_id.hex()}-01"
    assert provider.headers[0]["traceparent"] == parent


@pytest.mark.parametrize("exporting", [True, False])
async def test_neither_our_span_nor_a_gateways_is_curated(
    replayer, provider, backend, store, clock, stored_text, exporting
):
    ask = replayer({ENDPOINT: backend.urls["grpc"]} if exporting else {})
    # As where Spangate is run inside an application that has a trace of its own.
    with TracerProvider(shutdown_on_exit=False).get_tracer("app").start_as_current_span("outer"):
        await ask()
    await ask.replayer.close()
    _, trace, parent, _ = map(bytes.fromhex, provider.headers[0]["traceparent"].split("-"))
    gateways = span(chat("a sealed question", "OK"), trace_id=trace, parent_span_id=parent)
    for request in *backend.received, traces(gateways, span(chat("a user's question", "OK"))):
        await acknowledge(store, request, clock())
    await Pipeline(ask.config, store, clock).catch_up(force=True)
    stored = await stored_text()
    assert (len(backend.received), "a user's question" in stored) == (exporting, True)
    assert "a sealed question" not in stored
    assert trace.hex() not in stored


@pytest.mark.parametrize(
    "switch", [{ENDPOINT: ""}, {"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
async def test_no_exporter_is_made_unless_asked_for(replayer, backend, monkeypatch, switch):
    monkeypatch.setattr("spangate_gate.replay.exporter._exporter", pytest.fail)
    await replayer({ENDPOINT: backend.urls["grpc"]} | switch)()


async def test_a_bad_endpoint_is_named(replayer):
    with pytest.raises(ConfigError, match=ENDPOINT):
        replayer({ENDPOINT: "http://127.0.0.1:port"})


async def test_a_collector_that_hangs_is_left_behind_and_reported_once(
    replayer, backend, caplog, monkeypatch
):
    go, over, take = threading.Event(), threading.Event(), backend.take

    def hang(*request):
        if len(backend.headers) == 2:
            go.wait(PATIENCE)
            over.set()
        return take(*request)

    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
    monkeypatch.setattr("spangate_gate.replay.exporter._PATIENCE_SECONDS", 0.1)
    backend.take, backend.answers = hang, [Answer(400)] * 2
    ask = replayer({ENDPOINT: backend.urls["http"]})
    for text in "abc":
        await ask(text)
    await until(lambda: len(backend.headers) == 2 and caplog.records)
    await ask.replayer.close()
    flushing = [each for each in threading.enumerate() if "shutdown" in each.name]
    assert [each.daemon for each in flushing] == [True]
    assert not over.is_set()
    go.set()
    await asyncio.to_thread(flushing[0].join)
    said = [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]
    assert [ENDPOINT in each for each in said] == [True]
