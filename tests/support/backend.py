"""Somewhere to forward to: a real OTLP server on both transports, which a test can make refuse."""

import contextlib
import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.rpc import error_details_pb2, status_pb2

from spangate_collector.otlp.signals import SIGNALS


@dataclass
class Answer:
    status: int = 200
    code: grpc.StatusCode = grpc.StatusCode.OK
    retry_after: object = None
    partial: dict = field(default_factory=dict)


DOWN = Answer(503, grpc.StatusCode.UNAVAILABLE)


class Backend:
    """Gives each of `answers` once, then `otherwise`.

    What it accepts is in `received`, as a request for each resource, since they may come joined.
    """

    def __init__(self):
        self.answers, self.otherwise = [], Answer()
        self.received, self.headers = [], []
        self.largest, self.fails_on = 2**30, None

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.backend = self
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        self._grpc = grpc.server(ThreadPoolExecutor(2))
        for signal in SIGNALS.values():
            methods = {"Export": grpc.unary_unary_rpc_method_handler(self._export(signal))}
            service = grpc.method_handlers_generic_handler(signal.service, methods)
            self._grpc.add_generic_rpc_handlers([service])
        self.urls = {
            "grpc": f"http://127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}",
            "http": f"http://127.0.0.1:{self._http.server_port}/otlp",
        }
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self._grpc.stop(0).wait()
        self._http.shutdown()
        self._http.server_close()

    def take(self, signal, body, headers):
        if len(body) > self.largest:
            answer = Answer(413, grpc.StatusCode.RESOURCE_EXHAUSTED)
        elif self.fails_on and self.fails_on in body:
            answer = Answer(500, grpc.StatusCode.INTERNAL)
        else:
            answer = self.answers.pop(0) if self.answers else self.otherwise
        self.headers.append({name.lower(): value for name, value in headers})
        if answer.status == 200:
            groups = getattr(signal.request.FromString(body), signal.groups)
            self.received += [signal.request(**{signal.groups: [group]}) for group in groups]
        return answer, signal.response(partial_success=answer.partial or None).SerializeToString()

    def _export(self, signal):
        def export(body, context):
            answer, response = self.take(signal, body, context.invocation_metadata())
            if answer.retry_after is not None:
                status = status_pb2.Status(code=answer.code.value[0])
                delay = {"seconds": answer.retry_after}
                status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=delay))
                packed = status.SerializeToString()
                context.set_trailing_metadata([("grpc-status-details-bin", packed)])
            context.set_code(answer.code)
            return response

        return export


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        signal = SIGNALS[self.path.removeprefix("/otlp/v1/")]
        answer, response = self.server.backend.take(signal, body, self.headers.items())
        self.send_response(answer.status)
        if answer.retry_after is not None:
            self.send_header("Retry-After", str(answer.retry_after))
        self.send_header("Content-Length", str(len(response)))
        self.end_headers()
        self.wfile.write(response)

    def log_message(self, *_):
        pass
