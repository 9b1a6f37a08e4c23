"""The agents: tweets -> by-author -> by-hashtag -> by-conversation -> contexts -> labeled."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import faust
import msgspec
from faust.types import Message

from moodwire import metrics
from moodwire.errors import BadRecordError, UnavailableError
from moodwire.ports import Index, LabelBatch
from moodwire.records import InContext, Result, Thread, Tweet
from moodwire.settings import Settings
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.faust_fixes import deliver, process_merged
from moodwire.streams.cluster.tables import WindowTable
from moodwire.streams.conversations import Conversations
from moodwire.streams.windows import KEYS
from moodwire.topics import Topics

log = logging.getLogger(__name__)

# (value, place, the record's time) to a tweet, or BadRecordError.
DecodeTweet = Callable[[bytes, str, float], Tweet]
Placed = tuple[int, InContext]  # a tweet, and the partition that it was read from

_WAITING_BATCHES = 32  # records in a topic's buffer, where each may be a megabyte
_LONGEST_RETRY_S = 10.0


class Agents:
    def __init__(self, app: faust.App, settings: Settings, partitions: int) -> None:
        self._app, self._settings, self._partitions = app, settings, partitions
        self._topics = Topics(settings.prefix)

    def add_windows(self, decode: DecodeTweet) -> None:
        conversations = Conversations(self._settings.window_keys)

        def unpack(message: Message) -> list[InContext]:
            tweet = decode(message.value or b"", _place(message), message.timestamp)
            return [InContext(tweet, received_s=message.timestamp)]

        async def intake(batch: list[Placed]) -> None:
            for _, item in batch:
                conversations.join(item.tweet)
            await self._forward(batch, self._topics.by("author"), "author")

        self._add(self._topics.tweets, unpack, intake, waiting=4096)
        self._add_window("author", self._topics.by("hashtag"), "hashtag")
        self._add_window("hashtag", self._topics.by("conversation"), "conversation")
        # By author, so that the labeler finds most vectors in its cache.
        self._add_window("conversation", self._topics.contexts, "author")

    def _add_window(self, thread: Thread, target: str, target_key: Thread) -> None:
        changelog = self._topics.changelog(thread)
        keys = self._settings.window_keys
        table = WindowTable(self._app, thread, changelog, self._partitions, keys)

        async def attach(batch: list[Placed]) -> None:
            changes = table.attach(batch)
            # In this order, a tweet that the changelog knows has gone on with its whole context.
            await self._forward(batch, target, target_key)
            await deliver(self._app, changes)

        self._add(self._topics.by(thread), _unpack_batch, attach)

    def add_labeler(self, label: LabelBatch, index: Index) -> None:
        # Off the event loop, which also serves commits and rebalances.
        model_thread = ThreadPoolExecutor(1, "model")

        async def label_and_store(batch: list[Placed]) -> None:
            items = [item for _, item in batch]
            results = await asyncio.get_running_loop().run_in_executor(model_thread, label, items)
            refused = await _write_until_stored(index, results)
            records = []
            for result in results:
                value = msgspec.json.encode(result)
                if reason := refused.get(result.id):
                    records.append(self._dead_letter("index", reason, f"id {result.id}", value))
                else:
                    key = result.id.encode()
                    records.append(wire.Outgoing(self._topics.labeled, None, key, value))
            await deliver(self._app, records)
            metrics.count_stored(items, [r for r in results if r.id not in refused])

        self._add(self._topics.contexts, _unpack_batch, label_and_store)

    def _add(
        self,
        topic: str,
        unpack: Callable[[Message], list[InContext]],
        process: Callable[[list[Placed]], Awaitable[None]],
        waiting: int = _WAITING_BATCHES,
    ) -> None:
        """An agent that hands `process` the tweets of all waiting records, merged."""

        def unpack_or_reject(message: Message) -> Sequence[Placed | wire.Outgoing]:
            try:
                return [(message.partition, item) for item in unpack(message)]
            except BadRecordError as error:
                return [
                    self._dead_letter("read", str(error), _place(message), message.value or b"")
                ]

        async def merge(contents: list[Placed | wire.Outgoing]) -> None:
            await deliver(self._app, [c for c in contents if isinstance(c, wire.Outgoing)])
            batch = [c for c in contents if not isinstance(c, wire.Outgoing)]
            if self._partitions > 1:  # one partition has one order, the embedded runner's
                batch.sort(key=_time)
            if batch:
                await process(batch)

        async def agent(stream: faust.Stream[Any]) -> None:
            size, wait_s = self._settings.batch_size, self._settings.batch_wait_ms / 1000
            await process_merged(stream, unpack_or_reject, merge, size, wait_s)

        source = self._app.topic(topic, maxsize=waiting, allow_empty=True)
        self._app.agent(source, name=topic)(agent)

    async def _forward(self, batch: list[Placed], topic: str, key: Thread) -> None:
        await deliver(self._app, wire.route(batch, topic, KEYS[key], self._partitions))

    def _dead_letter(self, stage: str, reason: str, place: str, record: bytes) -> wire.Outgoing:
        metrics.rejects.labels(stage).inc()
        return wire.dead_letter(self._topics.dead_letter, stage, reason, place, record)


async def _write_until_stored(index: Index, results: Sequence[Result]) -> Mapping[str, str]:
    wait_s = 0.25
    while True:
        try:
            return await asyncio.to_thread(index.write, results)
        except UnavailableError as error:
            metrics.index_retries.inc()
            log.warning("%s; trying again in %g s", error, wait_s)
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, _LONGEST_RETRY_S)


def _unpack_batch(message: Message) -> list[InContext]:
    return wire.decode_batch(message.value or b"")


def _place(message: Message) -> str:
    return f"{message.topic} partition {message.partition} offset {message.offset}"


def _time(placed: Placed) -> float:
    time = placed[1].tweet.created_at
    return time.timestamp() if time else 0.0
