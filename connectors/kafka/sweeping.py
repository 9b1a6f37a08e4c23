"""Clears deleted tweets' text out of the topics. Each step may be done again.

A queue holds tweets in batches, so it loses all that has been read. In a compacted topic, a later
record replaces the text. Either way the broker frees only closed segments, and closes one only
when a record comes, so a partition that has fallen idle gets a filler.
"""

import logging
from collections.abc import Sequence
from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec

from moodwire.clock import CLOCK
from moodwire.connectors.kafka.dead_letters import FindDeletions, rewrite
from moodwire.connectors.kafka.topics import (
    Tail,
    configs_of,
    connected,
    partition_counts,
    segment_ms,
    send_all,
)
from moodwire.kafka_topics import FILLER_KEY, KafkaTopics
from moodwire.records import THREADS, Tweet
from moodwire.settings import Settings

log = logging.getLogger(__name__)

Offsets = dict[TopicPartition, int]


def sweep(settings: Settings, find: FindDeletions) -> tuple[list[Tweet], float]:
    """Sweep once. Returns the deleted tweets that the index refused but the windows hold, and the
    time before which `labeled` has no record left.
    """
    topics = KafkaTopics(settings.prefix)
    with (
        connected(KafkaAdminClient, settings) as admin,
        connected(KafkaProducer, settings) as producer,
        closing(Tail(topics.dead_letter, settings)) as letters,
    ):
        logs = _Logs(admin, topics, segment_ms(settings))
        send_all(producer, [(idle.topic, idle.partition, FILLER_KEY, None) for idle in logs.idle()])
        refused = [t for some in letters.read() for t in rewrite(some, find, producer)]
        cleared_ms = logs.trim()
    return refused, cleared_ms.get(topics.labeled, 0) / 1000


class _Logs:
    def __init__(self, admin: KafkaAdminClient, topics: KafkaTopics, segment_ms: int) -> None:
        self._admin, self._topics, self._segment_ms = admin, topics, segment_ms
        self._counts, self._now_ms = partition_counts(admin, topics), int(1000 * CLOCK.now_s())

    def idle(self) -> list[TopicPartition]:
        """The partitions whose open segment is due to be closed."""
        topics = self._topics
        texts = [topics.tweets, *map(topics.by, THREADS), topics.contexts, topics.labeled]
        texts += map(topics.changelog, THREADS)
        ends = self._offsets(texts, OffsetSpec.LATEST)
        recent = self._first_within(texts, self._segment_ms)
        return [partition for partition, end in ends.items() if 0 < end == recent[partition]]

    def trim(self) -> dict[str, int]:
        """Returns, for each topic whose records expire, the time up to which they have."""
        queues, results = self._topics.queues, [self._topics.labeled, self._topics.dead_letter]
        keep_from = self._first_within(queues, self._segment_ms)
        for group, read in self._read_by_group(list(keep_from)).items():
            behind = {tp: offset for tp, offset in read.items() if offset < keep_from[tp]}
            for topic in sorted({partition.topic for partition in behind}):
                log.warning("%s keeps old tweets until the group %s has read them", topic, group)
            keep_from |= behind
        # Compaction merges old segments with newer ones, which would put off their expiry.
        cleared_ms = {}
        for topic, configs in configs_of(self._admin, results).items():
            if "delete" in configs["cleanup.policy"] and int(configs["retention.ms"]) > 0:
                keep_from |= self._first_within([topic], int(configs["retention.ms"]))
                cleared_ms[topic] = self._now_ms - int(configs["retention.ms"])
        starts = self._offsets([*queues, *results], OffsetSpec.EARLIEST)
        if due := {tp: offset for tp, offset in keep_from.items() if offset > starts[tp]}:
            self._admin.delete_records(due)
        return cleared_ms

    def _read_by_group(self, partitions: Sequence[TopicPartition]) -> dict[str, Offsets]:
        """Each consumer group's offsets. The workers' group is at 0 where it has committed none."""
        ours, listed = self._topics.prefix, self._admin.list_groups()
        groups = {ours, *(g["group_id"] for g in listed if g["protocol_type"] in ("consumer", ""))}
        committed = self._admin.list_group_offsets(dict.fromkeys(groups, partitions))
        read = {
            group: {tp: at.offset for tp, at in offsets.items() if at.offset >= 0}
            for group, offsets in committed.items()
        }
        return read | {ours: dict.fromkeys(partitions, 0) | read.get(ours, {})}

    def _first_within(self, topics: Sequence[str], age_ms: int) -> Offsets:
        """In each partition, the first record that is no older than that, or else the end."""
        ends = self._offsets(topics, OffsetSpec.LATEST)
        found = self._offsets(topics, max(0, self._now_ms - age_ms))
        return ends | {partition: offset for partition, offset in found.items() if offset >= 0}

    def _offsets(self, topics: Sequence[str], spec: int) -> Offsets:
        asked = {TopicPartition(t, n): spec for t in topics for n in range(self._counts[t])}
        return {tp: at.offset for tp, at in self._admin.list_partition_offsets(asked).items()}
