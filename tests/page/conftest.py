"""One server, and one of each browser, for all the page's tests."""

import re
import zlib

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.stage import Stage
from tests.servers import program

_OPTIONS = {
    "chromium": {"args": ["--disable-quic", "--disable-gpu", "--disable-site-isolation-trials"]},
    "firefox": {
        "channel": "moz-firefox",  # Mozilla's own build, over WebDriver BiDi
        "firefox_user_prefs": {
            # These spare it new processes, and the drawing of frames that no test looks at.
            "dom.ipc.processPrelaunch.enabled": False,
            "fission.autostart": False,
            "layout.frame_rate": 20,
            "places.history.enabled": False,
            "browser.download.alwaysOpenPanel": False,  # which would take the focus
        },
    },
}
_LOCAL = re.compile(r"http://127\.0\.0\.1:|about:")
PHONE = {"width": 360, "height": 740}
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def stage(tmp_path_factory):
    started = Stage(tmp_path_factory.mktemp("stage"))
    yield started
    started.kill()
    assert "Traceback" not in started.said


@pytest.fixture(scope="package", params=list(_OPTIONS))
def browser(request):
    kind, path = request.param, program(request.param)
    with sync_playwright() as playwright:
        yield getattr(playwright, kind).launch(executable_path=path, **_OPTIONS[kind])


class _Window:
    """It is kept while it suits, as Firefox takes seconds for a new one, and focuses only that."""

    def __init__(self, browser):
        self._browser, self._choices, self.page, self.faults = browser, None, None, []

    def open(self, zone="Asia/Tokyo", phone=False):
        if (zone, phone) == self._choices:
            return self.page
        if self.page:
            self.page.context.close()
        has_touch = phone and self._browser.browser_type.name == "chromium"
        size = PHONE if phone else {"width": 1280, "height": 800}
        page = self._browser.new_context(
            timezone_id=zone, locale="en-GB", viewport=size, has_touch=has_touch
        ).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and self.faults.append(m.text))
        page.on("request", lambda r: _LOCAL.match(r.url) or self.faults.append(r.url))
        self._choices, self.page = (zone, phone), page
        return page


@pytest.fixture(scope="package")
def window(browser):
    return _Window(browser)


@pytest.fixture
def open_page(window):
    """Any error in the page, and any request that leaves this machine, fails the test."""
    window.faults.clear()
    yield window.open
    window.page.mouse.move(0, 0)
    window.page.goto("about:blank")
    assert window.faults == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def word(request):
    """One that only this test's tweets have."""
    return f"w{zlib.crc32(request.node.name.encode())}x"
