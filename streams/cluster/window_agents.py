"""The intake, and an agent for each thread, whose windows are kept in a Faust table."""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from moodwire.errors import BadRecordError
from moodwire.records import Deletion, Event, InContext, Thread, Tweet
from moodwire.streams.brands.inheritance import BrandsIn, no_brands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.retrying import Retrying
from moodwire.streams.cluster.runtime.core import (
    Batches,
    Placed,
    Record,
    Runtime,
    place,
    tweets_in,
)
from moodwire.streams.pipeline.windows import Conversations, EvictedIds, Windows

PAGE = b"\xff"  # No UTF-8 text starts with this byte, so no window's key does.
PAGE_IDS = 2000
# This is more than a crash replays, which is two fetches of short posts and a second's work.
FEWEST_IDS = 25_000

# Decodes a record of the input topic, given its value, its place and its time.
DecodeTweets = Callable[[bytes, str, float], Iterable[Event | BadRecordError]]


class SavedWindows:
    """One partition of a thread's windows, with the changelog records that save it.

    The ids that have left the windows are saved too, in numbered pages, so that a replay does not
    add them again. The embedded runner needs none, since its store stops a repeat earlier.
    """

    def __init__(self, thread: Thread, max_keys: int, brands_in: BrandsIn = no_brands) -> None:
        self._evicted, self._most_ids = EvictedIds(), max(max_keys, FEWEST_IDS)
        self._windows = Windows(thread, max_keys, brands_in, self._evicted)
        self._pages: OrderedDict[int, tuple[str, ...]] = OrderedDict()
        self._paged = self._last_page = 0

    def attach(self, batch: Sequence[InContext]) -> list[tuple[bytes, bytes | None]]:
        """Add this thread to each tweet. Returns the changelog records: each touched key once."""
        changed = self._windows.attach(batch).items()
        windows = [
            (key.encode(), wire.encode(window) if window else None) for key, window in changed
        ]
        # The pages go first, so that a partial write never drops a post without noting its id.
        return [*self._turn_pages(), *windows]

    def restore(self, key: bytes, value: bytes | None) -> None:
        if not key.startswith(PAGE):
            self._windows.restore(key.decode(), wire.decode_window(value) if value else ())
        elif value:
            self._keep(int(key[1:]), wire.decode_evicted(value))
        else:
            self._drop(int(key[1:]))

    def _turn_pages(self) -> Iterator[tuple[bytes, bytes | None]]:
        evicted = iter(self._evicted.take_new().items())
        while page := dict(itertools.islice(evicted, PAGE_IDS)):
            self._keep(self._last_page + 1, page)
            yield PAGE + b"%d" % self._last_page, wire.encode(page)
        while self._paged > self._most_ids:
            self._drop(oldest := next(iter(self._pages)))
            yield PAGE + b"%d" % oldest, None

    def _keep(self, number: int, page: dict[str, int]) -> None:
        self._paged += len(page) - len(self._pages.get(number, ()))
        self._pages[number], self._last_page = tuple(page), max(self._last_page, number)
        self._evicted.versions |= page

    def _drop(self, number: int) -> None:
        for id in self._pages.pop(number, ()):
            self._evicted.versions.pop(id, None)
            self._paged -= 1


class SharedConversations:
    """Shares each reply's conversation through a topic, so that no restart forgets it.

    `read` gives the records of that topic which are new since its last call.
    """

    def __init__(self, max_replies: int, read: Callable[[], Iterable[list[Any]]]) -> None:
        self._conversations, self._read = Conversations(max_replies), read

    def join(self, tweets: Sequence[Tweet]) -> None:
        """Put each reply in its parent's conversation. It asks Kafka only if one lacks its own."""
        if any(tweet.reply_to_id and not tweet.conversation_id for tweet in tweets):
            for records in self._read():
                self._learn(records)
        for tweet in tweets:
            self._conversations.join(tweet)

    def _learn(self, records: list[Any]) -> None:
        for record in records:
            for reply in wire.decode_replies(record.value or b""):
                if isinstance(reply, tuple):
                    self._conversations.join(Tweet(reply[0], "", conversation_id=reply[1]))


def replies_in(tweets: Sequence[Tweet], topic: str) -> list[wire.Outgoing]:
    replies = (t for t in tweets if t.conversation_id and t.conversation_id != t.id)
    return wire.route([(0, None, (t.id, t.conversation_id)) for t in replies], topic, 1)


class WindowTable:
    """One thread's windows, in the partitions that this worker has."""

    def __init__(self, runtime: Runtime, thread: Thread, brands_in: BrandsIn) -> None:
        max_keys = max(1, runtime.settings.window_keys // runtime.partitions)
        self._changelog = changelog = runtime.topics.changelog(thread)
        self._parts = runtime.table(changelog, lambda: SavedWindows(thread, max_keys, brands_in))

    def attach(self, batch: Iterable[Placed]) -> list[wire.Outgoing]:
        """Give each tweet its key's window, and add it there. Returns the changelog records."""
        by_partition: dict[int, list[InContext]] = defaultdict(list)
        for partition, item in batch:
            by_partition[partition].append(item)
        return [
            wire.Outgoing(self._changelog, partition, key, value)
            for partition, items in by_partition.items()
            for key, value in self._parts[partition].attach(items)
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
            # These are sent first, so that a replay puts each reply where it went before.
            await runtime.send(replies_in(tweets, topics.replies))
            await runtime.forward(posts, "author")
            deletions = [(n, None, event) for n, event in batch if isinstance(event, Deletion)]
            await runtime.route(deletions, topics.deletions)

    _add_window_agent(runtime, brands_in, "author", next_key="hashtag")
    _add_window_agent(runtime, brands_in, "hashtag", next_key="conversation")
    # Contexts are routed by author, so that a labeler finds most of their vectors in its cache.
    _add_window_agent(runtime, brands_in, "conversation", next_key="author", to=topics.contexts)


def _add_window_agent(
    runtime: Runtime, brands_in: BrandsIn, thread: Thread, next_key: Thread, to: str | None = None
) -> None:
    table = WindowTable(runtime, thread, brands_in)

    @runtime.agent(runtime.topics.by(thread), tweets_in)
    async def attach_windows(batches: Batches[InContext]) -> None:
        async for batch in batches:
            batch = runtime.in_time_order(batch)
            changes = table.attach(batch)
            # The changelog is written last, so any post in it has gone on with its whole context.
            await runtime.forward(batch, next_key, to)
            await runtime.send(changes)
