"""What all the agents share: merged reading, awaited writing, and dead letters.

tweets -> by-author -> by-hashtag -> by-conversation -> contexts -> labeled, by-brand
   `-> deletions -> by-author, as erasures
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import faust
from faust.types import Message

from moodwire import metrics
from moodwire.errors import BadRecordError, UnavailableError
from moodwire.records import InContext, Thread
from moodwire.settings import Settings
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.faust_fixes import deliver, process_merged
from moodwire.streams.windows import KEYS
from moodwire.topics import Topics

log = logging.getLogger(__name__)

T = TypeVar("T")
Placed = tuple[int, InContext]  # a tweet, and the partition that it was read from

_WAITING_BATCHES = 32  # records in a topic's buffer, where each may be a megabyte
_LONGEST_RETRY_S = 10.0


class Plumbing:
    def __init__(self, app: faust.App, settings: Settings, partitions: int) -> None:
        self.app, self.settings, self.partitions = app, settings, partitions
        self.topics = Topics(settings.prefix)

    def add_agent(
        self,
        topic: str,
        unpack: Callable[[Message], Iterable[T | BadRecordError]],
        process: Callable[[list[tuple[int, T]]], Awaitable[None]],
        waiting: int = _WAITING_BATCHES,
        wait_s: float | None = None,
    ) -> None:
        """An agent that hands `process` the contents of all waiting records, merged."""

        def contents(message: Message) -> list[tuple[int, T] | wire.Outgoing]:
            found = list(unpack(message))
            good = [(message.partition, c) for c in found if not isinstance(c, BadRecordError)]
            if causes := "; ".join(str(c) for c in found if isinstance(c, BadRecordError)):
                return [
                    *good,
                    self.dead_letter("read", causes, place(message), message.value or b""),
                ]
            return [*good]

        async def merge(merged: list[tuple[int, T] | wire.Outgoing]) -> None:
            await self.send(c for c in merged if isinstance(c, wire.Outgoing))
            if batch := [c for c in merged if not isinstance(c, wire.Outgoing)]:
                await process(batch)

        async def agent(stream: Any) -> None:
            linger_s = wait_s or self.settings.batch_wait_ms / 1000
            await process_merged(stream, contents, merge, self.settings.batch_size, linger_s)

        source = self.app.topic(topic, maxsize=waiting, allow_empty=True)
        self.app.agent(source, name=topic)(agent)

    def add_table(self, name: str, changelog: str, decode: Callable[[bytes], object]) -> Any:
        """A Faust table. Faust recovers it; we write its changelog, to await the writes."""

        class Recovering(faust.Codec):
            def _loads(self, value: bytes) -> object:
                return decode(value)

        topic = self.app.topic(
            changelog, value_serializer=Recovering(), acks=False, allow_empty=True, maxsize=131_072
        )
        return self.app.Table(name, partitions=self.partitions, changelog_topic=topic)

    def owned(self, changelog: str) -> set[int]:
        return {tp.partition for tp in self.app.consumer.assignment() if tp.topic == changelog}

    def in_time_order(self, batch: list[Placed]) -> list[Placed]:
        """One partition has one order already, which is the embedded runner's."""
        return sorted(batch, key=lambda p: p[1].tweet.time_s) if self.partitions > 1 else batch

    async def send(self, records: Iterable[wire.Outgoing]) -> None:
        await deliver(self.app, records)

    async def forward(self, batch: Iterable[Placed], topic: str, key: Thread) -> None:
        keyed = ((partition, KEYS[key](item.tweet), item) for partition, item in batch)
        await self.send(wire.route(keyed, topic, self.partitions))

    def dead_letter(self, stage: str, reason: str, place: str, record: bytes) -> wire.Outgoing:
        metrics.rejects.labels(stage).inc()
        return wire.dead_letter(self.topics.dead_letter, stage, reason, place, record)


async def until_done(call: Callable[[], T]) -> T:
    """Call the search server, off the event loop, for as long as it takes."""
    wait_s = 0.25
    while True:
        try:
            return await asyncio.to_thread(call)
        except UnavailableError as error:
            metrics.index_retries.inc()
            log.warning("%s; trying again in %g s", error, wait_s)
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, _LONGEST_RETRY_S)


def place(message: Message) -> str:
    return f"{message.topic} partition {message.partition} offset {message.offset}"


def tweets_in(message: Message) -> Iterable[InContext | BadRecordError]:
    return wire.decode_batch(message.value or b"", InContext)
