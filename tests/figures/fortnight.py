"""Generated tweets around 1 November 2026, when New York's clocks go back, and a store of them."""

import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.dashboards.figures import Figures
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import InContext, Post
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


def labelled(posts):
    return Labelling(BatchLabeler.load("vader"))(
        list(map(InContext, posts)), Brands(NAMES, ["bot"])
    )


def stored(folder, posts, names=NAMES):
    """The figures of a new store with these posts."""
    with SqliteStore(folder) as store, closing(SqliteCatalogue(folder)) as catalogue:
        catalogue.change(catalogue.read().due(names, ["bot"]))
        store.write(*labelled(posts))
    return Figures(SqliteQueries(folder), lambda: list(names))
