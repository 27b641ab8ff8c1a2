"""Measure the peak memory of a sidecar and a hub at and past the default limits, on Linux.

Usage: .venv/bin/python -m benchmarks.bounds [sidecar|hub] [WORD ...]

Each scenario, or each with a WORD in its name, gets a new process. The peak is read once all that
was accepted has been forwarded or curated. The senders need 4 GB, since gRPC copies each request,
and `ulimit -n` must be over 5,000.
"""

import asyncio
import contextlib
import functools
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

import grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.otlp import bounds
from spangate_collector.otlp.signals import TRACES
from spangate_core.config import Config
from tests.support import overload
from tests.support.overload import JSON, PROTOBUF, at_once, export, field, good, post, request_of
from tests.support.spangate import SHARED_KEY, Server, Spangate, eventually
from tests.support.telemetry import chat, key_values, span, traces

_SIZE, _LARGEST = 16 * 2**20, Config().limits.request_size
_BOMBS, _LARGEST_SENDERS = 20, 6
_SENDERS, _SERVICES, _SERVICES_A_REQUEST = 200, 1_000_000, 500
_CONNECTIONS = 5000
_PATIENCE = 7200

Answers = Counter[object]
Scenario = Callable[[str, str], Awaitable[Answers]]


def _http(make: Callable[[], bytes], count: int = 1, *headers: str) -> Scenario:
    return lambda http, _rpc: at_once(count, post, http, make(), *headers)


def _grpc(make: Callable[[], bytes], count: int, *compression: grpc.Compression) -> Scenario:
    return lambda _http, rpc: at_once(count, export, rpc, make(), *compression)


def _bomb(encoding: str) -> Scenario:
    return _http(lambda: overload.bomb(encoding, 1024), _BOMBS, PROTOBUF, encoding)


@functools.cache
def _full() -> bytes:
    return overload.chats(_SIZE).SerializeToString()


def _retrievals(count: int = 512, **trace: bytes) -> bytes:
    prompts = (f"{n} {overload.prose(200 * 1024, n % 8)}" for n in range(count))
    return traces(*(span(chat(prompt, "OK"), **trace) for prompt in prompts)).SerializeToString()


def _long_prompts() -> bytes:
    prompts = (
        overload.prose(bounds.MAX_TEXT_BYTES - 1000, n)
        for n in range(_SIZE // bounds.MAX_TEXT_BYTES)
    )
    return traces(*(span(chat(prompt, "OK")) for prompt in prompts)).SerializeToString()


def _most_values() -> bytes:
    """As many spans and attributes as are allowed."""
    each = bounds.MAX_VALUES // bounds.MAX_ITEMS
    labels = Span(attributes=key_values({f"a{n}": n for n in range(each)})).SerializeToString()
    return request_of(*(good(labels) for _ in range(bounds.MAX_ITEMS)))


def _dense_text() -> bytes:
    """Redaction takes a JSON attribute apart if it may hold something to replace."""
    text = json.dumps(["a@example.com", *[[]] * (bounds.MAX_TEXT_BYTES // 4 - 100)])
    return traces(span({"text": text})).SerializeToString()


def _json(stray: str = "", size: int = _SIZE, prompt: int = 3000) -> bytes:
    def one(n: int) -> object:
        pairs = chat(overload.prose(prompt, n), overload.prose(700, -n)).items()
        values = [{"key": key, "value": {"stringValue": str(value)}} for key, value in pairs]
        return {"traceId": f"{n:032x}", "spanId": f"{n:016x}", "name": stray, "attributes": values}

    spans = [one(n) for n in range(1, size // (len(json.dumps(one(1))) + 4))]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


async def _slow(http: str, rpc: str) -> Answers:
    body = overload.chats(2**20).SerializeToString()
    async with overload.stalled(http, rpc, _SENDERS, _SIZE):
        await asyncio.sleep(1)
        return Counter([await send(to, body) for send, to in [(post, http), (export, rpc)] * 3])


async def _crowd_and_costly(http: str, rpc: str) -> Answers:
    """The crowd keeps sending until each kind of costly request has been kept in its midst."""
    answers: Answers = Counter()
    costly = (_json("😀\ud83d"), JSON), (_dense_text(), PROTOBUF), (_most_values(), PROTOBUF)
    done = asyncio.Event()

    async def crowd() -> None:
        while not done.is_set():
            status = await export(rpc, _full())
            answers[status] += 1

    sending = asyncio.gather(*(crowd() for _ in range(_SENDERS)))
    for body, kind in costly:
        enough = answers[HTTPStatus.OK] + 2
        while answers[HTTPStatus.OK] < enough:
            answers.update(await at_once(_SENDERS // 10, post, http, body, kind))
    done.set()
    await sending
    return answers


async def _connected(_http: str, rpc: str) -> Answers:
    """As sidecars are: each has sent a request, and keeps its connection."""
    answers: Answers = Counter()
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(_CONNECTIONS):
            channel = await stack.enter_async_context(overload.channel_to(rpc))
            answers[(await channel.unary_unary(overload.EXPORT)(b"").code()).name] += 1
    return answers


async def _services(http: str, _rpc: str) -> Answers:
    answers: Answers = Counter()
    for start in range(0, _SERVICES, _SERVICES_A_REQUEST):
        body = overload.services(range(start, start + _SERVICES_A_REQUEST))
        answers[await post(http, body)] += 1
    return answers


_SCENARIOS: dict[str, Scenario] = {
    "an empty request": _http(bytes),
    "512 spans of 200 KB, HTTP": _http(_retrievals),
    "512 spans of 200 KB, gRPC": _grpc(_retrievals, 1),
    "512 spans of 200 KB in one trace": _http(lambda: _retrievals(trace_id=b"t" * 16)),
    "the largest JSON, with half an emoji": _http(
        lambda: _json("😀\ud83d", _LARGEST - 2**20, 200_000), 1, JSON
    ),
    "6 of the largest at once, gRPC": _grpc(lambda: _retrievals(650), _LARGEST_SENDERS),
    "16 MiB of 4 KB spans": _http(_full),
    "16 MiB of 8 MiB prompts": _http(_long_prompts),
    "one request of the most spans and values": _http(_most_values),
    "one attribute of 8 MiB of dense JSON": _http(_dense_text),
    "16 MiB of JSON": _http(_json, 1, JSON),
    "16 MiB of JSON with half an emoji": _http(lambda: _json("😀\ud83d"), 1, JSON),
    "200 requests of 16 MiB, HTTP": _http(_full, _SENDERS),
    "200 requests of 16 MiB, gRPC": _grpc(_full, _SENDERS),
    "a crowd over gRPC, beside costly requests": _crowd_and_costly,
    "a crowd of costly requests, gRPC": _grpc(lambda: _dense_text() + _dense_text(), _SENDERS),
    "20 bombs of 1 GiB, gzip": _bomb("gzip"),
    "20 bombs of 1 GiB, deflate": _bomb("deflate"),
    "20 bombs of 1 GiB, zstd": _bomb("zstd"),
    "one bomb of 1 GiB, gRPC gzip": _grpc(lambda: bytes(2**30), 1, grpc.Compression.Gzip),
    "8 million empty spans": _http(lambda: field(1, field(2, b"\x12\0" * (_SIZE // 2 - 8)))),
    "8 million empty attributes": _http(
        lambda: request_of(*(good(b"\x4a\0" * (_SIZE // 128 - 40)) for _ in range(64)))
    ),
    "5 million empty JSON objects": _http(lambda: b"[%b{}]" % (b"{}," * 5_000_000), 1, JSON),
    "800 slow connections, and six good requests": _slow,
    "5,000 idle gRPC connections": _connected,
    "a million service names": _services,
}


@contextlib.contextmanager
def _sink() -> Iterator[str]:
    """A destination that takes everything and keeps nothing."""
    server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", -1)])
    methods = {"Export": grpc.unary_unary_rpc_method_handler(lambda _body, _context: b"")}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(TRACES.service, methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


def _measure(role: str, scenario: Scenario) -> tuple[float, Answers]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def start(name: str, *arguments: str) -> Server:
            command = Spangate(Path(folder) / name)
            command.configure(curation={"settle": "0"})
            command.environment |= SHARED_KEY
            return stack.enter_context(command.start(*arguments))

        if role == "sidecar":
            server = start(role, "collector", "--forward", stack.enter_context(_sink()))
        else:
            server = start(role, "serve")
        at = server.addresses
        answers = asyncio.run(scenario(at["otlp_http"], at["otlp_grpc"]))
        eventually(lambda: not server.metrics()("spangate_spool_bytes"), _PATIENCE)
        if role == "hub":
            # Its requests are taken in order, so this call is curated after all before it.
            server.send(traces(span(chat("Last", "OK") | {"spangate.task": "(other)"})))
            eventually(lambda: not server.metrics()("spangate_spool_bytes"), _PATIENCE)
            eventually(lambda: server.metrics()("spangate_calls_total", task="(other)"), _PATIENCE)
        return overload.peak_megabytes(server), answers


def main() -> None:
    roles = [role for role in ("sidecar", "hub") if role in sys.argv] or ["sidecar", "hub"]
    words = [word for word in sys.argv[1:] if word not in roles]
    for name, scenario in _SCENARIOS.items():
        for role in roles if not words or any(word in name for word in words) else ():
            megabytes, answers = _measure(role, scenario)
            print(f"{name:46}{role:8}{megabytes:5.0f} MB  {dict(answers)}", flush=True)


if __name__ == "__main__":
    main()
