"""The processor time of each view and of the report, with a million stored tweets."""

import functools
import random
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from benchmarks.common import arguments, quiet_reader, table
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.database import FILE_NAME
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.figures import Figures, View
from moodwire.dashboards.report import as_html, report_of
from moodwire.records import InContext, Mention, Post, Result, Scores
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.summary import summarise

NAMES = [
    "Acme",
    "Zenith",
    "Nimbus",
    "Orbit",
    "Pylon",
    "Quarry",
    "Rivet",
    "Sable",
    "Tundra",
    "Umbra",
]
SPAN_S = 30 * 86_400
_SCORES = [Scores(0.8, 0.1, 0.1), Scores(0.1, 0.8, 0.1), Scores(0.1, 0.1, 0.8)]


def texts_in(data):
    names = ("customer_support", "crisislex")
    files = [str(data / "unlabelled" / f"{name}.jsonl.gz") for name in names]
    return [row.event.text for row in quiet_reader().in_order(files).tweets()]


def fill(folder, texts, count):
    """Real texts over 30 days, each with a brand's name added. Labels and counts are drawn."""
    rng, start_s = random.Random(0), time.time() - SPAN_S
    with closing(SqliteStore(folder)) as store, closing(SqliteCatalogue(folder)) as catalogue:
        catalogue.change(catalogue.read().due(dict.fromkeys(NAMES, ""), ()))
        for first in range(0, count, 20_000):
            numbers = range(first, min(first + 20_000, count))
            pairs = [_drawn(n, rng, texts, start_s + n * SPAN_S / count) for n in numbers]
            store.write(*zip(*pairs, strict=True))


def _drawn(n, rng, texts, time_s):
    """The first brand has a third of the mentions. A tenth are unscored, and 3% are left out."""
    brand, author = NAMES[int(10 * rng.random() ** 2)], int(300_000 * rng.random() ** 2)
    text, at = f"{texts[n % len(texts)]} {brand}", datetime.fromtimestamp(time_s, UTC)
    likes, followers = int(rng.paretovariate(1)) - 1, 1_000_000 // (1 + author * 7919 % 300_000)
    item = InContext(Post(str(n), text, f"user{author}", at, followers=followers, likes=likes))
    result = Result.unscored(item)
    result.language = "es" if rng.random() < 0.1 else "en"
    if result.language == "en":
        result.scores = rng.choice(_SCORES)
        result.label = result.scores.label
    excluded = "tickers" if rng.random() < 0.03 else None
    result.brands = [brand]
    result.mentions = [Mention(brand, result.label, result.scores, "text", excluded)]
    return item, result


def timed(call):
    start = time.process_time()
    call()
    return f"{time.process_time() - start:.2f}"


def measure(folder):
    queries = SqliteQueries(folder)
    figures, brands = Figures(queries, lambda: NAMES), Brands(dict.fromkeys(NAMES, ""))
    topics = functools.partial(summarise, queries, brands)

    def searching(words):
        def search(_, chosen):
            figures.feed(found := replace(chosen, words=words), 30)
            queries.count(found)

        return search

    calls = {
        "cards and chart": lambda period, _: figures.overview(period),
        "worst hour": lambda period, chosen: figures.worst_hour(period, chosen.brand),
        "feed, with its count": searching(""),
        "the same for a common word": searching("the"),
        "the same for a rare word": searching("luggage"),
        "people and posts": lambda _, chosen: figures.people(chosen),
        "what to answer": lambda _, chosen: figures.to_answer(chosen),
        "themes": lambda period, chosen: topics(chosen, None, period.edges()),
    }
    views = {
        "7 days, a brand": View(period="7d", zone="Asia/Kolkata", brand=NAMES[0]),
        "All, a brand": View(period="all", zone="Asia/Kolkata", brand=NAMES[0]),
        "All, every tweet": View(period="all", zone="Asia/Kolkata"),
    }
    chosen = list(map(figures.resolve, views.values()))
    rows = [
        [name, *(timed(functools.partial(call, *each)) for each in chosen)]
        for name, call in calls.items()
    ]
    table(["Processor seconds", *views], rows)
    for name, (period, _) in (("7 days", chosen[0]), ("everything", chosen[1])):
        seconds = timed(lambda p=period: as_html(report_of(figures, p, (), topics)))
        print(f"The report on {len(NAMES)} brands and {name}: {seconds}")


@contextmanager
def filled_store(options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.store or scratch)  # one that is given is filled once, and kept
        if not (folder / FILE_NAME).exists():
            fill(folder, texts_in(options.data), options.tweets)
        yield folder


def main():
    with filled_store(arguments(__doc__, tweets=1_000_000, store="")) as folder:
        measure(folder)


if __name__ == "__main__":
    main()
