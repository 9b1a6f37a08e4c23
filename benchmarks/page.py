"""How long each of the page's views takes in Chromium, with a million stored tweets.

The search server's cache of answers is emptied before each load, as new tweets would empty it.
"""

import gc
import os
import shutil
import statistics
import time
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from benchmarks.common import table
from benchmarks.million import NAMES, filled, options
from moodwire.wiring import serve_page

ROUNDS = 3
SCOPES = {"a brand, 7 days": f"brand={NAMES[0]}&period=7d", "everything": "brand=all&period=all"}
VIEWS = {
    "Overview": "tab=overview",
    "Inbox": "tab=inbox",
    "Topics": "tab=topics",
    "People": "tab=people",
    "Tweets": "tab=tweets",
    "Tweets, a common word": "tab=tweets&words=the",
    "Tweets, a rarer word": "tab=tweets&words=refund",
    "Check": "tab=check",
}
_IS_WHOLE = """() => !document.querySelector('[aria-busy=true]') && performance
    .getEntriesByType('resource').some((entry) => /api.(?!state)/.test(entry.name))"""
_QUIET_S = 0.2  # A view is whole once it has asked for nothing new in this time.


def timed(browser, address):
    """From a fresh load to the last first answer: its seconds, the server's, and its address."""
    page, asked, answered_s = browser.new_page(), set(), {}
    page.on("request", lambda request: asked.add(urlsplit(request.url).path))
    page.on("response", lambda r: answered_s.setdefault(urlsplit(r.url).path, time.perf_counter()))
    start_s, busy_s = time.perf_counter(), time.process_time()
    page.goto(address)
    page.wait_for_function(_IS_WHOLE)
    while asked - answered_s.keys() or time.perf_counter() < max(answered_s.values()) + _QUIET_S:
        page.wait_for_timeout(20)
    busy_s, last = time.process_time() - busy_s, max(answered_s, key=answered_s.get)
    page.close()
    return answered_s[last] - start_s, busy_s, last.rpartition("/")[2]


def measure(address, forget):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, view in VIEWS.items():
            for scope, chosen in SCOPES.items():
                rounds = []
                for _ in range(ROUNDS):
                    forget()
                    rounds.append(timed(browser, f"{address}/?{view}&{chosen}"))
                seconds, used, last = zip(*rounds, strict=True)
                medians = (f"{statistics.median(each):.2f}" for each in (seconds, used))
                yield [f"{name}: {scope}", f"{seconds[0]:.2f}", *medians, statistics.mode(last)]


def main():
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The command sets its process up in this way.
    gc.set_threshold(100_000)

    def forget():
        if its := stores.documents:
            its.server.call("POST", f"/{its.tweets},{its.mentions}/_cache/clear?request=true")

    with filled(options(__doc__)) as (settings, stores):
        rows = list(measure(serve_page(settings, stores, list, dict), forget))
    medians = f"Median of {ROUNDS}", "moodwire's processor"
    table(["Seconds", "First load", *medians, "Last answer"], rows)


if __name__ == "__main__":
    main()
