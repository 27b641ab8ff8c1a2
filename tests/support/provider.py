"""A paid provider, faked as a real HTTP server that keeps its own record of what it billed.

It speaks every API, told by the path, and streams when asked to. A test writes its answer once,
as a chat completion.
"""

import contextlib
import json
import re
import threading
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from spangate_gate.replay.limit_check import COUNTING
from tests.support import wire_anthropic, wire_bedrock, wire_chat, wire_gemini, wire_responses

WIRES = {
    r"/v1/chat/completions": wire_chat,
    r"/openai/v1/chat/completions": wire_chat,
    r"/openai/deployments/[^/]+/chat/completions\?api-version=[\w-]+": wire_chat,
    r"/v1/responses": wire_responses,
    r"/v1/messages": wire_anthropic,
    r"/v1\S*/models/(?P<model>.+):(generate|(?P<stream>stream)Generate)Content.*": wire_gemini,
    r"/model/(?P<model>[^/]+)/converse(?P<stream>-stream)?": wire_bedrock,
}


@dataclass
class Raw:
    """A response other than a plain completion. A status of None drops the connection."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Events, or bytes to send as they are, each in a write of its own. They may block."""

    events: Iterable
    #: Whether to drop the connection after them, in place of ending the body.
    dropped: bool = False
    content_type: str = "text/event-stream"


def completion(content, *, finish_reason="stop", usage=(100, 10), **message):
    choice = {"message": {"role": "assistant", "content": content, **message}}
    body = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": 0,
        "choices": [choice | {"index": 0, "finish_reason": finish_reason}],
    }
    if usage:
        counts = *usage, sum(usage)
        names = "prompt_tokens", "completion_tokens", "total_tokens"
        body["usage"] = dict(zip(names, counts, strict=True))
    return Raw(200, body)


def obeying(body):
    """Answer a check of the output limit, for what a usual call costs."""
    limit = body.get("max_tokens") or body.get("max_completion_tokens") or 10
    return completion("1 2 3", finish_reason="length", usage=(100, min(10, limit)))


def error(status, code=None, message="failed", **headers):
    return Raw(status, {"error": {"code": code, "message": message}}, headers)


def question(body):
    if "contents" in body:
        return body["contents"][-1]["parts"][0].get("text")
    last = (body.get("messages") or body["input"])[-1]
    return last["content"] if "content" in last else last["output"]


def framed(event):
    if isinstance(event, bytes):
        return event
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class FakeProvider:
    """Set `answer` to a function from a request's body to text, a `Raw` or a `Stream`.

    It may block.
    """

    def __init__(self):
        self.answer = lambda body: "OK"
        #: False to answer in one piece whatever the request says, as some servers do.
        self.streams = True
        self.requests = []
        #: The reply to a request for its models, and the path and headers of each such request.
        self.models = Raw(404)
        self.listings = []
        #: Their bodies, byte for byte.
        self.sent = []
        self.headers = []
        self.paths = []
        #: The small calls that check the output limit. They are billed, and kept out of `requests`.
        self.limit_checks = []
        self.answer_limit_check = obeying
        #: (model, input tokens, output tokens) of each reply with usage.
        self.billed = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def asked(self, model):
        return [body for body in self.requests if body["model"] == model]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # The client gave up, as tests make it.
            super().handle()

    def do_GET(self):
        provider = self.server.provider
        provider.listings.append((self.path, dict(self.headers)))
        self._whole(provider.models, provider.models.body)

    def do_POST(self):
        provider = self.server.provider
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        routes = ((re.fullmatch(path, self.path), wire) for path, wire in WIRES.items())
        route, wire = next((each for each in routes if each[0]), (None, None))
        # What some APIs have in the path is put where the others have it.
        in_path = route.groupdict().items() if route else ()
        body = json.loads(sent) | {key: unquote(value) for key, value in in_path if value}
        if COUNTING.messages[0]["content"].encode() in sent:
            provider.limit_checks.append(body)
            answer = provider.answer_limit_check
        else:
            provider.requests.append(body)
            provider.sent.append(sent)
            provider.headers.append(dict(self.headers))
            provider.paths.append(self.path)
            answer = provider.answer
        reply = answer(body) if wire else error(404)
        reply = reply if isinstance(reply, Raw | Stream) else completion(reply)
        if isinstance(reply, Stream):
            self._stream(reply)
        elif reply.status is None:
            self.close_connection = True
        elif isinstance(reply.body, dict):
            self._json(reply, body, wire)
        else:
            self._whole(reply, reply.body)

    def _json(self, reply, asked, wire):
        provider, content = self.server.provider, {"model": asked["model"]} | reply.body
        if isinstance(usage := content.get("usage"), dict) and usage:
            tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
            provider.billed.append((asked["model"], *tokens))
        if reply.status != 200 or not content.get("choices") or "error" in content:
            self._whole(reply, json.dumps(content))
        elif asked.get("stream") and provider.streams:
            kind = getattr(wire, "CONTENT_TYPE", Stream.content_type)
            self._stream(Stream([b"".join(map(framed, wire.events(content, asked)))], False, kind))
        else:
            self._whole(reply, json.dumps(wire.body(content)))

    def _whole(self, reply, text):
        payload = text.encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def _stream(self, stream):
        self.send_response(200)
        self.send_header("Content-Type", stream.content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in map(framed, stream.events):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if stream.dropped:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
