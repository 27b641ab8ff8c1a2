"""Real processes at and past their limits. benchmarks/bounds.py has the same at full size."""

import asyncio
import contextlib
import json
import socket
import sys

import grpc
import httpx
import pytest

from spangate_collector.otlp.signals import TRACES
from spangate_core.net.serving import MAX_CONNECTIONS
from tests.support import overload
from tests.support.overload import JSON, PROTOBUF, at_once, export, field, good, post, request_of
from tests.support.spangate import PATIENCE, SHARED_KEY, Spangate, eventually
from tests.support.telemetry import chat, span, traces

SIZE = 2 * 2**20
#: Megabytes above idle. Without its bound, each case below takes more.
GROWTH = 120
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")


def spangate_in(folder, **sections):
    command = Spangate(folder)
    command.configure(**sections)
    command.environment |= SHARED_KEY
    return command


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A sidecar in front of a hub, with the same limits."""
    limits, tasks = {"request_size": SIZE, "tasks": 20, "models": 20}, {"long": {}}
    hub, sidecar = (
        spangate_in(
            tmp_path_factory.mktemp(name), limits=limits, tasks=tasks, curation={"settle": "0"}
        )
        for name in ("hub", "sidecar")
    )
    with (
        hub.serve() as at_hub,
        sidecar.start("collector", "--forward", at_hub.url("otlp_grpc")) as at_sidecar,
    ):
        yield at_sidecar, at_hub, hub


@pytest.fixture
def sidecar(pair):
    """It must stay within its memory, and still take a request afterwards."""
    server = pair[0]
    before = server.metrics()("process_resident_memory_bytes") / 1e6
    yield server
    server.send(traces(span()))
    assert overload.peak_megabytes(server) < before + GROWTH


def addresses(server):
    return server.addresses["otlp_http"], server.addresses["otlp_grpc"]


def test_a_1_mb_prompt_becomes_a_case(pair):
    sidecar, hub, command = pair
    prompt = overload.prose(10**6)
    sidecar.send(traces(span(chat(prompt, "OK")), service="long"))
    eventually(lambda: hub.metrics()("spangate_cases", task="long"))
    kept = prompt in json.dumps(command.calls("long", "--reason", "a test"))
    assert kept  # Apart, or a failure would print the prompt.


def test_the_hub_takes_all_that_the_sidecar_acknowledged(pair):
    sidecar, hub, _ = pair
    # Within the limit by a few bytes, until each address becomes a longer placeholder.
    grows = span({"to": "a@example.com " * 100, "rest": " " * (SIZE - 2000)})
    call = span(chat("Hi", "Hello", model="kept"), name="beside it")
    request = traces(grows, call)
    grows.attributes[1].value.string_value += " " * (SIZE - request.ByteSize() - 8)
    partial = TRACES.response.FromString(sidecar.post(traces(grows, call)).content).partial_success
    assert (partial.rejected_spans, "limits.request_size" in partial.error_message) == (1, True)
    [warning] = sidecar.said("rejected part of a request")
    assert "limits.request_size" in warning["detail"]
    eventually(lambda: sidecar.metrics()("spangate_spool_bytes") == 0)
    assert sidecar.metrics()("spangate_forward_requests_total", outcome="refused") == 0
    assert hub.metrics()("spangate_items_rejected_total") == 0


def test_names_from_telemetry_make_few_series(pair):
    _, hub, _ = pair
    before, sizes = hub.metrics()("spangate_calls_total") or 0, []
    for done in 200, 400:
        body = overload.services(range(done - 200, done))
        assert asyncio.run(post(addresses(hub)[0], body)) == 200
        eventually(lambda done=done: hub.metrics()("spangate_calls_total") >= before + done)
        sizes.append(len(hub.metrics().samples))
    assert sizes[0] == sizes[1]
    for label in ("task", "model"):
        assert len({sample.labels.get(label) for sample in hub.metrics().samples} - {None}) <= 23


@on_linux
async def test_200_full_requests_at_once(sidecar):
    http, rpc = addresses(sidecar)
    # Rejected for its id, so that the time goes into receiving and not into redacting.
    body = request_of(field(5, b" " * (SIZE - 100)))
    assert {200} <= set(await at_once(200, post, http, body)) <= {200, 503}
    assert {"OK"} <= set(await at_once(200, export, rpc, body)) <= {"OK", "UNAVAILABLE"}


@on_linux
async def test_compression_bombs(sidecar):
    http, rpc = addresses(sidecar)
    for encoding in ("gzip", "deflate", "zstd"):
        bomb = overload.bomb(encoding, 250 if encoding == "zstd" else 150)
        assert await post(http, bomb, PROTOBUF, encoding) == 413
    assert await at_once(100, post, http, bomb, PROTOBUF, "zstd") == {413: 100}
    assert await export(rpc, bytes(150 * 2**20), grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
    assert (
        await export(rpc, request_of(good(field(5, b" " * 9999))), grpc.Compression.Deflate) == "OK"
    )
    assert sidecar.metrics()("spangate_requests_refused_total", transport="grpc", cause="too_large")


@on_linux
async def test_requests_that_decode_to_far_more_than_their_size(sidecar):
    http, rpc = addresses(sidecar)
    empty_spans = field(1, field(2, b"\x12\0" * (SIZE // 2 - 8)))
    assert await post(http, empty_spans) == 413
    assert await export(rpc, empty_spans) == "RESOURCE_EXHAUSTED"
    spans = b'{"resourceSpans": [{"scopeSpans": [{"spans": [%b{}]}]}]}' % (b"{}," * 690_000)
    assert await post(http, spans, JSON) == 413

    async with grpc.aio.insecure_channel(rpc) as channel:
        reply = await channel.unary_unary(overload.EXPORT)(
            request_of(good(b"\x6a\0" * 10**6), good())
        )
    partial = TRACES.response.FromString(reply).partial_success
    assert (partial.rejected_spans, "limit of 400,000" in partial.error_message) == (1, True)


@on_linux
async def test_stalled_senders_do_not_starve_good_ones(sidecar):
    http, rpc = addresses(sidecar)
    body = request_of(good(field(5, b" " * 200_000)))
    async with asyncio.timeout(50), overload.stalled(http, rpc, 30, SIZE):
        # As exporters do. The stalled would hold their room for 60 s each.
        for send, to, fine in (post, http, 200), (export, rpc, "OK"):
            while (status := await send(to, body)) != fine:
                assert status in (503, "UNAVAILABLE")


def test_idle_connections_give_way_to_new_ones(pair):
    host, port = addresses(pair[0])[0].split(":")
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection((host, int(port)), PATIENCE))
            for _ in range(MAX_CONNECTIONS)
        ]
        assert httpx.post(pair[0].url("otlp_http", "/v1/logs"), json={}).status_code == 200
        assert idle[0].recv(1) == b""
