"""One server, and one of each browser, for all the page's tests.

A test runs in Chromium. One that rests on what browsers do differently is marked `in_both`.
"""

import functools
import re
import zlib

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import scripted
from tests.page.stage import Stage, Watch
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
_FORGET = "addEventListener('pagehide', () => (localStorage.clear(), sessionStorage.clear()))"
PHONE = {"width": 360, "height": 740}
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)
in_both = pytest.mark.parametrize("browser", list(_OPTIONS), indirect=True)


@pytest.fixture(scope="package")
def stage(tmp_path_factory):
    started = Stage(tmp_path_factory.mktemp("stage"))
    yield started
    started.kill()
    assert "Traceback" not in started.said


@pytest.fixture
def shop(tmp_path):
    """Starts a `watch` that the test may change as it likes. Its labels are scripted."""
    started = []

    def start(rows, *brands, **settings):
        settings |= {"model": "vader", "languages": scripted.LANGUAGES}
        started.append(Watch(tmp_path, rows, brands, **settings))
        return started[-1]

    yield start
    for watch in started:
        watch.kill()
        assert "Traceback" not in watch.said


@pytest.fixture
def browser(request):
    """Its name."""
    return getattr(request, "param", "chromium")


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

    def leave(self):
        """Forgets what the page has kept, and returns its faults."""
        self.page.mouse.move(0, 0)
        if self.page.url.startswith("http"):
            self.page.evaluate(_FORGET)
        self.page.goto("about:blank")
        faults, self.faults[:] = list(self.faults), []
        return faults


@pytest.fixture(scope="package")
def windows():
    """Gives the window of a browser and a user. Two users share no cookies and no storage."""
    with sync_playwright() as playwright:

        @functools.cache
        def launched(kind):
            return getattr(playwright, kind).launch(executable_path=program(kind), **_OPTIONS[kind])

        yield functools.cache(lambda kind, _user: _Window(launched(kind)))


@pytest.fixture
def open_page(windows, browser):
    """Any error in the page, and any request that leaves this machine, fails the test."""
    used = set()

    def open_page(*choices, kind=browser, user="ann", **more):
        used.add(window := windows(kind, user))
        return window.open(*choices, **more)

    yield open_page
    assert [fault for window in used for fault in window.leave()] == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def word(request):
    """One that only this test's tweets have."""
    return f"w{zlib.crc32(request.node.name.encode())}x"
