"""The connection to a provider, against a server that writes the bytes it is given."""

import asyncio
import contextlib
import json
import re
import ssl
import threading

import pytest
import trustme

from spangate_gate.providers import APIS
from spangate_gate.providers import endpoint as endpoints
from spangate_gate.providers.api import Reply
from tests.support.provider import completion

BODY = json.dumps(completion("OK").body).encode()
OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
STREAM = (
    b'data: {"choices":[{"delta":{"content":"OK"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'
)
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(STREAM), STREAM)


@pytest.fixture
async def server():
    """Return a function that starts one. The result lists its connections and requests."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(reply, *, close=False, tls=None):
            async def serve(reader, writer):
                started.writers.append(writer)
                with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
                    while head := await reader.readuntil(b"\r\n\r\n"):
                        started.heads.append(head)
                        await reader.readexactly(int(re.search(rb"Length: (\d+)", head)[1]))
                        writer.write(reply)
                        if close:
                            return

            started = await asyncio.start_server(serve, "127.0.0.1", ssl=tls)
            started.writers, started.heads = [], []
            started.address = f"127.0.0.1:{started.sockets[0].getsockname()[1]}"
            stack.push_async_callback(stop, started)
            return started

        async def stop(started):
            started.close()
            for writer in started.writers:
                writer.transport.abort()
            await asyncio.sleep(0.01)

        yield start


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A slow machine must not make a connection too old."""
    monkeypatch.setattr(endpoints, "_KEEPALIVE_SECONDS", 3600)


@pytest.mark.parametrize(
    ("reply", "close", "connections"),
    [
        (WHOLE, False, 1),
        (CHUNKED + b"0\r\n\r\n", False, 1),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + WHOLE, False, 1),
        (WHOLE.replace(OK, OK + b"Connection: close\r\n"), False, 2),
        (OK + b"\r\n" + BODY, True, 2),
        (CHUNKED + b"garbled\r\n", False, 2),
    ],
)
async def test_a_connection_is_kept_only_if_it_is_clean(
    server, endpoint, ask, reply, close, connections
):
    running = await server(reply, close=close)
    on = endpoint(base_url=f"http://{running.address}/v1")
    assert [(await ask(on=on)).message["content"] for _ in range(2)] == ["OK", "OK"]
    assert len(running.writers) == connections


@pytest.mark.parametrize("meanwhile", ["closed", "spoke", "aged"])
async def test_a_connection_that_went_stale_is_not_used(
    server, endpoint, ask, monkeypatch, meanwhile
):
    if meanwhile == "aged":
        monkeypatch.setattr(endpoints, "_KEEPALIVE_SECONDS", 0)
    running = await server(WHOLE)
    on = endpoint(base_url=f"http://{running.address}/v1")
    await ask(on=on)
    [first] = running.writers
    if meanwhile != "aged":
        first.write_eof() if meanwhile == "closed" else first.write(WHOLE.replace(b'"OK"', b'"NO"'))
        await first.drain()
    assert ((await ask(on=on)).message["content"], len(running.writers)) == ("OK", 2)


@pytest.mark.parametrize("reply", [b"", b"not HTTP\r\n\r\n", WHOLE[:-1], OK + b"A: b\r\n" * 30_000])
async def test_half_a_reply_may_have_been_billed(server, ask, reply):
    fault = await ask(base_url=f"http://{(await server(reply, close=True)).address}/v1")
    assert (fault.cause, fault.billable) == ("disconnected", True)


@pytest.mark.parametrize(
    ("trusted", "name"), [(True, "127.0.0.1"), (True, "other.example"), (False, "127.0.0.1")]
)
async def test_a_prompt_goes_only_to_a_certified_host(server, ask, monkeypatch, trusted, name):
    authority, ours = trustme.CA(), ssl.create_default_context()
    theirs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(theirs)
    if trusted:
        authority.configure_trust(ours)
        monkeypatch.setattr(endpoints, "_certificates", lambda: ours)
    running = await server(WHOLE, tls=theirs)
    outcome = await ask(base_url=f"https://{running.address}/v1")
    if trusted and name == "127.0.0.1":
        assert isinstance(outcome, Reply)
    else:
        assert ("TLS failed" in outcome.cause, outcome.billable, running.heads) == (True, False, [])


@pytest.mark.parametrize("local", [True, False])
async def test_a_proxy_is_used_but_not_for_a_local_model(server, ask, provider, monkeypatch, local):
    proxy = await server(WHOLE)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", f"http://{proxy.address}")
    monkeypatch.setattr(endpoints, "is_loopback", lambda _: local)
    assert isinstance(await ask(), Reply)
    assert (len(provider.requests), len(proxy.heads)) == (local, not local)


@pytest.mark.parametrize("api", APIS)
async def test_a_connection_outlives_a_stream(ask, endpoint, provider, api):
    threads, on = set(), endpoint(api)  # The fake has a thread for each connection.
    provider.answer = lambda _: threads.add(threading.current_thread()) or "OK"
    for _ in range(2):
        await ask(on=on)
    assert len(threads) == 1
