"""Headless Chromium for tests. Bring the fixtures in with `from tests.browser import browser, page`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A fresh page. A script error, a console error or a dialog on it fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("console", lambda message: _is_fault(message) and faults.append(message.text))
        yield page
    assert not faults


def _is_fault(message):
    # Chromium logs each 4xx answer as an error, and a test may well ask for one.
    return message.type == "error" and not message.text.startswith("Failed to load resource")
