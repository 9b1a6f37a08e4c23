"""The intake, and an agent for each thread, whose windows are kept in a Faust table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from moodwire.errors import BadRecordError
from moodwire.records import Deletion, Event, InContext, Thread, Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.replies import SharedConversations, replies_in
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime import (
    Batches,
    Placed,
    Record,
    Runtime,
    Table,
    place,
    tweets_in,
)
from moodwire.streams.cluster.saved_windows import SavedWindows
from moodwire.streams.pipeline.conversations import BrandsIn

# From a record's value, place and time.
DecodeTweets = Callable[[bytes, str, float], Iterable[Event | BadRecordError]]


class WindowTable(Table[SavedWindows]):
    """`table[key]` is the window of that author, hashtag or conversation."""

    def __init__(self, runtime: Runtime, thread: Thread, brands_in: BrandsIn) -> None:
        max_keys = max(1, runtime.settings.window_keys // runtime.partitions)
        changelog = runtime.topics.changelog(thread)
        super().__init__(runtime, changelog, lambda: SavedWindows(thread, max_keys, brands_in))

    def attach(self, batch: Iterable[Placed]) -> list[wire.Outgoing]:
        """Give each tweet its key's window, and add it there. Returns the changelog records."""
        by_partition: dict[int, list[InContext]] = defaultdict(list)
        for partition, item in batch:
            by_partition[partition].append(item)
        return [
            wire.Outgoing(self.changelog, partition, key, value)
            for partition, items in by_partition.items()
            for key, value in self.part(partition).attach(items)
        ]


def add_window_agents(
    runtime: Runtime, decode: DecodeTweets, brands_in: BrandsIn, conversations: SharedConversations
) -> None:
    topics = runtime.topics
    ask = Retrying(runtime.health, topics.tweets, server="kafka")

    def unpack(record: Record) -> Iterator[InContext | Deletion | BadRecordError]:
        time_s = record.timestamp / 1000
        for found in decode(record.value or b"", place(record), time_s):
            yield InContext(found, received_s=time_s) if isinstance(found, Tweet) else found

    @runtime.agent(topics.tweets, unpack)
    async def intake(batches: Batches[InContext | Deletion]) -> None:
        async for batch in batches:
            posts = runtime.in_time_order([(n, i) for n, i in batch if isinstance(i, InContext)])
            tweets = [item.tweet for _, item in posts]
            await ask(conversations.join, tweets)
            # First, so that a replay puts each reply where it went before.
            await runtime.send(replies_in(tweets, topics.replies))
            await runtime.forward(posts, topics.by("author"), "author")
            deletions = [(n, None, event) for n, event in batch if isinstance(event, Deletion)]
            await runtime.send(wire.route(deletions, topics.deletions, runtime.partitions))

    _add_window_agent(runtime, "author", topics.by("hashtag"), "hashtag", brands_in)
    _add_window_agent(runtime, "hashtag", topics.by("conversation"), "conversation", brands_in)
    # By author, so that the labeler finds most vectors in its cache.
    _add_window_agent(runtime, "conversation", topics.contexts, "author", brands_in)


def _add_window_agent(
    runtime: Runtime, thread: Thread, target: str, target_key: Thread, brands_in: BrandsIn
) -> None:
    table = WindowTable(runtime, thread, brands_in)

    @runtime.agent(runtime.topics.by(thread), tweets_in)
    async def attach_windows(batches: Batches[InContext]) -> None:
        async for batch in batches:
            batch = runtime.in_time_order(batch)
            changes = table.attach(batch)
            # In this order, a tweet that the changelog knows has gone on with its whole context.
            await runtime.forward(batch, target, target_key)
            await runtime.send(changes)
