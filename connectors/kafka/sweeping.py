"""Clears deleted tweets' text out of the topics. Each step may be done again.

A queue holds tweets in batches, so it loses all that has been read. In a compacted topic, a later
record replaces the text. Either way the broker frees only closed segments, and closes one only
when a record comes, so a partition that has fallen idle gets a filler.
"""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec

from moodwire.clock import CLOCK
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.fields import to_event
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.kafka.topics import (
    Tail,
    configs_of,
    connected,
    partition_counts,
    segment_ms,
)
from moodwire.connectors.services.recognise import Shapes
from moodwire.errors import BadRecordError
from moodwire.kafka_topics import FILLER_KEY, KafkaTopics
from moodwire.records import THREADS, Deletion, Tweet
from moodwire.settings import Settings
from moodwire.streams.pipeline.reconcile import Deletions

_ID = re.compile(r'"(?:(?:tweet_|status_|author_)?id(?:_str)?|uri|did)"\s*:\s*"?([^\s",}]{1,256})')
_NAMING = ("id", "url", "author_id", "original_author_id", "repost_of", "edit_history")
_LONG_AGO = datetime.fromtimestamp(0, UTC)  # any deletion of its account reaches such a tweet

log = logging.getLogger(__name__)

FindDeletions = Callable[[Sequence[Tweet]], Iterable[Deletion]]
Offsets = dict[TopicPartition, int]


class RefusedRecords:
    """Finds the tweets in the records of dead letters, and takes deleted ones out."""

    def __init__(self) -> None:
        self._shapes = Shapes()

    def tweets_in(self, record: str) -> list[Tweet]:
        """The tweets in a record, with those that it quotes. Broken JSON gives only their ids."""
        try:
            return list(self._within(json.loads(record)))
        except Exception:  # Otherwise one record could end every sweep until it expired.
            return [Tweet(id, "", author_id=id) for id in _ID.findall(record)]

    def without(self, record: str, deletions: Deletions) -> str:
        """The record without its deleted tweets. It is empty if it held nothing else."""

        def is_clean(value: object) -> bool:
            return not any(map(deletions.reach, self._within(value)))

        def pruned(value: object) -> object:
            if is_clean(value):
                return value
            if isinstance(value, list):
                return [rest for part in value if (rest := pruned(part)) is not None]
            if isinstance(value, dict) and not self._is_deleted(value, deletions):
                value = {key: rest for key, part in value.items() if (rest := pruned(part))}
            return value if is_clean(value) else None

        with suppress(Exception):
            if rest := pruned(json.loads(record)):
                return json.dumps(rest)
        return ""

    def _is_deleted(self, value: object, deletions: Deletions) -> bool:
        tweets = list(self._read(value))
        return bool(tweets) and all(map(deletions.reach, tweets))

    def _within(self, value: object) -> Iterator[Tweet]:
        if isinstance(value, dict | list):
            yield from self._read(value)
            for part in value.values() if isinstance(value, dict) else value:
                yield from self._within(part)

    def _read(self, value: object) -> Iterator[Tweet]:
        """The value's own tweets. One whose date or text cannot be read gives only its ids."""
        for fields in self._shapes.read_value(value):
            event = to_event(fields, Dates(), DerivedIds(is_stream=True))
            if isinstance(event, BadRecordError) and isinstance(fields, dict):
                named = {name: fields[name] for name in _NAMING if name in fields} | {"text": "?"}
                event = to_event(named, Dates(), DerivedIds(is_stream=True))
            if isinstance(event, Tweet):
                event.created_at = event.created_at or _LONG_AGO
                yield event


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
        for idle in logs.idle():
            producer.send(idle.topic, None, FILLER_KEY, partition=idle.partition).get()
        refused = [t for some in letters.read() for t in _rewrite(some, find, producer)]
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


def _rewrite(records: Sequence[Any], find: FindDeletions, producer: Any) -> Iterator[Tweet]:
    """Replace the dead letters that hold a deleted tweet.

    That recurs until the broker has compacted them away, and so closes their segment too.
    """
    refused = RefusedRecords()
    letters = [
        (record, letter, refused.tweets_in(letter["record"]))
        for record in records
        if (letter := _letter(record.value))
    ]
    deletions = Deletions(find([tweet for *_, tweets in letters for tweet in tweets]))
    for record, letter, tweets in letters:
        if deleted := list(filter(deletions.reach, tweets)):
            letter["record"] = refused.without(letter["record"], deletions)
            if not letter["record"]:  # The reason could quote the tweet.
                letter |= {"reason": "its tweet has since been deleted", "truncated": False}
            value = msgspec.json.encode(letter)
            producer.send(record.topic, value, record.key, partition=record.partition).get()
            yield from deleted if letter["stage"] == "index" else ()


def _letter(value: bytes | None) -> dict[str, Any] | None:
    """The dead letter, or None for a record that moodwire did not write."""
    try:
        letter = msgspec.json.decode(value or b"", type=dict[str, Any])
    except msgspec.MsgspecError:
        return None
    return letter if isinstance(letter.get("record"), str) and "stage" in letter else None
