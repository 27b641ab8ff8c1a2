"""The pages of real processes, in Chromium: a rejected config, single sign-on, TLS, replicas."""

import asyncio
import contextlib
import itertools
import ssl

import httpx
import pytest
import trustme
from starlette.requests import Request
from starlette.responses import Response

from spangate_core.config import Address
from spangate_core.config.network import Tls
from spangate_core.net.serving import serve_http
from tests.support.browser import browser, press, watched  # noqa: F401
from tests.support.pages import TOKENS
from tests.support.programs import free_port
from tests.support.scenario import gated, questions, verdict_is
from tests.support.spangate import ANY_PORTS, PATIENCE, SHARED_KEY, Spangate, eventually

pytestmark = pytest.mark.real

ADMIN = {"SPANGATE_ADMIN_TOKEN": TOKENS["admin"]}
_HOP_BY_HOP = "content-length", "connection", "transfer-encoding", "date", "server"


@pytest.fixture
def tls(tmp_path):
    """The config's section, for a certificate of 127.0.0.1; and a client's trust in it."""
    authority, trusting = trustme.CA(), ssl.create_default_context()
    issued, files = authority.issue_cert("127.0.0.1"), {}
    for key, pem in ("cert_file", issued.cert_chain_pems[0]), ("key_file", issued.private_key_pem):
        pem.write_to_path(path := tmp_path / key)
        files[key] = str(path)
    authority.configure_trust(trusting)
    return files, trusting


@pytest.fixture
def two_gates(provider):
    provider.answer = lambda body: "no" if body["model"] == "poor" else "OK"
    return gated(provider, "good", "poor")


async def get(url, **options):
    return await asyncio.to_thread(httpx.get, url, timeout=PATIENCE, **options)


def decide(server):
    server.send(questions(30))
    eventually(verdict_is(server, "good", "meets_gate"))
    eventually(verdict_is(server, "poor", "fails"))


@contextlib.asynccontextmanager
async def proxy(upstreams, added=None, tls=None):
    """Pass requests on in turn, with their Host, and with `added` in place of the client's own."""
    turns, added = itertools.cycle(upstreams), added or {}

    async def app(scope, receive, send):
        request = Request(scope, receive)
        # A browser asks for these at no fixed moment, and each form must go to the other replica.
        upstream = upstreams[0] if request.url.path.startswith("/static") else next(turns)
        sent = httpx.Request(
            request.method,
            f"{upstream}{request.url.path}?{request.url.query}",
            headers=dict(request.headers) | added,
            content=await request.body(),
        )
        answer = await transport.handle_async_request(sent)
        response = Response(await answer.aread(), answer.status_code)
        passed = (each for each in answer.headers.raw if each[0].decode() not in _HOP_BY_HOP)
        response.raw_headers += passed
        await response(scope, receive, send)

    async with (
        httpx.AsyncHTTPTransport() as transport,
        serve_http(app, Address("127.0.0.1", 0), "proxy", tls and Tls(**tls)) as address,
    ):
        yield f"{'https' if tls else 'http'}://{address}"


async def test_a_rejected_config_shows_on_every_page_and_in_doctor(browser, spangate, provider):  # noqa: F811
    good = gated(provider, "good") | {"listen": ANY_PORTS | {"web": f"127.0.0.1:{free_port()}"}}
    unpriced = good["models"] | {"good": {"provider": "fake", "model": "unlisted"}}
    spangate.configure(**good)
    with spangate.serve() as server:
        async with watched(browser) as tab:

            async def save(config, in_force):
                spangate.configure(**config)
                gauge = "spangate_config_last_reload_successful"
                await asyncio.to_thread(eventually, lambda: server.metrics()(gauge) == in_force)

            for change, why, code in (
                ({"gatez": {}}, '"gates"', 3),
                ({"models": unpriced}, "has no known price", 0),
                ({"data_dir": "elsewhere"}, "takes a restart", 0),
            ):
                await save(good | change, False)
                for path in "/", "/doctor", "/review", "/gate?name=good", "/nowhere":
                    await tab.goto(server.url("web", path))
                    notice = await tab.locator("main > .notice").first.inner_text()
                    assert notice.startswith("The config file was rejected")
                    assert why in notice
                done = spangate.run("doctor", expect=code)
                said = " ".join((done.stdout + done.stderr).split())
                assert why in said.partition("The config file was rejected")[2][:300]
                refused = await get(server.url("web"), headers={"Host": "other.example"})
                assert (refused.status_code, "rejected" in refused.text) == (403, False)

                await save(good, True)
                await tab.goto(server.url("web", "/doctor"))
                assert "rejected" not in await tab.inner_text("main")
            assert "rejected" not in spangate.run("doctor").stdout


async def test_behind_single_sign_on_nobody_types_a_name(browser, spangate, two_gates, tls):  # noqa: F811
    spangate.configure(**two_gates, web={"user_header": "X-Forwarded-User"})
    spangate.environment |= ADMIN
    vouching = {"x-forwarded-user": "tester", "authorization": f"Bearer {TOKENS['admin']}"}
    claiming = {"extra_http_headers": {"X-Forwarded-User": "another"}, "ignore_https_errors": True}
    with spangate.serve() as server:
        await asyncio.to_thread(decide, server)
        assert (await get(server.url("web"))).status_code == 401
        async with (
            proxy([server.url("web")], vouching, tls[0]) as url,
            watched(browser, **claiming) as tab,
        ):
            await tab.goto(url)
            await tab.get_by_role("link", name="Roll it out").first.click()
            assert tab.url == f"{url}/gate/rollout?name=good"
            await tab.goto(f"{url}/gate?name=poor")
            assert await tab.get_by_label("Your name").count() == 0
            await tab.get_by_label("Reason").fill("to see")
            await press(tab, "Enter")
            assert "on record that tester opened it" in await tab.inner_text(".notice")
            await tab.reload()
            assert tab.url == f"{url}/gate?name=poor"
            await tab.close()
    openings = spangate.json("status")["openings"]
    assert [each["actor"] for each in openings if each["action"] == "pairs"] == ["tester"]


async def test_over_tls_the_session_is_secure_and_the_endpoint_is_https(browser, spangate, tls):  # noqa: F811
    spangate.configure(tls=tls[0])
    spangate.environment |= ADMIN
    with spangate.serve() as server:
        url = f"https://{server.addresses['web']}"
        assert (await get(url, verify=tls[1])).status_code == 401
        async with watched(browser, ignore_https_errors=True) as tab:
            await tab.goto(f"{url}/spend")
            await tab.get_by_label("Token").fill(TOKENS["admin"])
            await press(tab, "Enter")
            assert tab.url == f"{url}/spend"
            await tab.get_by_text(f"ENDPOINT=https://{server.addresses['otlp_grpc']}").wait_for()
            [cookie] = await tab.context.cookies()
            assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
            await tab.get_by_text("Sign out").click()
            await tab.get_by_label("Token").wait_for()


async def test_two_replicas_share_a_session_a_form_and_the_answer(
    browser,  # noqa: F811
    tmp_path,
    postgres_url,
    two_gates,
):
    one, other = (Spangate(tmp_path / name, store=postgres_url) for name in ("one", "other"))
    for each in one, other:
        each.configure(**two_gates)
        each.environment = SHARED_KEY | ADMIN
    with one.serve() as first, other.start("daemon") as second:
        await asyncio.to_thread(decide, first)
        urls = first.url("web"), second.url("web")
        async with proxy(urls) as url, watched(browser) as tab:
            await tab.goto(url)
            await tab.get_by_label("Token").fill(TOKENS["admin"])
            await press(tab, "Enter")
            seen = await tab.inner_text("main")
            await tab.reload()
            assert await tab.inner_text("main") == seen
            assert "Roll out good" in seen

            await tab.goto(f"{url}/gate?name=poor")
            await tab.get_by_label("Your name").fill("tester")
            await tab.get_by_label("Reason").fill("to see")
            # A double click, whose two requests reach both replicas at once.
            statuses = await tab.locator("form.fields").evaluate(
                """(form) => Promise.all([1, 2].map(() => fetch(form.action, {
                    method: "POST", body: new URLSearchParams(new FormData(form))
                }).then((response) => response.status)))"""
            )
            assert statuses == [200, 200]
            await tab.close()
    openings = one.json("status")["openings"]
    assert [each["reason"] for each in openings if each["action"] == "pairs"] == ["to see"]
