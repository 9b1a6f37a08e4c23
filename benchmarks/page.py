"""How fast the page answers with a million stored tweets, while more keep arriving."""

import itertools
import json
import shutil
import statistics
import tempfile
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import arguments, quiet_reader, table
from moodwire.connectors.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.sqlite.queries import SqliteQueries
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.records import LABELS, InContext, Post, Result
from moodwire.streams.brands import Brands
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.policy import Policy
from moodwire.streams.shifts.stored import StoredAlerts
from tests.support import Background, eventually, fetch

NAMES = [
    "amazon",
    "apple",
    "google",
    "facebook",
    "uber",
    "spotify",
    "delta",
    "tesco",
    "xbox",
    "sandy",
]
SPAN_S, ARRIVING_PER_S = 30 * 86_400, 500


def fill(folder, texts, count):
    """Real texts over 30 days, stored directly. Labels go in turn: they do not affect the time."""
    brands, start_s = Brands(dict.fromkeys(NAMES, "")), time.time() - SPAN_S
    with closing(SqliteStore(folder)) as store, closing(SqliteCatalogue(folder)) as catalogue:
        catalogue.change(catalogue.read().due(brands.written, ()))
        alerts = StoredAlerts(store, Alerts(store, SqliteQueries(folder), Policy()), brands)
        for first in range(0, count, 10_000):
            items, results = [], []
            for n in range(first, first + 10_000):
                at = datetime.fromtimestamp(start_s + n * SPAN_S / count, UTC)
                items.append(
                    InContext(Post(str(n), texts[n % len(texts)], f"user{n % 300_000}", at))
                )
                results.append(Result.unscored(items[-1]))
                results[-1].label = LABELS[n % 3]
                brands.tag(results[-1], items[-1])
            store.write(items, results)
        alerts.finish()


def keep_sending(watch, texts, stop):
    lines = (
        json.dumps({"id": f"new{n}", "text": t}) + "\n"
        for n, t in enumerate(itertools.cycle(texts))
    )
    while not stop.wait(0.1):
        watch.process.stdin.write("".join(itertools.islice(lines, ARRIVING_PER_S // 10)).encode())
        watch.process.stdin.flush()


def timed(name, call):
    times = []
    for _ in range(7):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return [name, f"{statistics.median(times):.2f}", f"{max(times):.2f}"]


def measure(address):
    requests = {
        "charts and cards, 24 hours": "overview",
        "charts and cards, everything": "overview?last=0",
        "feed, one brand and label": "feed?brand=tesco&label=negative",
        "search, a common word": "feed?words=the",
        "search, a word in no tweet": "feed?words=xqzzy",
        "search, an emoji in no tweet": "feed?words=%F0%9F%AA%A4",
        "corrected tweets, of which there are none": "feed?corrected=true",
        "a tweet with its threads": "tweet?id=new400",
    }
    rows = [
        timed(name, lambda p=path: fetch(f"{address}/api/{p}")) for name, path in requests.items()
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        periods = itertools.cycle(["All", "24 hours"])

        def change_period():
            name = next(periods)
            page.get_by_role("button", name=name, exact=True).click()
            page.get_by_role("button", name=name, exact=True, pressed=True).wait_for()

        def load():
            page.goto(address)
            page.locator("#feed .tweet").first.wait_for()

        return [
            *rows,
            timed("Chromium: a click redrawn", change_period),
            timed("Chromium: the page loaded", load),
        ]


def main():
    options = arguments(__doc__, tweets=1_000_000)
    files = [
        str(options.data / "unlabelled" / f"{n}.jsonl.gz")
        for n in ("customer_support", "crisislex")
    ]
    texts = [row.event.text for row in quiet_reader().in_order(files).tweets()]
    with tempfile.TemporaryDirectory() as scratch:
        folder, stop = Path(scratch, "data"), threading.Event()
        fill(folder, texts, options.tweets)
        brands = [part for name in NAMES for part in ("--brand", name)]
        watch = Background(Path(scratch, "log"), "watch", "-", *brands, port=0, data_dir=folder)
        sender = threading.Thread(target=keep_sending, args=(watch, texts, stop))
        sender.start()
        try:
            eventually(lambda: watch.metric("moodwire_tweets_total") > 1000)
            table(
                [f"Seconds, with {options.tweets:,} tweets", "Median of 7", "Slowest"],
                measure(watch.address),
            )
        finally:
            stop.set()
            sender.join()
            watch.kill()


if __name__ == "__main__":
    main()
