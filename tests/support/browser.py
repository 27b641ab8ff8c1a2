"""Headless Chromium."""

import contextlib
import shutil

import pytest

from tests.support.pages import TOKENS, WITH_TOKENS

QUIET = "--disable-background-networking", "--disable-component-update", "--disable-quic"
WATCH = """
window.ran = () => console.error("a script ran");
addEventListener("securitypolicyviolation", (e) => console.error("violated", e.violatedDirective));
"""


@pytest.fixture
async def browser():
    from playwright.async_api import async_playwright  # Only the `real` extra has it.

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH. On Debian: apt-get install chromium"
    async with async_playwright() as playwright:
        running = await playwright.chromium.launch(executable_path=program, args=QUIET)
        yield running
        await running.close()


@contextlib.asynccontextmanager
async def watched(browser, **options):
    """Yield a tab in which no script of a case may run, and nothing may break the policy."""
    tab, complaints = await browser.new_page(**options), []
    await tab.add_init_script(WATCH)
    tab.on("console", lambda said: said.type == "error" and complaints.append(said.text))
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    yield tab
    assert [each for each in complaints if "responded with a status" not in each] == []


async def ready(tab):
    """The review and label pages take no press in their first moment."""
    await tab.wait_for_selector("html:not([data-busy])")


async def press(tab, key):
    await ready(tab)
    async with tab.expect_navigation():
        await tab.keyboard.press(key)


async def sign_in(tab, pages, role):
    pages.reload(environment=WITH_TOKENS)
    await tab.goto(pages.url)
    await tab.get_by_label("Token").fill(TOKENS[role])
    await press(tab, "Enter")
