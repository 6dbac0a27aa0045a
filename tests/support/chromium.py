"""The browser that tests drive. A folder's conftest imports `page` from here."""

import os
import shutil

import pytest
from django.db import connections
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def browser_faults():
    """Script errors and breaches of the Content-Security-Policy so far. A test that causes one must remove it."""
    faults = []
    yield faults
    assert not faults


@pytest.fixture
def page(browser_faults):
    """A Chromium tab. A fault on any page that its browser visits, in any tab, fails the test."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    assert executable, "Install Chromium, or name its executable in CHROMIUM."
    expect.set_options(timeout=120_000)

    def note_breach(message):
        if "Content Security Policy" in message.text:
            browser_faults.append(f"{message.location['url']}: {message.text}")

    def watch(context):
        context.on("weberror", lambda failure: browser_faults.append(str(failure.error)))
        context.on("console", note_breach)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        browser.on("context", watch)
        yield browser.new_page(viewport={"width": 1360, "height": 900})
        browser.close()
        # Under Playwright's event loop Django opens a second connection, which nothing can reach once the loop ends.
        connections.close_all()
