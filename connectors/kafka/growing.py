"""Gives a stopped cluster more partitions, and moves each key to the one where it now belongs.

The partitions are added first, and their number is saved last. In between no worker will start,
so a run that is cut short harms nothing, and the next one finishes it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import tenacity
from kafka import KafkaAdminClient, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import GroupIdNotFoundError, KafkaTimeoutError, NoError, RetriableError

from moodwire.connectors.kafka.topics import (
    Records,
    Tail,
    connected,
    partition_counts,
    save_partitions,
    saved_partitions,
    send_all,
)
from moodwire.errors import MoodwireError
from moodwire.kafka_topics import FILLER_KEY, TABLES, KafkaTopics, Key, Partitions
from moodwire.settings import Settings

log = logging.getLogger(__name__)

# streams/cluster/growth.py has these two rules.
Moved = Callable[[Key, Iterable[Any], int, int, int], tuple[Records, Records]]
Rerouted = Callable[[Key, Any, int], Records]

# A broker takes a moment to open new partitions, and a new one to find a group's coordinator.
_patiently = tenacity.retry(
    retry=tenacity.retry_if_exception_type(RetriableError),
    stop=tenacity.stop_after_delay(30),
    wait=tenacity.wait_fixed(0.1),
    reraise=True,
)


def grow(settings: Settings, moved: Moved, rerouted: Rerouted) -> int:
    """Bring the topics to the `partitions` of the settings, if they give any. Returns the count."""
    topics, saved = KafkaTopics(settings.prefix), saved_partitions(settings)
    with connected(KafkaAdminClient, settings) as admin:
        counts = partition_counts(admin, topics)
        # Earlier releases saved no number, so each key is checked, in case it was changed by hand.
        fewest = min(counts[name] for name in topics.keyed)
        old = saved or Partitions(fewest, _with((fewest,), counts[topics.labeled]))
        new = _chosen(settings, counts, old)
        if new == saved and not topics.change_in(counts, new):
            return new.keyed
        _check_stopped(admin, topics)
        if not saved and new != old:
            save_partitions(settings, old)
        due = dict.fromkeys(topics.keyed, new.keyed) | {topics.labeled: new.labeled[-1]}
        if added := {name: count for name, count in due.items() if counts[name] < count}:
            admin.create_partitions(added)
            _await_partitions(admin, topics, new)
            _check_stopped(admin, topics)  # A worker that joins after this sees the change.
        log.info("placing the windows and the alerts' states in %d partitions", new.keyed)
        with connected(KafkaProducer, settings, linger_ms=10, batch_size=2**18) as producer:
            for table in TABLES:
                with closing(Tail(topics.changelog(table), settings)) as changelog:
                    records = (record for some in changelog.read() for record in some)
                    for step in moved(table, records, old.keyed, new.keyed, settings.window_keys):
                        send_all(producer, step)
                _reroute(admin, producer, settings, table, new.keyed, rerouted)
    save_partitions(settings, new)
    return new.keyed


def _chosen(settings: Settings, counts: Mapping[str, int], old: Partitions) -> Partitions:
    topics = KafkaTopics(settings.prefix)
    if "partitions" not in settings.model_fields_set:
        if change := topics.change_in(counts, old):
            raise MoodwireError(change)
        return old
    count, largest = settings.partitions, max(topics.keyed, key=counts.__getitem__)
    if count < counts[largest]:
        raise MoodwireError(
            f"{largest} has {counts[largest]} partitions, and Kafka cannot take any away; "
            f"ask for {counts[largest]} or more, or set up another MOODWIRE_PREFIX for {count}"
        )
    labeled = counts[topics.labeled] if count == old.keyed else max(count, counts[topics.labeled])
    return Partitions(count, _with(old.labeled, labeled))


def _with(earlier: Sequence[int], count: int) -> tuple[int, ...]:
    """A topic has fewer partitions than before only if it was made anew."""
    return (*(n for n in earlier if n < count), count)


@_patiently
def _check_stopped(admin: KafkaAdminClient, topics: KafkaTopics) -> None:
    group = admin.describe_groups([topics.prefix])[topics.prefix]
    if group["error"] and GroupIdNotFoundError.__name__ not in group["error"]:
        raise RetriableError(f"cannot tell whether workers run: {group['error']}")
    if members := group["members"]:
        raise MoodwireError(
            f"keys cannot be moved between partitions while workers run, and Kafka knows of "
            f"{len(members)}; stop them all and run this again. A killed one counts for ten seconds"
        )


@_patiently
def _await_partitions(admin: KafkaAdminClient, topics: KafkaTopics, new: Partitions) -> None:
    if topics.change_in(partition_counts(admin, topics), new):
        raise KafkaTimeoutError("the new partitions have not appeared")


def _reroute(
    admin: KafkaAdminClient,
    producer: KafkaProducer,
    settings: Settings,
    table: Key,
    count: int,
    rerouted: Rerouted,
) -> None:
    """Send the records that wait for a table again, in order, and then mark the old ones as read.

    If this is cut short, some are sent twice. The workers take that as they take any replay.
    """
    group, topic = settings.prefix, KafkaTopics(settings.prefix).by(table)
    partitions = [TopicPartition(topic, n) for n in range(count)]
    committed = _patiently(admin.list_group_offsets)({group: partitions})[group]
    ends = _patiently(admin.list_partition_offsets)(dict.fromkeys(partitions, OffsetSpec.LATEST))

    def unread() -> Iterator[list[Any]]:
        with closing(Tail(topic, settings)) as queue:
            queue.seek({tp: at.offset for tp, at in committed.items() if at.offset >= 0})
            for records in queue.read():
                end = ends[partitions[records[0].partition]].offset
                yield [r for r in records if r.offset < end and r.key != FILLER_KEY]

    def is_misplaced(record: Any) -> bool:
        return any(new[1] != record.partition for new in rerouted(table, record, count))

    if any(any(map(is_misplaced, records)) for records in unread()):
        for records in unread():
            send_all(producer, [new for old in records for new in rerouted(table, old, count)])
        read = {tp: OffsetAndMetadata(end.offset, "", -1) for tp, end in ends.items()}
        for error in set(admin.alter_group_offsets(group, read).values()) - {NoError}:
            raise error(f"the offsets in {topic} were not committed")
