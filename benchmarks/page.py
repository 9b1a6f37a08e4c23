"""How long each of the page's views takes in Chromium, with a million stored tweets."""

import shutil
import statistics
import time

from playwright.sync_api import sync_playwright

from benchmarks.common import arguments, table
from benchmarks.figures import NAMES, filled_store
from moodwire.settings import Settings
from moodwire.wiring import open_stores, serve_page

ROUNDS = 3
# Each has its address, and what is on screen once it has begun to draw.
VIEWS = {
    "Overview, a brand, 7 days": (f"brand={NAMES[0]}&period=7d", ".tile"),
    "Overview, all tweets and time": ("period=all", ".tile"),
    "Topics, all": ("tab=topics&period=all", ".topic"),
    "People, a brand, 7 days": (f"tab=people&brand={NAMES[0]}&period=7d", ".author"),
    "People, all": ("tab=people&period=all", ".author"),
    "Tweets, all": ("tab=tweets&period=all", ".feed .note"),
    "Tweets, all, a common word": ("tab=tweets&period=all&words=the", ".feed .note"),
    "Tweets, all, a rare word": ("tab=tweets&period=all&words=luggage", ".feed .note"),
    "Check": ("tab=check", ".asked"),
}
IS_WHOLE = "() => !document.querySelector('[aria-busy=true]')"


def timed(page, address, sign):
    """From a fresh load. This process is the server, so its processor time is the server's."""
    page.goto("about:blank")
    start_s, busy_s = time.perf_counter(), time.process_time()
    page.goto(address)
    page.wait_for_function("sign => document.querySelector(sign)", arg=sign)  # in each frame
    first_s = time.perf_counter() - start_s
    page.wait_for_function(IS_WHOLE)
    return first_s, time.perf_counter() - start_s, time.process_time() - busy_s


def measure(address):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, (view, sign) in VIEWS.items():
            rounds = [timed(page, f"{address}/?{view}", sign) for _ in range(ROUNDS)]
            yield [name, *(f"{statistics.median(s):.2f}" for s in zip(*rounds, strict=True))]


def main():
    with filled_store(arguments(__doc__, tweets=1_000_000, store="")) as folder:
        settings = Settings.load(data_dir=folder, port=0)
        with open_stores(settings, cluster=False) as stores:
            rows = list(measure(serve_page(settings, stores, list, dict)))
    table([f"Seconds, median of {ROUNDS}", "First drawn", "Whole", "Server's processor"], rows)


if __name__ == "__main__":
    main()
