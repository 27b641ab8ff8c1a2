"""Both receivers, through real sockets, in front of a real store."""

import base64
import contextlib
import copy
import gzip
import json
import socket
import zlib

import grpc
import httpx
import pytest
import zstandard
from google.protobuf import json_format
from google.rpc import code_pb2, error_details_pb2, status_pb2
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from prometheus_client import CollectorRegistry

from spangate_collector.forward.stored import StoredOutbox
from spangate_collector.otlp.receivers import receive
from spangate_collector.otlp.signals import SIGNALS
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError
from spangate_core.logs import JsonFormatter
from spangate_core.store import Lane
from spangate_core.store.intake import spool
from tests.support.overload import field
from tests.support.telemetry import chat, details, logs, signal_of, span, traces

JSON, PROTOBUF = "application/json", "application/x-protobuf"
KEY = b"a key for the tests"
LISTEN = {"otlp_grpc": "127.0.0.1:0", "otlp_http": "127.0.0.1:0"}
PRIVATE = "ada@example.com"
LIMIT = 2**16
TRANSPORTS = pytest.mark.parametrize("transport", ["grpc", "http"])


class Sender:
    def __init__(self, http, channel, registry, store):
        self.http, self._channel, self._registry, self._store = http, channel, registry, store

    async def post(self, body, kind=PROTOBUF, signal="traces", encoding="identity"):
        headers = {"content-type": kind, "content-encoding": encoding}
        return await self.http.post(f"/v1/{signal}", content=body, headers=headers)

    async def export(self, transport, body, signal="traces", *, zipped=False):
        """Return the response, or the refusal's google.rpc.Status."""
        if not isinstance(body, bytes):
            body, signal = body.SerializeToString(), signal_of(body)
        if transport == "http":
            body, encoding = (gzip.compress(body), "gzip") if zipped else (body, "identity")
            reply = await self.post(body, PROTOBUF, signal, encoding)
            kind = SIGNALS[signal].response if reply.status_code == 200 else status_pb2.Status
            return kind.FromString(reply.content)
        method = self._channel.unary_unary(f"/{SIGNALS[signal].service}/Export")
        try:
            reply = await method(body, compression=grpc.Compression.Gzip if zipped else None)
        except grpc.aio.AioRpcError as error:
            packed = error.trailing_metadata().get("grpc-status-details-bin", b"")
            status = status_pb2.Status.FromString(packed)
            status.code, status.message = error.code().value[0], error.details()
            return status
        return SIGNALS[signal].response.FromString(reply)

    async def spooled(self):
        return [
            SIGNALS[each.signal].request.FromString(zstandard.decompress(each.request))
            for each in await self._store.read(spool.oldest, 2**30, 2**30)
        ]

    def count(self, name, **labels):
        return self._registry.get_sample_value(f"spangate_{name}_total", labels)


def receiving(config, store, registry, clock):
    settings, outbox = Settings(config), StoredOutbox(store, clock)

    async def push(signal, request):
        return await outbox.push(config, signal, *request.parts) is not None

    return receive(lambda: settings, KEY, push, registry)


@pytest.fixture
async def start(configure, store, clock):
    async with contextlib.AsyncExitStack() as stack:

        async def start(**limits):
            config = configure(listen=LISTEN, limits={"request_size": LIMIT} | limits)
            registry, enter = CollectorRegistry(), stack.enter_async_context
            at = await enter(receiving(config, store, registry, clock))
            # Loading the certificates would take longer than the test, and this is plain HTTP.
            http = httpx.AsyncClient(base_url=f"http://{at['otlp_http']}", verify=False)
            channel = grpc.aio.insecure_channel(str(at["otlp_grpc"]))
            return Sender(await enter(http), await enter(channel), registry, store)

        yield start


@pytest.fixture
async def sender(start):
    return await start()


def as_json(request):
    """OTLP/JSON as the specification has it: ids in hex of either case, and enums as numbers."""

    def with_hex(found):
        ids = {k: base64.b64decode(v).hex().upper() for k, v in found.items() if k.endswith("Id")}
        return found | ids

    text = json_format.MessageToJson(request, use_integers_for_enums=True)
    return json.loads(text, object_hook=with_hex)


def spans_in(document):
    return document["resourceSpans"][0]["scopeSpans"][0]["spans"]


def nested(levels):
    """A span's attribute of arrays within arrays."""
    value = field(1, b"x")
    for _ in range(levels):
        value = field(5, field(1, value))
    return field(9, field(1, b"deep") + field(2, value))


def retry_delay(status):
    retry = error_details_pb2.RetryInfo()
    return retry.retry_delay.seconds if any(d.Unpack(retry) for d in status.details) else None


def logged(caplog):
    ours = [record for record in caplog.records if record.name != "httpx"]
    return [json.loads(JsonFormatter().format(record)) for record in ours]


@TRANSPORTS
async def test_what_is_acknowledged_is_in_the_spool_and_counted(sender, transport):
    call = span(chat("Hi", "Hello"))
    requests = [traces(call, span()), logs(details(call, chat()))]
    for zipped in (False, True):
        for request in requests:
            reply = await sender.export(transport, request, zipped=zipped)
            assert reply == SIGNALS[signal_of(request)].response()
    assert await sender.spooled() == requests * 2
    assert sender.count("spans_received", transport=transport) == 4
    assert sender.count("log_records_received", transport=transport) == 2
    assert sender.count("spans_received", transport={"grpc": "http"}.get(transport, "grpc")) == 0


async def test_json_and_protobuf_give_the_same_request_in_every_encoding(sender):
    root = span()
    call = span(chat("Hi"), parent=root, links=[Span.Link(trace_id=b"\xab" * 16)], kind=3)
    packers = {"identity": bytes, "gzip": gzip.compress, "deflate": zlib.compress}
    sent = []
    for request in traces(call, root), logs(details(call, chat("Hi", structured=True))):
        bodies = [
            (PROTOBUF, request.SerializeToString()),
            (JSON, json.dumps(as_json(request) | {"fromTheFuture": 1}).encode()),
            (JSON, json_format.MessageToJson(request).encode("utf-8-sig")),  # Ids in base64.
        ]
        for kind, body in bodies:
            for encoding, pack in (packers | {"zstd": zstandard.compress}).items():
                reply = await sender.post(pack(body), kind, signal_of(request), encoding)
                assert (reply.status_code, reply.headers["content-type"]) == (200, kind)
                assert reply.content == (b"{}" if kind == JSON else b"")
                sent.append(request)
    assert await sender.spooled() == sent


async def test_empty_requests_and_metrics_are_accepted_and_not_kept(sender):
    metrics = ExportMetricsServiceRequest(resource_metrics=[{"schema_url": "x"}])
    for transport in ("grpc", "http"):
        assert await sender.export(transport, b"") == SIGNALS["traces"].response()
        reply = await sender.export(transport, metrics.SerializeToString(), "metrics")
        assert reply == SIGNALS["metrics"].response()
    for body in (b"", b"{}", b'{"resourceSpans": [], "fromTheFuture": 1}'):
        assert (await sender.post(body, f"{JSON}; charset=utf-8")).status_code == 200
    assert await sender.spooled() == []


async def test_http_refusals_say_why_in_a_status_and_quote_nothing(sender, caplog):
    text = PRIVATE.encode()
    whole = traces(span({"user": PRIVATE})).SerializeToString()
    refusals = [
        (400, "not a protobuf ExportTraceServiceRequest", text, PROTOBUF),
        (400, "not a protobuf", whole[:-3], PROTOBUF),
        (400, "send Content-Type: application/json", b'{"to": "%b"}' % text, PROTOBUF),
        (400, "line 1, column 8", b'{"to": %b}' % text, JSON),
        (400, "nesting too deep", b"[" * 30_000 + b"]" * 30_000, JSON),
        (400, 'a list under "resourceSpans"', b'["%b"]' % text, JSON),
        (400, 'a list under "scopeSpans"', b'{"resourceSpans": ["%b"]}' % text, JSON),
        (400, "Send it to /v1/logs", b'{"resourceLogs": []}', JSON),
        (400, "not whole gzip", text, PROTOBUF, "traces", "gzip"),
        (400, "not whole gzip", gzip.compress(whole)[:-4], PROTOBUF, "traces", "gzip"),
        (400, "not whole deflate", zlib.compress(whole)[:-4], PROTOBUF, "traces", "deflate"),
        (400, "not whole zstd", zstandard.compress(whole)[:-4], PROTOBUF, "traces", "zstd"),
        (404, "/v1/traces, /v1/logs", whole, PROTOBUF, PRIVATE),
        (413, "limits.request_size", b" " * (LIMIT + 1), JSON),
        (415, "Content-Type must be", whole, PRIVATE),
        (415, "Content-Encoding must be", whole, PROTOBUF, "traces", PRIVATE),
    ]
    codes = {404: code_pb2.UNIMPLEMENTED, 413: code_pb2.RESOURCE_EXHAUSTED}
    for http_status, words, body, kind, *rest in refusals:
        reply = await sender.post(body, kind, *rest)
        assert reply.headers["content-type"] == (PROTOBUF if kind == PROTOBUF else JSON)
        if kind == PROTOBUF:
            status = status_pb2.Status.FromString(reply.content)
        else:
            status = json_format.Parse(reply.content, status_pb2.Status())
        assert words in status.message
        assert reply.status_code == http_status
        assert status.code == codes.get(http_status, code_pb2.INVALID_ARGUMENT)
        assert (reply.headers.get("retry-after"), retry_delay(status)) == (None, None)
        assert text not in reply.content
    reply = await sender.http.get("/v1/traces")
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST")

    assert await sender.spooled() == []
    assert sender.count("requests_refused", transport="http", cause="malformed") == 12
    causes = ["malformed", "not_found", "too_large", "unsupported", "wrong_method"]
    assert [line["cause"] for line in logged(caplog)] == causes
    assert PRIVATE not in str(logged(caplog))


async def test_grpc_refuses_what_is_not_protobuf(sender):
    status = await sender.export("grpc", PRIVATE.encode())
    assert (status.code, retry_delay(status)) == (code_pb2.INVALID_ARGUMENT, None)
    assert status.message == "the body is not a protobuf ExportTraceServiceRequest."
    assert sender.count("requests_refused", transport="grpc", cause="malformed") == 1


async def test_the_limit_applies_after_decompression(sender):
    large = traces(span({"text": "a" * LIMIT}))
    for transport in ("grpc", "http"):
        for zipped in (False, True):
            status = await sender.export(transport, large, zipped=zipped)
            assert (status.code, retry_delay(status)) == (code_pb2.RESOURCE_EXHAUSTED, None)
    for encoding, pack in ("deflate", zlib.compress), ("zstd", zstandard.compress):
        for size, http_status in (LIMIT, 200), (LIMIT + 1, 413):
            reply = await sender.post(pack(b"{}".ljust(size)), JSON, encoding=encoding)
            assert reply.status_code == http_status
    assert await sender.spooled() == []


@TRANSPORTS
async def test_a_bad_protobuf_span_costs_only_itself(sender, transport):
    def raw(**fields):
        return span(**fields).SerializeToString()

    faults = [
        ("all-zero", raw(trace_id=bytes(16))),
        ("missing", raw(span_id=b"")),
        ("trace id that is not 16 bytes", raw(trace_id=PRIVATE.encode())),
        ("span id that is not 8 bytes", raw(links=[Span.Link(span_id=PRIVATE.encode())])),
        ("parent span id", raw(parent_span_id=PRIVATE.encode())),
        ("not UTF-8", raw() + field(5, b"\xff" + PRIVATE.encode())),
        # Too deep only inside its request, and too deep by itself.
        ("too deep", raw() + nested(49)),
        ("too deep", raw() + nested(500)),
    ]
    good = span(), span()
    for cause, bad in faults:
        items = good[0].SerializeToString(), bad, good[1].SerializeToString()
        body = field(1, field(2, b"".join(field(2, item) for item in items)))
        partial = (await sender.export(transport, body)).partial_success
        assert partial.rejected_spans == 1
        assert cause in partial.error_message
        assert PRIVATE not in partial.error_message
    kept = [tuple(each.resource_spans[0].scope_spans[0].spans) for each in await sender.spooled()]
    assert kept == [good] * len(faults)
    assert sender.count("items_rejected", signal="traces") == len(faults)
    assert sender.count("spans_received", transport=transport) == 2 * len(faults)


async def test_a_log_record_may_lack_ids_but_not_have_bad_ones(sender):
    untraced, bad = details(Span(), chat()), details(Span(span_id=b"short"), chat())
    reply = await sender.export("grpc", logs(bad, untraced))
    assert reply.partial_success.rejected_log_records == 1
    assert await sender.spooled() == [logs(untraced)]


async def test_a_bad_json_span_costs_only_itself(sender):
    deep = {"stringValue": "x"}
    for _ in range(60):
        deep = {"arrayValue": {"values": [deep]}}
    faults = [
        ("not hex", {"traceId": PRIVATE}),
        ("not hex", {"spanId": 7}),
        ("not 16 bytes", {"traceId": "abcd"}),
        ("wrong type", {"startTimeUnixNano": PRIVATE}),
        ("wrong type", {"attributes": {"user": PRIVATE}}),
        ("out of range", {"endTimeUnixNano": 2**64}),
        ("not UTF-8", {"name": "caf\udce9"}),
        ("too deep", {"attributes": [{"key": "deep", "value": deep}]}),
    ]
    good = traces(span())
    for cause, change in faults:
        document = as_json(good)
        spans_in(document).insert(0, as_json(span()) | change)
        body = json.dumps(document, ensure_ascii=False).encode(errors="surrogateescape")
        reply = await sender.post(body, JSON)
        assert reply.json()["partialSuccess"]["rejectedSpans"] == "1"
        assert cause in reply.json()["partialSuccess"]["errorMessage"]
        assert PRIVATE not in reply.text
    assert await sender.spooled() == [good] * len(faults)


async def test_no_json_value_in_any_place_is_an_internal_fault(sender):
    """That would be a 503, which the sender retries in vain."""
    attributes = {"text": "a", "count": 1, "share": 0.5, "raw": b"a", "list": [{"flag": True}]}
    document = as_json(traces(span(attributes, kind=3, status={"code": 2}, links=[Span.Link()])))

    def variants(value, odd):
        yield odd
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                for variant in variants(value[key], odd):
                    (changed := copy.copy(value))[key] = variant
                    yield changed

    for odd in (None, 1e300, 10**400, "\udce9", [[]], {"\udce9": 1}):
        # All spans in one request, then each level of the envelope on its own.
        envelope = document["resourceSpans"][0]
        spans = list(variants(spans_in(document)[0], odd))
        bodies = [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]
        bodies += variants({"resourceSpans": [envelope | {"scopeSpans": [{"spans": []}]}]}, odd)
        for body in bodies:
            assert (await sender.post(json.dumps(body), JSON)).status_code in (200, 400)


async def test_nul_nan_and_half_an_emoji_end_as_a_case(sender, timeline):
    odd = {"spangate.task": "a\0b", "gen_ai.conversation.id": "c\0", "cut": "HALF", "score": 0.125}
    odd |= {"gen_ai.request.temperature": 0.125, "gen_ai.usage.output_tokens": 0.125}
    body = json.dumps(as_json(traces(span(chat("A \0 B", "\0", model="m\0") | odd))))
    reply = await sender.post(body.replace("0.125", "NaN").replace("HALF", r"x\ud83d"), JSON)
    assert reply.json() == {}
    assert await timeline.after(10) == 1
    [filed] = await timeline.filed()
    assert filed.case
    assert filed.call.request.messages == [{"role": "user", "content": "A \0 B"}]
    assert (filed.call.request.params, filed.call.usage.output_tokens) == ({}, None)
    assert filed.call.attributes["cut"] == "x\ufffd"


@TRANSPORTS
async def test_only_redacted_text_is_spooled(sender, transport):
    call = span(chat(f"I am {PRIVATE}"), name=PRIVATE)
    await sender.export(transport, traces(call))
    await sender.export(transport, logs(details(call, chat(PRIVATE, structured=True))))
    kept = str(await sender.spooled())
    assert (kept.count("<EMAIL_"), kept.count("example.com")) == (3, 0)
    assert sender.count("redactions", rule="email") == 3
    assert sender.count("redactions", rule="card") == 0


async def assert_retryable(sender, request, words):
    for transport in ("grpc", "http"):
        status = await sender.export(transport, request)
        assert (status.code, retry_delay(status)) == (code_pb2.UNAVAILABLE, 1)
        assert words in status.message
        assert PRIVATE not in status.message
    reply = await sender.post(request.SerializeToString())
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert sender.count("spans_received", transport="http") == 0


async def test_a_full_spool_is_retryable_until_it_drains(start, timeline):
    sender = await start(spool_size=1024)
    first, second = traces(*(span() for _ in range(500))), traces(span())
    await sender.export("grpc", first)
    await assert_retryable(sender, second, "limits.spool_size")
    assert await sender.spooled() == [first]
    await timeline.after(0)
    await sender.export("http", second)
    assert await sender.spooled() == [second]


async def test_an_unwritable_store_is_retryable(sender, store, caplog):
    def make_read_only(connection):
        # Outlives the transaction on the pool's one connection.
        sqlite = connection.dialect.name == "sqlite"
        setting = "PRAGMA query_only = ON" if sqlite else "SET default_transaction_read_only = on"
        connection.exec_driver_sql(setting)

    await store.commit(Lane.SCHEMA, make_read_only)
    await assert_retryable(sender, traces(span()), "the store cannot be written")
    assert await sender.spooled() == []
    [line] = logged(caplog)
    assert "readonly" in line["error"].replace("-", "")


async def test_an_internal_fault_is_retryable_and_quotes_nothing(sender, monkeypatch, caplog):
    def fail(_self, request):
        raise ValueError(str(request))

    monkeypatch.setattr("spangate_collector.otlp.redaction.OtlpRedactor.redact", fail)
    await assert_retryable(sender, traces(span(name=PRIVATE)), "an internal fault")
    assert await sender.spooled() == []
    assert logged(caplog)[0]["error"] == "ValueError"
    assert PRIVATE not in str(logged(caplog))


@pytest.mark.parametrize("name", LISTEN)
async def test_a_port_in_use_names_its_key(configure, store, clock, name):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = configure(listen=LISTEN | {name: f"127.0.0.1:{taken.getsockname()[1]}"})
        with pytest.raises(ConfigError, match=rf"already in use.*change listen\.{name}"):
            async with receiving(config, store, CollectorRegistry(), clock):
                pass


async def test_the_langfuse_sdk_has_its_own_path_and_sends_its_secret_key(configure):
    token, pushed = "t" * 16, []
    settings = Settings(configure(listen=LISTEN), {"SPANGATE_INGEST_TOKEN": token})

    async def push(signal, request):
        pushed.append(request)
        return True

    body = gzip.compress(traces(span(chat())).SerializeToString())
    headers = {"content-type": PROTOBUF, "content-encoding": "gzip"}
    async with (
        receive(lambda: settings, KEY, push, CollectorRegistry()) as at,
        httpx.AsyncClient(headers=headers, verify=False) as http,
    ):
        url = f"http://{at['otlp_http']}/api/public/otel/v1/traces"
        for secret, status in ("wrong", 401), (token, 200):
            reply = await http.post(url, content=body, auth=("public", secret))
            assert reply.status_code == status
    assert len(pushed) == 1


async def test_grpc_sent_to_the_http_port_is_named(sender, caplog):
    async with grpc.aio.insecure_channel(sender.http.base_url.netloc.decode()) as channel:
        with pytest.raises(grpc.aio.AioRpcError):
            await channel.unary_unary(f"/{SIGNALS['traces'].service}/Export")(b"")
    details = [getattr(record, "detail", None) for record in caplog.records]
    assert "this is gRPC. Send it to listen.otlp_grpc." in details
