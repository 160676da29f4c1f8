import pytest
from playwright.sync_api import expect

from tests.browser import CHROMIUM, WINDOW, chromium
from tests.waiting import PATIENCE_S


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, served):
    """A test fails if a script throws, the page's policy is broken, or anything is fetched from another host."""
    faults, page = [], browser.new_page(base_url=str(served.http.base_url), viewport=WINDOW)
    page.set_default_timeout(1000 * PATIENCE_S)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on(
        "request", lambda sent: sent.url.startswith("http") and "//127.0.0.1:" not in sent.url and faults.append(sent)
    )
    yield page
    page.close()
    assert faults == []
