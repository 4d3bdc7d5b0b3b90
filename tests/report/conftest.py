"""A headless browser that reaches nothing beyond this machine."""

import shutil

import pytest

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("there is no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """A page, with the `faults` that it logged and the `outside` addresses that it was kept from."""
    context = browser.new_context(viewport={"width": 1366, "height": 900}, timezone_id="Asia/Tokyo")
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.faults, page.outside = [], []
    page.on("console", lambda message: message.type == "error" and page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))

    def refuse(route):
        page.outside.append(route.request.url)
        route.abort()

    context.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), refuse)
    yield page
    context.close()
