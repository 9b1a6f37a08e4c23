"""The intake, and an agent for each thread, whose windows are kept in a Faust table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from faust.types import Message

from moodwire.errors import BadRecordError
from moodwire.records import InContext, Thread, Tweet, Window
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.plumbing import Placed, Plumbing, place, tweets_in
from moodwire.streams.conversations import Conversations
from moodwire.streams.windows import Windows
from moodwire.topics import partition_of

# From a record's value, place and time.
DecodeTweets = Callable[[bytes, str, float], Iterable[Tweet | BadRecordError]]


def add_window_agents(pipes: Plumbing, decode: DecodeTweets) -> None:
    topics, conversations = pipes.topics, Conversations(pipes.settings.window_keys)

    def unpack(message: Message) -> Iterator[InContext | BadRecordError]:
        for found in decode(message.value or b"", place(message), message.timestamp):
            yield (
                InContext(found, received_s=message.timestamp)
                if isinstance(found, Tweet)
                else found
            )

    async def intake(batch: list[Placed]) -> None:
        posts = pipes.in_time_order([p for p in batch if p[1].tweet.action != "delete"])
        for _, item in posts:
            conversations.join(item.tweet)
        await pipes.forward(posts, topics.by("author"), "author")
        deletions = [p for p in batch if p[1].tweet.action == "delete"]
        await pipes.forward(deletions, topics.deletions, "author")

    pipes.add_agent(topics.tweets, unpack, intake, waiting=4096)
    _WindowAgent(pipes, "author", topics.by("hashtag"), "hashtag")
    _WindowAgent(pipes, "hashtag", topics.by("conversation"), "conversation")
    # By author, so that the labeler finds most vectors in its cache.
    _WindowAgent(pipes, "conversation", topics.contexts, "author")


class _WindowAgent:
    def __init__(self, pipes: Plumbing, thread: Thread, target: str, target_key: Thread) -> None:
        self._pipes, self._target = pipes, target
        self._thread: Thread = thread
        self._target_key: Thread = target_key
        self._changelog = pipes.topics.changelog(thread)
        self._windows: dict[int, Windows] = {}
        self._table = pipes.add_table(thread, self._changelog, wire.decode_window)
        self._table.on_recover(self._rebuild)
        pipes.add_agent(pipes.topics.by(thread), tweets_in, self._process)

    async def _process(self, batch: list[Placed]) -> None:
        batch = self._pipes.in_time_order(batch)
        changes = self._attach(batch)
        # In this order, a tweet that the changelog knows has gone on with its whole context.
        await self._pipes.forward(batch, self._target, self._target_key)
        await self._pipes.send(changes)

    def _attach(self, batch: list[Placed]) -> list[wire.Outgoing]:
        """Add this thread to each tweet. Returns the changelog records: each touched key once."""
        by_partition: dict[int, list[InContext]] = defaultdict(list)
        for partition, item in batch:
            by_partition[partition].append(item)
        records = []
        for partition, items in by_partition.items():
            for name, window in self._windows[partition].attach(items).items():
                key = name.encode()
                if window:
                    self._table.data[key] = window
                else:
                    self._table.data.pop(key, None)
                value = wire.encode(window) if window else None
                records.append(wire.Outgoing(self._changelog, partition, key, value))
        return records

    async def _rebuild(self) -> None:
        """After each rebalance. Faust's store would keep the keys of lost partitions."""
        pipes = self._pipes
        saved: dict[int, list[tuple[str, Window]]] = {n: [] for n in pipes.owned(self._changelog)}
        for key, window in list(self._table.data.items()):
            partition = partition_of(key.decode(), pipes.partitions)
            if window and partition in saved:
                saved[partition].append((key.decode(), window))
            else:
                del self._table.data[key]
        max_keys = max(1, pipes.settings.window_keys // pipes.partitions)
        self._windows = {
            partition: Windows(self._thread, max_keys, sorted(windows, key=_last_used))
            for partition, windows in saved.items()
        }


def _last_used(saved: tuple[str, Window]) -> float:
    time = saved[1][-1].created_at
    return time.timestamp() if time else 0.0
