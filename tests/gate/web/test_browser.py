"""The pages in headless Chromium."""

import pytest
from starlette.responses import HTMLResponse

from spangate_core.config import Address
from spangate_core.net.serving import serve_http
from spangate_core.store.engine import audit
from tests.support.browser import press, sign_in, watched
from tests.support.pages import GETS, MARKUP, SEALED

pytestmark = pytest.mark.real


async def test_markup_stays_text_and_the_seal_opens_without_scripts(
    browser, pages, full, store, tmp_path
):
    async with watched(browser, viewport={"width": 360, "height": 700}) as tab:
        await tab.goto(f"{pages.url}/label")
        await tab.get_by_label("Your name").fill(MARKUP)
        await press(tab, "Enter")
        for path in (p for p in GETS if not p.startswith(("/api/", "/gate/report"))):
            address = pages.client.build_request("GET", path, params=full(path)).url
            assert (await tab.goto(str(address))).ok
            assert await tab.locator("main img, main script").count() == 0
            assert await tab.evaluate("document.documentElement.scrollWidth") == 360, path
            if path == "/label":
                assert MARKUP.rstrip("`") in await tab.inner_text(".latest")
            if path == "/case":
                assert await tab.locator(".text").nth(1).inner_text() == MARKUP

        await tab.goto(f"{pages.url}/gate?name=g")
        async with tab.expect_download() as download:
            await tab.get_by_text("Download report").click()
        await (await download.value).save_as(report := tmp_path / "report.html")
        loaded = []
        tab.on("request", lambda request: loaded.append(request.url))
        await tab.goto(report.as_uri())
        assert await tab.inner_text("h1") == "g Fails"
        assert loaded == [report.as_uri()]

    tab = await browser.new_page(java_script_enabled=False)
    await sign_in(tab, pages, "admin")
    await tab.get_by_role("link", name="Gates").click()
    await tab.get_by_role("link", name="g", exact=True).click()
    await tab.get_by_label("Your name").fill("tester")
    await tab.get_by_label("Reason").fill("to see")
    assert SEALED not in await tab.content()
    await press(tab, "Enter")
    assert SEALED in await tab.inner_text("article")
    ours, theirs = [await tab.locator(".sides section").nth(n).bounding_box() for n in (0, 1)]
    assert ours["y"] == theirs["y"]
    [entry] = await store.read(audit.latest, 1)
    assert (entry.actor, entry.reason) == ("tester", "to see")


async def test_another_origin_reads_and_changes_nothing(browser, pages, world, stored_text):
    world.wrong = {"small-1"}
    await world.start()
    await world.traffic(12)
    await world.tick()
    before, tab = await stored_text(), await browser.new_page()
    await sign_in(tab, pages, "admin")
    other = HTMLResponse(
        f"""<iframe src="{pages.url}/gate?name=g"></iframe>
        <form method="post" action="{pages.url}/gate/lost-pairs">
        <input name="name" value="g"><input name="reason" value="x"><input name="by" value="x">
        <button>Go</button></form>"""
    )
    # On another port of the same host, which is sent the cookie.
    async with serve_http(other, Address("127.0.0.1", 0), "other") as address:
        await tab.goto(f"http://{address}")
        assert "Open the seal" not in await tab.frames[1].content()
        read = "(url) => fetch(url, {credentials: 'include'}).then((r) => r.text(), () => null)"
        assert await tab.evaluate(read, f"{pages.url}/api/v1/status") is None
        blind = """(url) => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
            body: JSON.stringify({name: "g", reason: "x", by: "x"})}).catch(() => null)"""
        await tab.evaluate(blind, f"{pages.url}/api/v1/gate/lost-pairs")
        async with tab.expect_navigation():
            await tab.click("button")
        assert "Another site made this request" in await tab.inner_text("main")
        await tab.close()
    assert await stored_text() == before


async def test_empty_and_error_states(browser, pages, settings):
    async with watched(browser, color_scheme="dark") as tab:

        async def says(path):
            await tab.goto(pages.url + path)
            return await tab.inner_text("main")

        assert "OTEL_EXPORTER_OTLP_ENDPOINT" in await says("/")
        assert "no task in the config has a judge" in await says("/label")
        assert "Nothing was spent" in await says("/spend")
        assert "There is no gate of that name" in await says("/gate?name=none")
        pages.reload(settings(listen={"web": "0.0.0.0:4320"}))
        assert "SPANGATE_ADMIN_TOKEN" in await says("/")
        assert await tab.evaluate("getComputedStyle(document.body).backgroundColor") == (
            "rgb(19, 21, 24)"
        )
