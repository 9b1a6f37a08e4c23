"""Generated tweets around 1 November 2026, when New York's clocks go back, and a store of them."""

import functools
import random
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

from moodwire import wiring
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import InContext, Post
from moodwire.settings import Settings
from moodwire.streams.backfill.progress import TOPICS, note_progress
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling

NAMES = {"Acme": "", "Zenith": ""}
FIRST = datetime(2026, 10, 19, tzinfo=UTC)
_MOODS = ["I hate the late train of", "A note on the kettle of", "I love the coffee of"]


def at(days=0, **more):
    return FIRST + timedelta(days, **more)


def generated(count=700, days=15.4):
    """Many share a time, some are at a day's very edge, and some are not counted."""
    rng, posts = random.Random(0), []
    for n in range(count):
        time = at(minutes=30 * rng.randrange(int(days * 48)), seconds=rng.choice([0, 0, -1, 59.5]))
        brands = rng.choice(["Acme", "Acme", "Zenith", "Acme and Zenith", "nobody"])
        text = f"{rng.choice(_MOODS)} {brands}, number {int(rng.paretovariate(0.4))}"
        author = rng.choice(["acmehelp", "bot", *[f"user{int(rng.paretovariate(0.7))}"] * 12])
        post = Post(str(n), text, author, time, lang=rng.choice([*["en"] * 12, "es", "de"]))
        if post.lang != "en":  # a tag alone does not make English foreign
            post.text = "Otra vez llega tarde el tren de " + text.partition(" of ")[2]
        post.followers, post.likes = rng.choice([None, len(author) * 100]), rng.randrange(4)
        posts.append(post)
    return posts


def labelled(posts, names=NAMES, **more):
    return _labelling()(list(map(InContext, posts)), Brands(names, ["bot"], **more))


@functools.cache
def _labelling():
    return Labelling(BatchLabeler.load("vader"))


def stored(folder, posts, names=NAMES):
    """The figures of a new store with these posts."""
    return holding(folder, *labelled(posts, names), names)


def holding(folder, items, results, names=NAMES, **catalogued):
    with SqliteStore(folder) as store, closing(SqliteCatalogue(folder)) as catalogue:
        catalogue.change(catalogue.read().due(names, ["bot"], **catalogued))
        store.write(items, results)
        note_progress(
            store.shared, Brands.of(catalogue.read()), dict.fromkeys([*names, TOPICS], True)
        )
    return wiring.analysis_of(wiring.Stores(Settings(data_dir=folder), False, ExitStack()))
