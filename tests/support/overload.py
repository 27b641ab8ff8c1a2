"""Requests at and past the limits, senders that crowd a server, and its peak memory on Linux."""

import asyncio
import contextlib
import random
import re
import zlib
from collections import Counter
from pathlib import Path

import grpc
import zstandard

from spangate_collector.otlp.signals import TRACES
from tests.support.spangate import PATIENCE
from tests.support.telemetry import chat, span, traces

JSON, PROTOBUF = "application/json", "application/x-protobuf"
EXPORT = f"/{TRACES.service}/Export"
_WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 7)) for n in range(2000)]


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def field(number, payload):
    """Write one length-delimited protobuf field, whatever it holds."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def request_of(*items):
    """A binary request of items that are already binary."""
    return field(1, field(2, b"".join(field(2, item) for item in items)))


def good(extra=b""):
    """A binary span, with further fields."""
    return span().SerializeToString() + extra


def prose(size, seed=0):
    return " ".join(random.Random(seed).choices(_WORDS, k=size // 5))[:size]


def chats(size):
    """A request of distinct 4 KB chat spans, just under `size` bytes."""

    def one(n):
        return span(chat(prose(3000, n), prose(700, -n)))

    return traces(*map(one, range(1, (size - 100) // (one(1).ByteSize() + 4) + 1)))


def services(numbers):
    """A request with a call and a model for each service. Binary requests join end to end."""
    name, ids = "n" * 15, {"trace_id": b"T" * 16, "span_id": b"S" * 8}
    form = traces(span(chat(name, "OK", model=name), **ids), service=name).SerializeToString()
    return b"".join(
        form.replace(name.encode(), b"service-%07d" % n).replace(b"T" * 16, b"%016d" % n)
        for n in numbers
    )


def bomb(encoding, megabytes):
    packers = {
        "gzip": lambda: zlib.compressobj(1, wbits=31),
        "deflate": lambda: zlib.compressobj(1),
        "zstd": lambda: zstandard.ZstdCompressor().compressobj(),
    }
    packer, zeros = packers[encoding](), bytes(2**20)
    return b"".join(packer.compress(zeros) for _ in range(megabytes)) + packer.flush()


async def _open(address, size, kind=PROTOBUF, encoding="identity"):
    host, port = str(address).split(":")
    reader, writer = await asyncio.open_connection(host, port)
    head = f"Content-Type: {kind}\r\nContent-Encoding: {encoding}\r\nContent-Length: {size}"
    writer.write(f"POST /v1/traces HTTP/1.1\r\nHost: {host}\r\n{head}\r\n\r\n".encode())
    return reader, writer


async def post(address, body, kind=PROTOBUF, encoding="identity"):
    """Return the status. On a bare socket, so that many senders share one copy of the body."""
    reader, writer = await _open(address, len(body), kind, encoding)
    with contextlib.closing(writer):
        for at in range(0, len(body), 2**18):
            writer.write(body[at : at + 2**18])
            await writer.drain()
        return int((await reader.readline()).split()[1])


def channel_to(address):
    return grpc.aio.insecure_channel(str(address), [("grpc.use_local_subchannel_pool", 1)])


async def export(address, body, compression=None):
    """Return the name of the status. Each call has a connection of its own."""
    async with channel_to(address) as channel:
        call = channel.unary_unary(EXPORT)(body, timeout=5 * PATIENCE, compression=compression)
        return (await call.code()).name


async def at_once(count, send, *arguments):
    return Counter(await asyncio.gather(*(send(*arguments) for _ in range(count))))


@contextlib.asynccontextmanager
async def stalled(http_address, grpc_address, count, size):
    """Hold `count` connections of each kind: silent, stalled early, stalled late, and gRPC."""
    host, port = str(http_address).split(":")
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(count):
            stack.callback(_drop, (await asyncio.open_connection(host, port))[1])
        for sent in (1, size - 1):
            body = memoryview(bytes(sent))
            for _ in range(count):
                _, writer = await _open(http_address, size)
                stack.callback(_drop, writer)
                stack.callback(asyncio.create_task(_write(writer, body)).cancel)
        for _ in range(count):
            channel = await stack.enter_async_context(channel_to(grpc_address))
            await channel.channel_ready()
            stack.callback(channel.stream_unary(EXPORT)().cancel)
        yield


def _drop(writer):
    writer.transport.abort()


async def _write(writer, body):
    with contextlib.suppress(ConnectionError):
        for at in range(0, len(body), 2**18):
            writer.write(body[at : at + 2**18])
            await writer.drain()
