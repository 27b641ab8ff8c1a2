"""Who gets in, from where, and with what."""

import os

from spangate_core.clock import DAY
from spangate_core.net import local_users
from tests.support.pages import GETS, POSTS, TOKENS, WITH_TOKENS, bearer, words

FOR_LABELLERS = {
    "/media",
    "/label",
    "/review",
    "/api/v1/reviews",
    "/api/v1/labelling",
    "/api/v1/openapi.json",
}
LABELLING = {
    *(kind + form for kind in ("/label", "/review") for form in ("", "/name", "/undo", "/skip")),
    *(f"/api/v1/review{end}" for end in ("", "/next", "/undo")),
}


async def test_each_role_gets_its_own_routes_and_no_others(pages):
    pages.reload(environment=WITH_TOKENS)
    gets = [*GETS, "/media"]
    guarded = [("GET", p) for p in gets] + [("POST", p) for p in POSTS if "/sign-" not in p]

    async def admitted(headers):
        found = set()
        for method, path in guarded:
            given = {"headers": headers, "follow_redirects": False}
            status = (await pages.client.request(method, path, **given)).status_code
            assert status < 500
            if status not in (401, 403, 303):
                found.add((method, path))
        return found

    assert await admitted({}) == await admitted(bearer("ingest")) == set()
    assert await admitted(bearer("read")) == {("GET", path) for path in gets}
    labelling = {("GET", p) for p in FOR_LABELLERS} | {("POST", p) for p in LABELLING}
    assert await admitted(bearer("label")) == labelling
    assert await admitted(bearer("admin")) == set(guarded)
    assert (await pages.get("/", headers=bearer("label"))).url.path == "/label"


async def test_a_token_is_entered_once_until_it_is_replaced(pages, clock):
    pages.reload(environment=WITH_TOKENS)
    asked = await pages.get("/spend", 401, days=7)
    assert 'value="/spend?days=7"' in asked.text
    for wrong in "", "x", TOKENS["ingest"]:
        assert "not a read, label or admin" in words(await pages.post("/sign-in", 401, token=wrong))
    assert not pages.client.cookies

    entered = await pages.post("/sign-in", token=TOKENS["read"], then="/spend?days=7")
    assert str(entered.url) == f"{pages.url}/spend?days=7"
    cookie = entered.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "token" not in cookie
    await pages.post("/gate/lost-pairs", 403)

    [(name, value)] = pages.client.cookies.items()
    for forged in f"9{value}", value[:-1], "x.y", "%C3%A9.%C3%A9":
        await pages.get("/", 401, {"Cookie": f"{name}={forged}"})
    # A proxy's own token does not hide the cookie.
    await pages.get("/", headers={"Authorization": "Bearer of a proxy"})

    new = "another read token for this test"
    pages.reload(environment=WITH_TOKENS | {"SPANGATE_READ_TOKEN": f"{new},{TOKENS['read']}"})
    await pages.get("/")
    pages.reload(environment=WITH_TOKENS | {"SPANGATE_READ_TOKEN": new})
    await pages.get("/", 401)

    await pages.post("/sign-in", token=new)
    await pages.post("/sign-out", 401)
    await pages.post("/sign-in", token=new)
    clock.advance(31 * DAY)
    await pages.get("/", 401)


async def test_signing_in_leads_only_to_our_own_pages(pages):
    pages.reload(environment=WITH_TOKENS)
    for then in "//example.com", "https://example.com/", "/\\example.com", "/sign-out":
        form = {"token": TOKENS["admin"], "then": then}
        sent = await pages.client.post("/sign-in", data=form, follow_redirects=False)
        assert sent.headers["location"] == "/"
    behind_tls = {"Origin": pages.url.replace("http", "https")}
    sent = await pages.client.post(
        "/sign-in", data=form, headers=behind_tls, follow_redirects=False
    )
    assert "Secure" in sent.headers["set-cookie"]


async def test_off_loopback_only_metrics_and_health_are_open(pages, settings):
    pages.reload(settings(listen={"web": "0.0.0.0:4320"}))
    assert "SPANGATE_ADMIN_TOKEN" in words(await pages.get("/", 403))
    assert "insecure: true" in (await pages.json("/status", 403))["error"]
    for path in "/metrics", "/healthz", "/readyz":
        await pages.get(path, headers={"Host": "any.example"})

    pages.reload(environment={"SPANGATE_INGEST_TOKEN": TOKENS["ingest"]})
    await pages.get("/", 403)
    pages.reload(settings(listen={"web": "0.0.0.0:4320"}, insecure=True))
    await pages.get("/")
    pages.reload(environment=WITH_TOKENS)
    await pages.get("/", 401)
    await pages.get("/metrics")


async def test_without_tokens_another_local_user_gets_no_page(pages, settings, monkeypatch):
    await pages.get("/", headers={"X-Forwarded-For": "127.0.0.1:1"})  # It names no connection.
    monkeypatch.setattr(local_users, "owners", lambda: {os.geteuid() + 1})
    for method, paths in ("GET", GETS), ("POST", POSTS):
        for path in paths:
            refused = await pages.client.request(method, path)
            assert (refused.status_code, "who runs Spangate" in refused.text) == (403, True)
    await pages.get("/metrics")
    pages.reload(environment=WITH_TOKENS)
    await pages.get("/", headers=bearer("read"))
    pages.reload(settings(insecure=True), environment={})
    await pages.get("/")


async def test_only_our_own_host_names_are_answered(pages, settings):
    for host in "localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:4320", "192.0.2.1:80":
        await pages.get("/tasks", headers={"Host": host})
    for host in "a.example", "localhost.example", "127.0.0.1.example", "a.example@localhost", "":
        assert "hosts" in words(await pages.get("/tasks", 403, {"Host": host}))
        await pages.get("/api/v1/status", 403, {"Host": host})
    pages.reload(settings(web={"hosts": ["A.example"]}))
    await pages.get("/tasks", headers={"Host": "a.example:8443"})


async def test_another_site_is_refused(pages):
    for headers in (
        {"Origin": "http://a.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ):
        for path in "/tasks", "/api/v1/status":
            await pages.get(path, 403, headers)
        for path in POSTS:
            await pages.post(path, 403, headers)


async def test_another_site_may_only_link(pages):
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    await pages.get("/tasks", headers=followed)
    await pages.post("/sign-out", 403, followed)
    await pages.post("/sign-out", headers={"Origin": pages.url})


async def test_a_body_is_bounded_whatever_it_claims(pages):
    async def unsized():
        for _ in range(5):
            yield b"x" * 2**16

    assert (await pages.client.post("/label", content=unsized())).status_code == 413
    await pages.post("/sign-in", 413, token="x" * 2**18)


async def test_every_answer_has_the_policy_and_is_not_cached(pages):
    answers = [await pages.client.get(path) for path in ("/", "/nowhere", "/api/v1/gates")]
    for answer in *answers, await pages.client.head("/tasks"):
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["x-content-type-options"] == "nosniff"
        assert not any(name.startswith("access-control") for name in answer.headers)
