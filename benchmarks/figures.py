"""The processor time of each view and of the report, with a million stored tweets."""

import random
import time
from contextlib import closing
from datetime import UTC, datetime

from benchmarks.common import quiet_reader
from moodwire.connectors.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.records import InContext, Mention, Post, Result, Scores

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
