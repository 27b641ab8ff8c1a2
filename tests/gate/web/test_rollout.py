"""The rollout on a passed gate's page."""

import html

import pytest

from spangate_gate.present.rollout.steps import rollout_of
from tests.support.browser import watched
from tests.support.pages import MARKUP, words


@pytest.fixture
async def passed(pages, world, store, clock):
    await world.start(models={"small": {"system_prompt": {"text": MARKUP, "literal": True}}})
    pages.reload(world.config)
    await world.traffic(12)
    await world.tick()
    return await store.read(rollout_of, world.config, "g", clock())


async def test_the_page_gives_what_the_command_does_while_the_gate_is_met(pages, passed, world):
    assert "/gate/rollout?name=g" in (await pages.get("/gate", name="g")).text
    page = (await pages.get("/gate/rollout", name="g")).text
    assert "<script>" not in page
    for part in passed.python, passed.litellm, passed.summary:
        assert part in html.unescape(page)

    await world.start()
    pages.reload(world.config)
    assert "/gate/rollout" not in (await pages.get("/gate", name="g")).text
    refused = words(await pages.get("/gate/rollout", name="g"))
    assert "is not met" in refused
    assert "CANARY" not in refused


@pytest.mark.real
async def test_a_snippet_is_copied_as_it_is(browser, pages, passed):
    async with watched(browser, permissions=["clipboard-read", "clipboard-write"]) as tab:
        await tab.goto(f"{pages.url}/gate?name=g")
        await tab.get_by_role("link", name="Roll it out").click()
        await tab.get_by_role("button", name="Copy").nth(1).click()
        await tab.get_by_text("Copied").wait_for()
        assert await tab.evaluate("navigator.clipboard.readText()") == passed.python
