"""What all the agents share: merged reading, awaited writing, tables and dead letters.

tweets -> by-author -> by-hashtag -> by-conversation -> contexts -> labeled, by-brand
   `-> deletions -> by-author, as erasures
"""

import logging
import zlib
from collections import defaultdict
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Container,
    Iterable,
    Iterator,
    Sequence,
)
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import faust
from aiokafka.partitioner import murmur2
from faust.types import TP

from moodwire import metrics
from moodwire.errors import BadRecordError
from moodwire.kafka_topics import FILLER_KEY, KafkaTopics, Partitions, partition_of
from moodwire.records import InContext, Thread
from moodwire.settings import Settings
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.runtime import worker
from moodwire.streams.cluster.runtime.consumer import FETCH_WAIT_MS
from moodwire.streams.cluster.runtime.inlet import Fetched, Inlet
from moodwire.streams.health import Health
from moodwire.streams.pipeline.windows import ROUTES

T = TypeVar("T")
V_co = TypeVar("V_co", covariant=True)
Record = Any  # aiokafka's ConsumerRecord
Placed = tuple[int, InContext]  # a tweet, and the partition that it was read from
Batches = AsyncIterator[list[tuple[int, T]]]  # each item with its partition
Agent = Callable[[Batches[T]], Awaitable[None]]


class Refusal(NamedTuple):
    reason: str
    place: str
    record: bytes


class Runtime:
    def __init__(self, settings: Settings, partitions: int, labeled: tuple[int, ...] = ()) -> None:
        self._saved = Partitions(partitions, labeled or (partitions,))
        self.app, self.settings, self.partitions = worker.new_app(settings), settings, partitions
        self.topics, self.send = KafkaTopics(settings.prefix), self.app.deliver
        self.health = Health(settings.stuck_after_s)
        self.health.waits("partitions", True)

    @property
    def working(self) -> bool:
        """Whether this worker has its partitions, and has recovered their tables."""
        return self.app.consumer.current.open

    def has_key(self, topic: str, key: str) -> bool:
        """Whether this worker reads the key's partition of a topic."""
        return (topic, partition_of(key, self.partitions)) in self.app.consumer.current.done

    def run(self) -> None:
        """Exits the process: with 0 after SIGTERM or Ctrl-C, and with 1 after a failure.

        It exits with 2 once the topics' partitions have changed.
        """
        worker.run(self.app, self.health, worker.PartitionGuard(self.app, self.topics, self._saved))

    def agent(
        self,
        topic: str,
        unpack: Callable[[Record], Iterable[T | BadRecordError]],
        wait_s: float | None = None,
        stateless: bool = False,
    ) -> Callable[[Agent[T]], None]:
        """Decorates a loop over the topic's batches: the contents of all waiting records, merged.

        Asking for the next batch marks the last one done, so that it can be committed.
        An exception, or leaving the loop, ends the worker with the batch uncommitted.
        What `unpack` refuses goes to the dead-letter topic, and no batch is empty.

        A rebalance waits for the batch in progress. If the agent is `stateless`, it waits only a
        few seconds, then cancels the agent and starts it again. The next owner repeats the batch.
        """
        linger_s = wait_s or max(0, self.settings.batch_wait_ms - FETCH_WAIT_MS) / 1000

        def add(agent: Agent[T]) -> None:
            inlet = Inlet(partial(_contents, unpack), self.settings.batch_size, linger_s, stateless)

            async def loop() -> None:
                await agent(self._without_refusals(inlet))

            async def feed(stream: Any) -> None:
                await inlet.feed(loop, stream)

            self.app.consumer.inlets[topic] = inlet
            self.app.agent(self.app.topic(topic, acks=False), name=topic)(feed)

        return add

    async def _without_refusals(self, inlet: Inlet[tuple[int, T] | Refusal]) -> Batches[T]:
        async for merged in inlet:
            batch = [found for found in merged if not isinstance(found, Refusal)]
            if len(batch) < len(merged):
                await self.refuse("read", [found for found in merged if isinstance(found, Refusal)])
            if batch:
                yield batch

    def task(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run this beside the agents, once the worker has started. An exception ends the worker."""
        self.app.run_beside(work)

    def on_hand_over(self, callback: Callable[[], Awaitable[None]]) -> None:
        """Await this at each rebalance and at the exit, after the agents' last batches."""

        async def receive(*_: object, **__: object) -> None:
            await callback()

        self.app.on_partitions_revoked.connect(receive, weak=False)
        self.app.on_before_shutdown.connect(receive, weak=False)

    def in_time_order(self, batch: list[Placed]) -> list[Placed]:
        """A single partition keeps its own order, as the embedded runner does."""
        if self.partitions == 1:
            return batch
        return sorted(batch, key=lambda placed: placed[1].tweet.time_s)

    async def forward(self, batch: Iterable[Placed], topic: str, key: Thread) -> None:
        key_of = ROUTES[key]
        keyed = [(partition, key_of(item.tweet), item) for partition, item in batch]
        await self.send(wire.route(keyed, topic, self.partitions))

    async def publish(
        self,
        topic: str,
        records: Sequence[tuple[bytes, bytes | None]],
        edits: Container[bytes] = (),
    ) -> None:
        """Others read such a topic, so keys are placed as Kafka's clients do it.

        Compaction replaces a key only within its partition. So a null value, and the record for a
        key in `edits`, also go to each partition that the key had before `labeled` grew.
        """
        if not records:
            return
        counts = self._saved.labeled
        if topic != self.topics.labeled:
            counts = (len(await self.app.kafka_producer.partitions_for(topic)),)
        outgoing = []
        for key, value in records:
            number = murmur2(key) & 0x7FFFFFFF
            if value is None or key in edits:
                partitions = {number % count for count in counts}
                outgoing += [wire.Outgoing(topic, n, key, value) for n in partitions]
            else:
                outgoing.append(wire.Outgoing(topic, number % counts[-1], key, value))
        await self.send(outgoing)

    async def refuse(self, stage: str, refusals: Sequence[Refusal]) -> None:
        """A letter's key has a checksum, or compaction would merge two that share a place."""
        letters = [
            (b"%b %x" % (r.place.encode(), zlib.crc32(r.record)), wire.dead_letter(stage, *r))
            for r in refusals
        ]
        await self.publish(self.topics.dead_letter, letters)
        metrics.rejects.labels(stage).inc(len(refusals))


class Part(Protocol[V_co]):
    """The keys of one partition, which come and go together."""

    def __getitem__(self, key: str, /) -> V_co: ...

    def restore(self, key: bytes, value: bytes | None) -> None:
        """Take a changelog record, which may be one that it has had or written."""


P_co = TypeVar("P_co", bound=Part[Any], covariant=True)


class Table(Generic[P_co]):
    """`table[key]` is that key's value. It raises KeyError if there is none on this worker.

    Faust assigns and recovers its changelog. A subclass adds the writes, which return changelog
    records for the agent to send and await.
    """

    def __init__(self, runtime: Runtime, changelog: str, new_part: Callable[[], P_co]) -> None:
        self.changelog, self._partitions = changelog, runtime.partitions
        self.parts: dict[int, P_co] = defaultdict(new_part)  # by partition
        runtime.app.tables.add(_FaustTable(runtime.app, self))

    def __getitem__(self: "Table[Part[T]]", key: str) -> T:
        if (part := self.parts.get(self.partition_of(key))) is None:
            raise KeyError(key)
        return part[key]

    def __contains__(self, key: str) -> bool:
        try:
            self[key]
        except KeyError:
            return False
        return True

    def partition_of(self, key: str) -> int:
        return partition_of(key, self._partitions)


class _FaustTable(faust.Table[str, Any]):
    """Faust's side of a table. Its own store stays empty: that costs too much for each key."""

    logger = logging.getLogger("faust")

    def __init__(self, app: faust.App, table: Table[Part[Any]]) -> None:
        topic = app.topic(table.changelog, acks=False, allow_empty=True)
        super().__init__(app, name=table.changelog, changelog_topic=topic, beacon=app.tables.beacon)
        self._table = table

    def restore(self, fetched: Fetched) -> None:
        part = self._table.parts[fetched.tp.partition]
        latest: dict[bytes, bytes | None] = {}
        for record in reversed(fetched.records):
            latest.setdefault(record.key, record.value)
        for key, value in reversed(latest.items()):
            part.restore(key, value)

    def apply_changelog_batch(self, batch: Iterable[object]) -> None:
        """There is nothing to do, since `restore` has already taken the records."""

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        for tp in revoked:
            if tp.topic == self.name:
                self._table.parts.pop(tp.partition, None)
        await super().on_rebalance(assigned, revoked, newly_assigned, generation_id)


def place(record: Record) -> str:
    return f"{record.topic} partition {record.partition} offset {record.offset}"


def values_by(decode: Callable[[bytes], T]) -> Callable[[Record], T]:
    """An agent's `unpack`, for a topic whose records are understood from their values alone."""
    return lambda record: decode(record.value or b"")


tweets_in = values_by(wire.decode_tweets)


def _contents(
    unpack: Callable[[Record], Iterable[T | BadRecordError]], fetched: Fetched
) -> Iterator[tuple[int, T] | Refusal]:
    partition = fetched.tp.partition
    for record in fetched.records:
        if record.value is None and record.key == FILLER_KEY:
            continue
        causes = []
        for found in unpack(record):
            if isinstance(found, BadRecordError):
                causes.append(str(found))
            else:
                yield partition, found
        if causes:
            yield Refusal("; ".join(causes), place(record), record.value or b"")
