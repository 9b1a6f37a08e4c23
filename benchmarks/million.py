"""Fills either store with a million tweets: two real sets, labelled once and then repeated."""

import itertools
import random
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from benchmarks.common import arguments, quiet_reader
from moodwire import wiring
from moodwire.connectors.stores.search.migrations import open_indices, set_up
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Receipt
from moodwire.records import ContextIds, InContext, Post
from moodwire.settings import Settings
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of

NAMES = ["Spotify", "Apple", "AirAsia", "McDonalds", "Nike"]
NAMES += ["United", "US Airways", "American", "Southwest", "JetBlue"]
_SETS = ("unlabelled/customer_support", "labelled/airline")
_SPAN_S = 30 * 86_400


def options(description):
    """A store that is given is filled once, and kept. With a prefix, the search server has it."""
    return arguments(description, tweets=1_000_000, store="", prefix="")


@contextmanager
def filled(given):
    """The settings and the opened stores. The catalogue is in the folder, so no Kafka is needed."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given.store or scratch)
        settings = Settings.load(data_dir=folder, port=0, prefix=given.prefix or None)
        with SqliteStore(folder) as store, closing(SqliteCatalogue(folder)) as catalogue:
            catalogue.change(catalogue.read().due(dict.fromkeys(NAMES, ""), ()))
            if given.prefix:
                set_up(settings)
            with wiring.open_stores(settings, bool(given.prefix)) as stores:
                if not stores.queries.span():
                    _fill(store, settings, given)
            with wiring.open_stores(settings, bool(given.prefix)) as stores:
                stores.catalogue = catalogue
                yield settings, stores


def _fill(store, settings, given):
    server = SearchStore(open_indices(settings)) if given.prefix else None
    results = itertools.islice(_repeated(_labelled(given.data), given.tweets), given.tweets)
    while batch := list(itertools.islice(results, 2000)):
        items = [InContext(Post.of(result)) for result in batch]
        server.write(items, batch, Receipt()) if server else store.write(items, batch)
    for _ in range(0, given.tweets, 10_000):
        store.write([], [])  # as `watch` does once the backlog is stored


def _labelled(data):
    brands, labelling = (
        Brands(dict.fromkeys(NAMES, "")),
        wiring.open_labelling("default", {}, "auto"),
    )
    results = []
    for name in _SETS:
        posts = (row.event for row in quiet_reader().in_order([f"{data}/{name}.jsonl.gz"]).tweets())
        batches = batches_of(posts, 1024, ContextBuilder(100_000, brands.named_in_context))
        its = {result.id: result for _, some in labelling.each(batches, brands) for result in some}
        results += [(n / len(its), result) for n, result in enumerate(its.values())]
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


def _repeated(results, count):
    """The sets in their order, again and again over 30 days, with new ids, authors and reach."""
    rng, start_s = random.Random(0), time.time() - _SPAN_S
    for n, result in enumerate(itertools.cycle(results)):
        renamed = f"{n // len(results)}-{{}}".format
        is_own = any(mention.excluded == "own account" for mention in result.mentions)
        context = (result.context.author, result.context.hashtag, result.context.conversation)
        yield replace(
            result,
            id=renamed(result.id),
            reply_to_id=result.reply_to_id and renamed(result.reply_to_id),
            conversation_id=result.conversation_id and renamed(result.conversation_id),
            context=ContextIds(*([*map(renamed, ids)] for ids in context)),
            author=result.author if is_own else renamed(result.author),
            created_at=datetime.fromtimestamp(round(start_s + n * _SPAN_S / count), UTC),
            followers=int(50 * rng.paretovariate(1)),
            likes=int(rng.paretovariate(1)) - 1,
        )
