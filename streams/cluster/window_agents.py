"""The intake, and an agent for each thread, whose windows are kept in a Faust table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from moodwire.errors import BadRecordError
from moodwire.records import InContext, Thread, Tweet
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.plumbing import Placed, Plumbing, Record, place, tweets_in
from moodwire.streams.cluster.saved_windows import SavedWindows
from moodwire.streams.cluster.tables import Table
from moodwire.streams.conversations import Conversations

# From a record's value, place and time.
DecodeTweets = Callable[[bytes, str, float], Iterable[Tweet | BadRecordError]]


def add_window_agents(pipes: Plumbing, decode: DecodeTweets) -> None:
    topics, conversations = pipes.topics, Conversations(pipes.settings.window_keys)

    def unpack(record: Record) -> Iterator[InContext | BadRecordError]:
        time_s = record.timestamp / 1000
        for found in decode(record.value or b"", place(record), time_s):
            yield InContext(found, received_s=time_s) if isinstance(found, Tweet) else found

    async def intake(batch: list[Placed]) -> None:
        posts = pipes.in_time_order([p for p in batch if p[1].tweet.action != "delete"])
        for _, item in posts:
            conversations.join(item.tweet)
        await pipes.forward(posts, topics.by("author"), "author")
        deletions = [p for p in batch if p[1].tweet.action == "delete"]
        await pipes.forward(deletions, topics.deletions, "author")

    pipes.add_agent(topics.tweets, unpack, intake)
    _add_window_agent(pipes, "author", topics.by("hashtag"), "hashtag")
    _add_window_agent(pipes, "hashtag", topics.by("conversation"), "conversation")
    # By author, so that the labeler finds most vectors in its cache.
    _add_window_agent(pipes, "conversation", topics.contexts, "author")


def _add_window_agent(pipes: Plumbing, thread: Thread, target: str, target_key: Thread) -> None:
    changelog = pipes.topics.changelog(thread)
    max_keys = max(1, pipes.settings.window_keys // pipes.partitions)
    table = Table(pipes.app, changelog, lambda: SavedWindows(thread, max_keys))

    async def process(batch: list[Placed]) -> None:
        batch = pipes.in_time_order(batch)
        by_partition: dict[int, list[InContext]] = defaultdict(list)
        for partition, item in batch:
            by_partition[partition].append(item)
        changes = [
            wire.Outgoing(changelog, partition, key, value)
            for partition, items in by_partition.items()
            for key, value in table.part(partition).attach(items)
        ]
        # In this order, a tweet that the changelog knows has gone on with its whole context.
        await pipes.forward(batch, target, target_key)
        await pipes.send(changes)

    pipes.add_agent(pipes.topics.by(thread), tweets_in, process)
