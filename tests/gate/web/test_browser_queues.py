"""Reviewing and labelling in headless Chromium. Every choice here is scripted."""

import pytest
from sqlalchemy import select

from spangate_core.records.cases import Provenance
from spangate_core.store import schema
from spangate_core.store.cases import cases
from spangate_gate.explore.calibrate.sheet import sheet_of
from tests.support.browser import press, ready, sign_in, watched
from tests.support.provider import completion
from tests.support.reviewing import STYLES, owe_reviews
from tests.support.telemetry import chat, said, span

pytestmark = pytest.mark.real


async def start(tab, pages, name, kind="review"):
    await tab.goto(f"{pages.url}/{kind}?task=support&rename=1")
    await tab.get_by_label("Your name").fill(name)
    await press(tab, "Enter")
    return await on_screen(tab)


async def on_screen(tab):
    await ready(tab)
    return await tab.input_value("#choose [name=item]")


@pytest.fixture
def given(store):
    query = select(*schema.reviews.c["item", "choice", "author"])
    return lambda: store.read(lambda c: {item: (*rest,) for item, *rest in c.execute(query)})


async def test_each_press_acts_once_on_what_is_on_screen(browser, pages, world, provider, given):
    await owe_reviews(world, provider, 8)
    pages.reload(world.config)
    async with watched(browser) as tab:
        first = await start(tab, pages, "ann")
        # The second half of a double press arrives as the next page appears.
        await tab.add_init_script(
            """addEventListener("load", () => {
                for (const key of "au") document.body.dispatchEvent(
                    new KeyboardEvent("keydown", {key, bubbles: true}));
            })"""
        )
        await press(tab, "a")
        second = await on_screen(tab)
        async with tab.expect_navigation():
            await tab.dblclick("button[value=tie]", no_wait_after=True)
        third = await on_screen(tab)
        await tab.reload()
        assert await on_screen(tab) == third
        assert await given() == {first: ("a", "ann"), second: ("tie", "ann")}

        await press(tab, "u")
        assert (await on_screen(tab), await given()) == (second, {first: ("a", "ann")})
        while await on_screen(tab) != first:
            await tab.go_back()
        assert "You chose “A is better”" in await tab.inner_text("main")
        await press(tab, "b")
        assert (await on_screen(tab), await given()) == (second, {first: ("b", "ann")})


async def test_two_tabs_keep_their_names_and_get_different_pairs(
    browser, pages, world, provider, given
):
    await owe_reviews(world, provider, 8)
    pages.reload(world.config)
    window = await browser.new_context()
    one, other = await window.new_page(), await window.new_page()
    anns, bos = await start(one, pages, "Ann"), await start(other, pages, "Bo")
    await press(one, "t")
    await press(other, "b")
    assert await given() == {anns: ("tie", "Ann"), bos: ("b", "Bo")}
    assert await on_screen(one) != await on_screen(other)
    assert await start(other, pages, "ANN") == await on_screen(one)

    stranger = await browser.new_page()
    await stranger.goto(one.url)
    assert await stranger.get_by_label("Your name").count() == 1


async def test_a_long_conversation_leaves_answer_and_buttons_in_view_on_a_phone(
    browser, pages, world, provider
):
    await world.start()
    pages.reload(world.config)
    turns = [said(role, "A long turn. " * 300) for role in ["user", "assistant"] * 10]
    asked = chat([*turns, said("user", "Well? " * 500)], "So.", model="big-1")
    await pages.curate(
        [span(asked | {"gen_ai.conversation.id": n}) for n in "abcdefgh"], "decision"
    )

    def answer(body):
        text = f"**Yes**, {STYLES[body['model']]}.\n\nשם שני\n\n" + f"- {'wide' * 40}\n" * 40
        return completion(text, usage=(20_000, 10))

    status = await owe_reviews(world, provider, 0, answer)
    assert status.reviews_owed == 1, status.reason
    pages.reload(world.config)
    async with watched(browser, viewport={"width": 360, "height": 640}) as tab:
        await start(tab, pages, "ann")
        bar = await tab.locator(".bar").bounding_box()
        bold = await tab.locator("#answer-a strong").bounding_box()
        assert bold["y"] + bold["height"] < bar["y"] <= 641 - bar["height"]
        assert await tab.evaluate("document.documentElement.scrollWidth") == 360
        assert await tab.locator("#answer-a p:dir(rtl)").inner_text() == "שם שני"
        assert await tab.locator("#answer-a mark").inner_text() in STYLES.values()
        await tab.keyboard.press("m")
        assert await tab.locator(".earlier .passage:visible").count() == 20
        await press(tab, "r")
        assert (await tab.inner_text("#answer-a")).startswith("**Yes**")


async def test_a_correction_is_typed_kept_and_undone(browser, pages, judged, store):
    async def labelled():
        return {row.item.id: row for row in (await store.read(sheet_of, "support")).labelled}

    async with watched(browser) as tab:
        await sign_in(tab, pages, "label")
        first = await start(tab, pages, "tester", "label")
        await press(tab, "y")
        second = await on_screen(tab)
        await tab.click("textarea")
        await tab.keyboard.type("yes, you pass unless")  # Every one of the keys, as text.
        await tab.get_by_role("link", name="Review").click()
        await tab.go_back()
        assert await on_screen(tab) == second
        assert await tab.input_value("textarea") == "yes, you pass unless"

        # A refusal leaves a page that can be reloaded, and sends nothing again.
        await press(tab, "y")
        assert "needs no correction" in await tab.inner_text("main")
        assert (await tab.reload()).request.method == "GET"
        assert await on_screen(tab) == second
        await tab.keyboard.press("c")
        await press(tab, "Control+Enter")
        rows = await labelled()
        assert {item: row.passes for item, row in rows.items()} == {first: True, second: False}
        case = rows[second].item.case
        corrected = (await store.read(cases.load, [case]))[case]
        assert corrected.provenance is Provenance.HUMAN_GOLDEN
        assert corrected.expected["content"] == "yes, you pass unless"

        await press(tab, "u")
        assert (await on_screen(tab), list(await labelled())) == (second, [first])
        assert (await store.read(cases.load, [case]))[case].provenance == "observed_output"
