"""The system's Chromium, with a page that fails its test on any error or outside request."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        flags = [*QUIET, NO_NAMES, "--disable-quic", "--no-proxy-server"]
        running = playwright.chromium.launch(executable_path=program, args=flags)
        yield running
        running.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(
        viewport={"width": 1360, "height": 820}, locale="en-GB", ignore_https_errors=True
    )
    opened, faults = context.new_page(), []
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))

    def logged(line):
        if line.type in ("error", "warning") and "Failed to load resource" not in line.text:
            faults.append(line.text)

    opened.on("console", logged)
    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def picture(page):
    """With STOKER_SCREENSHOTS set to a folder, each view is saved there, to be looked at."""

    def take(name):
        if folder := os.environ.get("STOKER_SCREENSHOTS"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder, f"{name}.png"))

    return take
