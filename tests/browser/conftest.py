import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    if not CHROMIUM:
        pytest.skip("Chromium is not installed; put it on PATH, or name it by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser: Browser, run: Path) -> Iterator[Page]:
    """The report of the nearest `run`. Every test also holds it to raising no error and fetching nothing."""
    faults: list[object] = []
    address = (run / "report.html").as_uri()
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: faults.extend({request.url.partition("#")[0]} - {address}))
        page.goto(address)
        yield page
    assert faults == []
