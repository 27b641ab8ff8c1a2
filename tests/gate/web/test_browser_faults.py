"""What a person meets in Chromium when things are empty, slow, pressed twice or renamed."""

import asyncio
import itertools
import re

import pytest

from spangate_collector.curate.retention import Retention
from spangate_core.clock import DAY, iso
from spangate_core.store.engine import audit
from spangate_gate.web.figure_cache import Memo
from spangate_gate.web.views import gates
from tests.support.browser import sign_in, watched
from tests.support.mixes import asking
from tests.support.pages import SEALED
from tests.support.telemetry import chat, span

pytestmark = pytest.mark.real

PHONE = {"viewport": {"width": 360, "height": 740}}


def number(text):
    return float(re.sub(r"[$,]", "", text))


@pytest.fixture
async def failed(world, pages):
    world.wrong = {"small-1"}
    await world.start()
    await world.traffic(24, f"{SEALED} yes")
    return await world.tick()


async def test_every_page_of_an_empty_install_has_the_endpoint_to_copy(browser, pages):
    async with watched(browser, permissions=["clipboard-read", "clipboard-write"], **PHONE) as tab:
        await tab.goto(pages.url)
        links = await tab.locator("header nav a").evaluate_all("(all) => all.map((a) => a.href)")
        assert len(links) > 6
        for address in *links, f"{pages.url}/plan", f"{pages.url}/models?task=support":
            await tab.goto(address)
            await tab.locator(".snippet", has_text="OTLP").get_by_role("button").click()
            await tab.get_by_text("Copied").wait_for()
            copied = await tab.evaluate("navigator.clipboard.readText()")
            assert "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4317\n" in copied, address
            assert await tab.evaluate("document.documentElement.scrollWidth") == 360, address


async def test_a_typed_reason_outlasts_the_wait_for_a_plot(browser, pages, failed, monkeypatch):
    release, loop, draw = asyncio.Event(), asyncio.get_running_loop(), gates._narrowing

    def slowly(*given):
        asyncio.run_coroutine_threadsafe(release.wait(), loop).result()
        return draw(*given)

    monkeypatch.setattr(gates, "_narrowing", slowly)
    pages.site.memo = Memo(patience=0, rest=1e9)
    async with watched(browser) as tab:
        try:
            await tab.goto(f"{pages.url}/gate?name=g")
            await tab.locator("#narrowing .working").wait_for()
            await tab.get_by_label("Reason").fill("half a reas")
        finally:
            release.set()
        await tab.locator("#narrowing svg").first.wait_for()
        await tab.keyboard.type("on")
        assert await tab.get_by_label("Reason").input_value() == "half a reason"


@pytest.mark.parametrize("scripts", [True, False])
async def test_a_form_acts_once_and_back_and_reload_give_a_page(
    browser, pages, failed, store, scripts
):
    tab = await browser.new_page(java_script_enabled=scripts)
    await sign_in(tab, pages, "admin")
    await tab.goto(f"{pages.url}/gate?name=g")
    await tab.get_by_label("Your name").fill("tester")
    await tab.get_by_label("Reason").fill("to see")

    async def twice(route):
        """As a double click does, whose first request the server has already taken."""
        await route.fetch()
        await route.continue_()

    await tab.route("**/gate/lost-pairs*", twice, times=1)
    await tab.get_by_text("Open the seal").dblclick()
    await tab.get_by_text("This is sealed content").wait_for()
    await tab.wait_for_load_state()
    opened = tab.url
    if scripts:
        await tab.get_by_role("link", name="Audit").click()
        await tab.get_by_role("heading", name="Audit trail", exact=True).wait_for()
        await tab.go_back()
        await tab.get_by_role("heading", name="Pairs that small lost").wait_for()
    assert (await tab.reload()).ok
    assert (await tab.goto(opened)).ok
    assert await tab.inner_text("h1") == "g Fails"
    logged = await store.read(audit.latest, None)
    assert [each.reason for each in logged if each.action == "pairs"] == ["to see"]

    for path, heading in ("/sign-in", "Your LLM bill"), ("/review/undo", "Review"):
        await tab.goto(pages.url + path)
        assert await tab.inner_text("h1") == heading


async def test_a_renamed_gate_keeps_its_spend(browser, pages, world, failed):
    async with watched(browser) as tab:

        async def shown(path, row):
            await tab.goto(pages.url + path)
            return number((await tab.locator(row).inner_text()).split()[-1])

        spent = await shown("/gate?name=g", "dt:text-is('Spend') + dd")
        renamed = world.config.model_copy(update={"gates": {"new": world.config.gates["g"]}})
        pages.reload(renamed)
        assert await shown("/gate?name=new", "dt:text-is('Spend') + dd") == spent > 0

        await world.restart(renamed)
        await world.daemon.run_if_due("new")
        assert await shown("/spend", "tr:has(td:text-is('new'))") == spent
        assert await tab.locator("td:text-is('g')").count() == 0


async def test_the_traffic_page_adds_up_and_a_case_has_its_calls_date(
    browser, pages, store, clock, settings
):
    def calls(numbers, ago):
        prompts = itertools.cycle(["Route the ticket.", "Summarize the thread."])
        spans = [asking(prompt, f"Item {n}.") for n, prompt in zip(numbers, prompts, strict=False)]
        for each in spans:
            each.start_time_unix_nano = each.end_time_unix_nano = int((clock() - ago) * 1e9)
        return spans

    await pages.curate(calls(range(100, 112), 0), "train")
    clock.advance(40 * DAY)
    await Retention(settings(), store, clock).catch_up(trust_clock=True)
    made = clock() - 3 * DAY
    lacking = span(chat(), at=made)
    await pages.curate([*calls([*range(12), 0, 1], 3 * DAY), lacking], "train")

    async with watched(browser) as tab:
        await tab.goto(f"{pages.url}/task?name=support")

        async def total(heading, column):
            cells = tab.locator(f"section:has(h2:text-is('{heading}')) td:nth-child({column})")
            return sum(map(number, await cells.all_inner_texts()))

        calls, cases, cost = map(number, await tab.locator(".stats b").all_inner_texts())
        assert (calls, cases) == (27, 12)
        assert await total("Uses", 3) == await total("Served by", 2) == calls
        assert await total("What became of the calls", 2) == calls
        assert (await total("Partitions", 3), await total("Served by", 3)) == (cases, cost)
        assert "15 calls in these 30 days, and 12 earlier" in await tab.inner_text("figcaption")

        await tab.get_by_role("link", name="Cases").click()
        await tab.locator("a[href^='/case?']").first.click()
        assert f"made on {iso(int(made))[:10]}" in await tab.inner_text("main")


async def test_models_tells_the_gates_story_and_no_labels_collide(browser, pages, world):
    cheaper = {
        f"a-model-with-a-long-name-{n}": {
            "provider": "fake",
            "model": f"cheap-{n}",
            "price": {"input": 0.9 + n / 100, "output": 4},
        }
        for n in range(6)
    }
    await world.start(models=cheaper)
    pages.reload(world.config)
    await world.traffic(12)
    assert (await world.tick()).verdict == "meets_gate"
    tags = {"model": "big-1", "expected": "yes"}
    await pages.curate([span(chat(f"open {n}", "yes", **tags)) for n in range(12)], "train")
    await pages.experiment("support", "big", "small", *cheaper)
    assert (await pages.json("/comparison", task="support"))["proposal"]["model"] in cheaper

    async with watched(browser, **PHONE) as tab:
        await tab.goto(f"{pages.url}/models?task=support")
        said = await tab.inner_text("main")
        assert "Safe to switch: saves about" in said
        assert "Proposal" not in said
        boxes = [await each.bounding_box() for each in await tab.locator("text.halo").all()]
        assert len(boxes) == await tab.locator(".key li").count() >= 8
        for a, b in itertools.combinations(boxes, 2):
            assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]
        await tab.get_by_role("link", name="Roll it out").click()
        assert await tab.inner_text("h1") == "Roll out small on support"
