"""A process to forward to. It keeps only the ids of the spans, and when the last one came."""

import contextlib
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.load import SERVICE


def _serve(pipe: Connection) -> None:
    seen, last, leaks = set(), 0.0, 0

    def export(body: bytes, _context: object) -> bytes:
        nonlocal last, leaks
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            seen.update(span.span_id for scope in resource.scope_spans for span in scope.spans)
        leaks += body.count(b"@example.com")
        last = time.monotonic()
        return b""

    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    handler = grpc.method_handlers_generic_handler(SERVICE, methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=[_ANY_SIZE])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    pipe.send(port)
    with contextlib.suppress(EOFError):
        while pipe.recv():
            pipe.send((len(seen), last, leaks))
    server.stop(0).wait()


_ANY_SIZE = "grpc.max_receive_message_length", -1


class Sink:
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self.url = f"http://127.0.0.1:{pipe.recv()}"
        self.last_at = 0.0

    def spans(self) -> int:
        self._pipe.send(True)
        count, self.last_at, leaks = self._pipe.recv()
        if leaks:
            raise RuntimeError("an e-mail address was forwarded unredacted.")
        return count


@contextlib.contextmanager
def running_sink() -> Iterator[Sink]:
    # gRPC does not survive a fork.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,))
    process.start()
    theirs.close()
    try:
        with ours:
            yield Sink(ours)
    finally:
        process.join()
