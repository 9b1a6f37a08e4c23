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
from typing import Any, NamedTuple, Protocol, TypeVar

import faust
from aiokafka.partitioner import murmur2
from faust.types import TP

from moodwire import metrics
from moodwire.errors import BadRecordError
from moodwire.kafka_topics import FILLER_KEY, KafkaTopics, Partitions, partition_of
from moodwire.records import InContext, Thread
from moodwire.settings import Settings
from moodwire.streams.alerting.signals import Signal
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.runtime import worker
from moodwire.streams.cluster.runtime.consumer import FETCH_WAIT_MS
from moodwire.streams.cluster.runtime.inlet import Fetched, Inlet
from moodwire.streams.health import Health
from moodwire.streams.pipeline.windows import ROUTES

T = TypeVar("T")
Record = Any  # aiokafka's ConsumerRecord
Placed = tuple[int, InContext]  # a tweet, and the partition that it was read from
Batches = AsyncIterator[list[tuple[int, T]]]  # each item with its partition
Agent = Callable[[Batches[T]], Awaitable[None]]


class Refusal(NamedTuple):
    reason: str
    place: str
    record: bytes


class Part(Protocol):
    """The keys of one partition, which come and go together."""

    def restore(self, key: bytes, value: bytes | None) -> None:
        """Take a changelog record, which may be one that it has had or written."""


P = TypeVar("P", bound=Part)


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

    def table(self, changelog: str, new_part: Callable[[], P]) -> dict[int, P]:
        """A table's parts, by partition. Faust assigns its changelog, and recovers them from it.

        An agent that changes a part must send the changelog's records itself, and await them.
        """
        parts: dict[int, P] = defaultdict(new_part)
        self.app.tables.add(_FaustTable(self.app, changelog, parts))
        return parts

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

    async def route(self, items: Iterable[tuple[int, str | None, object]], topic: str) -> None:
        """Send each item to the partition of its key, or without one to the partition given."""
        await self.send(wire.route(items, topic, self.partitions))

    async def forward(self, batch: Iterable[Placed], key: Thread, topic: str | None = None) -> None:
        """Send tweets by this thread's key, to its windows unless another `topic` is given."""
        key_of = ROUTES[key]
        keyed = [(partition, key_of(item.tweet), item) for partition, item in batch]
        await self.route(keyed, topic or self.topics.by(key))

    async def signal(self, signals: Iterable[Signal]) -> None:
        await self.route([(0, signal.key, signal) for signal in signals], self.topics.by("brand"))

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


class _FaustTable(faust.Table[str, Any]):
    """Faust's side of a table. Its own store stays empty: that costs too much for each key."""

    logger = logging.getLogger("faust")

    def __init__(self, app: faust.App, changelog: str, parts: dict[int, Any]) -> None:
        topic = app.topic(changelog, acks=False, allow_empty=True)
        super().__init__(app, name=changelog, changelog_topic=topic, beacon=app.tables.beacon)
        self._parts = parts

    def restore(self, fetched: Fetched) -> None:
        part = self._parts[fetched.tp.partition]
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
                self._parts.pop(tp.partition, None)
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
