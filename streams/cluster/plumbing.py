"""What all the agents share: merged reading, awaited writing, and dead letters.

tweets -> by-author -> by-hashtag -> by-conversation -> contexts -> labeled, by-brand
   `-> deletions -> by-author, as erasures
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from aiokafka.partitioner import murmur2

from moodwire import metrics
from moodwire.errors import BadRecordError
from moodwire.records import InContext, Thread
from moodwire.settings import Settings
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.faust_fixes import App
from moodwire.streams.cluster.fetching import FETCH_WAIT_MS
from moodwire.streams.cluster.health import Health
from moodwire.streams.cluster.inlet import Inlet
from moodwire.streams.cluster.turn import Fetched
from moodwire.streams.windows import KEYS
from moodwire.topics import Topics

T = TypeVar("T")
Record = Any  # aiokafka's ConsumerRecord
Placed = tuple[int, InContext]  # a tweet, and the partition that it was read from


class Refusal(NamedTuple):
    reason: str
    place: str
    record: bytes


class Plumbing:
    def __init__(self, app: App, settings: Settings, partitions: int) -> None:
        self.app, self.settings, self.partitions = app, settings, partitions
        self.topics, self.send = Topics(settings.prefix), app.deliver
        self.health = Health(settings.stuck_after_s)

    def add_agent(
        self,
        topic: str,
        unpack: Callable[[Record], Iterable[T | BadRecordError]],
        process: Callable[[list[tuple[int, T]]], Awaitable[None]],
        wait_s: float | None = None,
        stateless: bool = False,
    ) -> None:
        """An agent that hands `process` the contents of all waiting records, merged."""

        def contents(fetched: Fetched) -> Iterator[tuple[int, T] | Refusal]:
            partition = fetched.tp.partition
            for record in fetched.records:
                causes = []
                for found in unpack(record):
                    if isinstance(found, BadRecordError):
                        causes.append(str(found))
                    else:
                        yield partition, found
                if causes:
                    yield Refusal("; ".join(causes), place(record), record.value or b"")

        async def merge(merged: list[tuple[int, T] | Refusal]) -> None:
            batch = [found for found in merged if not isinstance(found, Refusal)]
            if len(batch) < len(merged):
                await self.refuse("read", [found for found in merged if isinstance(found, Refusal)])
            if batch:
                await process(batch)

        async def agent(stream: Any) -> None:
            await inlet.run(stream)

        linger_s = wait_s or max(0, self.settings.batch_wait_ms - FETCH_WAIT_MS) / 1000
        inlet = Inlet(contents, merge, self.settings.batch_size, linger_s, stateless)
        self.app.consumer.inlets[topic] = inlet
        self.app.agent(self.app.topic(topic, acks=False), name=topic)(agent)

    def in_time_order(self, batch: list[Placed]) -> list[Placed]:
        """One partition has one order already, which is the embedded runner's."""
        return sorted(batch, key=_time) if self.partitions > 1 else batch

    async def forward(self, batch: Iterable[Placed], topic: str, key: Thread) -> None:
        key_of = KEYS[key]
        keyed = [(partition, key_of(item.tweet), item) for partition, item in batch]
        await self.send(wire.route(keyed, topic, self.partitions))

    async def publish(self, topic: str, records: Sequence[tuple[bytes, bytes | None]]) -> None:
        """To a topic that the user may reshape, partitioned by key as Kafka's own clients do."""
        if records:
            count = len(await self.app.kafka_producer.partitions_for(topic))
            await self.send(
                wire.Outgoing(topic, (murmur2(key) & 0x7FFFFFFF) % count, key, value)
                for key, value in records
            )

    async def refuse(self, stage: str, refusals: Sequence[Refusal]) -> None:
        letters = [(r.place.encode(), wire.dead_letter(stage, *r)) for r in refusals]
        await self.publish(self.topics.dead_letter, letters)
        metrics.rejects.labels(stage).inc(len(refusals))


def place(record: Record) -> str:
    return f"{record.topic} partition {record.partition} offset {record.offset}"


def tweets_in(record: Record) -> Iterable[InContext | BadRecordError]:
    return wire.decode_batch(record.value or b"", InContext)


def _time(placed: Placed) -> Any:
    return placed[1].tweet.created_at  # the intake stamps each
