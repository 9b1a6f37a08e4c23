"""The textbook Faust pipeline: three hops between topics, and one record a tweet.

Each hop is what `group_by` does, a send under the next key, written out so that the tweet can take
its windows along. It has our model, micro-batches and bulk writes, and a producer that lingers. It
does less than a worker: no checks, deletions, `labeled` topic or alerts, and it awaits no delivery.
"""

import asyncio
import gc
import tempfile
from datetime import UTC, datetime

import faust

from moodwire.connectors.stores.search.migrations import open_indices
from moodwire.connectors.stores.search.store import SearchStore
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.ports import Receipt
from moodwire.records import THREADS, WINDOW_SIZE, Entry, InContext, Post
from moodwire.settings import Settings
from moodwire.text.wording import hashtags

KEYS = {
    "author": lambda tweet: tweet.get("author"),
    "hashtag": lambda tweet: next(iter(hashtags(tweet["text"])), None),
    "conversation": lambda t: t.get("conversation_id") or t.get("reply_to_id") or t["id"],
}


def in_context(tweet):
    time = datetime.fromtimestamp(tweet["created_at"], UTC)
    windows = (tweet.get(f"{thread} window", ()) for thread in THREADS)
    entries = (tuple(Entry(id, text, None) for id, text in window) for window in windows)
    return InContext(Post(tweet["id"], tweet["text"], tweet.get("author"), time), *entries)


def build(settings):
    app = faust.App(
        settings.prefix,
        broker=[f"kafka://{broker}" for broker in settings.brokers],
        datadir=tempfile.gettempdir(),
        topic_partitions=settings.partitions,
        topic_disable_leader=True,
        web_enabled=False,
        producer_linger=0.02,
        worker_redirect_stdouts=False,
    )
    topics = {t: app.topic(f"{settings.prefix}-by-{t}", key_serializer="raw") for t in THREADS}
    tables = {t: app.Table(f"{t}-windows", default=list) for t in THREADS}
    labeler, index, batch = (
        BatchLabeler.load(settings.model),
        SearchStore(open_indices(settings)),
        [],
    )

    async def group_by(thread, tweet):
        await topics[thread].send(key=KEYS[thread](tweet) or tweet["id"], value=tweet)

    def remember(thread, tweet):
        if key := KEYS[thread](tweet):
            tweet[f"{thread} window"] = window = tables[thread][key]
            tables[thread][key] = [*window, [tweet["id"], tweet["text"]]][-WINDOW_SIZE:]
        return tweet

    @app.agent(app.topic(f"{settings.prefix}-tweets", key_serializer="raw"))
    async def intake(tweets):
        async for tweet in tweets:
            await group_by("author", tweet)

    @app.agent(topics["author"])
    async def by_author(tweets):
        async for tweet in tweets:
            await group_by("hashtag", remember("author", tweet))

    @app.agent(topics["hashtag"])
    async def by_hashtag(tweets):
        async for tweet in tweets:
            await group_by("conversation", remember("hashtag", tweet))

    @app.agent(topics["conversation"])
    async def by_conversation(tweets):
        async for tweet in tweets:
            batch.append(in_context(remember("conversation", tweet)))

    @app.timer(0.5)  # long enough for batches of hundreds
    async def label():
        while items := batch[: settings.batch_size]:
            del batch[: len(items)]
            results = await asyncio.to_thread(labeler, items)
            await asyncio.to_thread(index.write, [], results, Receipt())

    return app


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as a worker has it
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    worker = faust.Worker(build(Settings.load()), quiet=True, loglevel="ERROR", loop=loop)
    worker.spinner = None
    worker.execute_from_commandline()
