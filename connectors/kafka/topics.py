"""Opens kafka-python's clients, creates and checks the topics, and reads a topic to its end."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaError, KafkaTimeoutError

from moodwire.errors import MoodwireError, UnavailableError, check_format
from moodwire.kafka_topics import TABLES, KafkaTopics, Partitions
from moodwire.settings import Settings

_CONNECT_MS, _ANSWER_MS = 8_000, 5_000
_DAY_MS, _MB = 86_400_000, 2**20
_MISSING = "Kafka has no topic {}; run `moodwire setup` first"
_FORMAT = 1  # the first byte of the record in `partitions`, before its JSON

Configs = dict[str, str]
Records = Sequence[tuple[str, int, bytes | None, bytes | None]]  # topic, partition, key and value


@contextmanager
def connected(client: type[Any], settings: Settings, **options: Any) -> Iterator[Any]:
    with reaching(settings), closing(connect(client, settings, **options)) as opened:
        yield opened


def connect(client: type[Any], settings: Settings, **options: Any) -> Any:
    password = settings.kafka_password
    return client(
        bootstrap_servers=settings.brokers,
        bootstrap_timeout_ms=_CONNECT_MS,
        security_protocol=settings.kafka_security_protocol,
        ssl_context=settings.kafka_tls(),
        sasl_mechanism=settings.kafka_sasl_mechanism,
        sasl_plain_username=settings.kafka_username,
        sasl_plain_password=password and password.get_secret_value(),
        **options,
    )


@contextmanager
def reaching(settings: Settings) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise UnavailableError(
            f"cannot use Kafka at {settings.kafka_brokers} ({error}); check that it runs, "
            "and MOODWIRE_KAFKA_BROKERS and the other kafka settings"
        ) from error


def send_all(producer: KafkaProducer, records: Records) -> None:
    """Returns once the broker has them all."""
    for sent in [producer.send(topic, value, key, partition=n) for topic, n, key, value in records]:
        sent.get()


def segment_ms(settings: Settings) -> int:
    """How long a segment stays open. Deleted text lasts up to two such spans after a sweep."""
    return round(settings.erase_within_hours * 3_600_000 / 4)


def _wanted(settings: Settings) -> dict[str, Configs]:
    topics, span_ms = KafkaTopics(settings.prefix), segment_ms(settings)
    # Nothing expires unread: sweeping.py removes what has been read.
    queue = {"cleanup.policy": "delete", "retention.ms": -1, "segment.ms": span_ms}
    compacted = {"segment.ms": span_ms, "max.compaction.lag.ms": span_ms}
    # Tables are only compacted, since deleting by age would lose windows.
    table = compacted | {"cleanup.policy": "compact", "segment.bytes": 16 * _MB}
    results = compacted | {"cleanup.policy": "compact,delete", "segment.bytes": 128 * _MB}
    wanted = {
        **dict.fromkeys(topics.queues, queue),
        **dict.fromkeys(
            [*map(topics.changelog, TABLES), topics.catalogue, topics.partitions], table
        ),
        # A reader that is days behind must still learn of a deletion.
        topics.labeled: results | {"retention.ms": 7 * _DAY_MS, "delete.retention.ms": 7 * _DAY_MS},
        topics.dead_letter: results | {"retention.ms": 30 * _DAY_MS},
        # A new worker reads all of this topic, and needs it for as long as a window may be idle.
        topics.replies: queue
        | {"retention.ms": 7 * _DAY_MS, "retention.bytes": 16 * _MB, "segment.bytes": 4 * _MB},
    }
    return {name: {k: str(v) for k, v in configs.items()} for name, configs in wanted.items()}


def create_topics(settings: Settings) -> None:
    """Create those that are missing, and bring the rest's settings up to date."""
    topics, wanted = KafkaTopics(settings.prefix), _wanted(settings)
    with connected(KafkaAdminClient, settings) as admin:
        counts = partition_counts(admin, topics)
        present = [counts[name] for name in topics.keyed if name in counts]
        partitions = min(present, default=settings.partitions)
        sizes = {name: 1 if name in topics.unsplit else partitions for name in wanted}
        absent = (name for name in wanted if name not in counts)
        missing = {t: {"num_partitions": sizes[t], "configs": wanted[t]} for t in absent}
        if missing:
            admin.create_topics(missing, wait_for_metadata=True)
        _check_policies(admin, settings)
        for name, configs in configs_of(admin, wanted.keys() - missing.keys()).items():
            _update(admin, name, configs, wanted[name])
    if not present:
        save_partitions(settings, Partitions(partitions, (counts.get(topics.labeled, partitions),)))


def _update(admin: KafkaAdminClient, name: str, now: Configs, wanted: Configs) -> None:
    """Change the settings that erasing needs. The owner's retention is kept."""
    theirs = {"retention.bytes", "segment.bytes", "cleanup.policy", "retention.ms"}
    if now["cleanup.policy"] == "delete":
        theirs.remove("cleanup.policy")
    if now["retention.ms"] == str(7 * _DAY_MS) and wanted.get("retention.ms") == "-1":
        theirs.remove("retention.ms")  # Release 0.1 set this, and it let a backlog expire.
    if changes := {k: its for k, its in wanted.items() if k not in theirs and now[k] != its}:
        outcome = admin.alter_configs([ConfigResource("TOPIC", name, changes)])["topic"][name]
        if outcome != "OK":
            raise MoodwireError(f"Kafka refused to give {name} the settings {changes}: {outcome}")


def check_topics(settings: Settings) -> Partitions:
    """The numbers of partitions, if the topics exist and are safe for the windows."""
    partitions = check_partitions(settings)
    with connected(KafkaAdminClient, settings) as admin:
        _check_policies(admin, settings)
    return partitions


def _check_policies(admin: KafkaAdminClient, settings: Settings) -> None:
    topics, wanted = KafkaTopics(settings.prefix), _wanted(settings)
    del wanted[topics.labeled], wanted[topics.dead_letter]  # Users may configure these freely.
    for name, configs in configs_of(admin, wanted).items():
        policy, needed = configs["cleanup.policy"], wanted[name]["cleanup.policy"]
        if policy != needed:
            raise MoodwireError(
                f"{name} has cleanup.policy={policy}, which would lose data; set it to {needed}"
            )


def check_partitions(settings: Settings) -> Partitions:
    """The numbers of partitions, if the topics exist and have those that `setup` gave them."""
    topics = KafkaTopics(settings.prefix)
    with connected(KafkaAdminClient, settings) as admin:
        counts = partition_counts(admin, topics)
    if missing := [name for name in _wanted(settings) if name not in counts]:
        raise MoodwireError(_MISSING.format(missing[0]))
    if not (partitions := saved_partitions(settings)):
        raise MoodwireError(f"{topics.partitions} is empty; run `moodwire setup` first")
    if change := topics.change_in(counts, partitions):
        raise MoodwireError(change)
    return partitions


def saved_partitions(settings: Settings) -> Partitions | None:
    """There are none in a cluster of an earlier release, or if its first `setup` was cut short."""
    with closing(Tail(KafkaTopics(settings.prefix).partitions, settings)) as tail:
        values = [record.value for records in tail.read() for record in records]
    if not values:
        return None
    check_format("the record of the partitions", values[-1][0], _FORMAT)
    return msgspec.json.decode(values[-1][1:], type=Partitions)


def save_partitions(settings: Settings, partitions: Partitions) -> None:
    topic, value = KafkaTopics(settings.prefix).partitions, msgspec.json.encode(partitions)
    with connected(KafkaProducer, settings, enable_idempotence=False, acks="all") as producer:
        producer.send(topic, bytes([_FORMAT]) + value, b"partitions", partition=0).get()


def configs_of(admin: KafkaAdminClient, names: Iterable[str]) -> dict[str, Configs]:
    resources = [ConfigResource("TOPIC", name) for name in names]
    found = admin.describe_configs(resources, config_filter="all")["topic"] if resources else {}
    return {name: {key: c["value"] for key, c in its.items()} for name, its in found.items()}


def partition_counts(admin: KafkaAdminClient, topics: KafkaTopics) -> dict[str, int]:
    described = (t for t in admin.describe_topics() if t["name"].startswith(topics.prefix))
    return {topic["name"]: len(topic["partitions"]) for topic in described}


class Tail:
    """Reads a topic from its start, a little more at each call. It is not safe between threads."""

    def __init__(self, topic: str, settings: Settings) -> None:
        self._settings, self._topic = settings, topic
        with connected(KafkaAdminClient, settings) as admin:
            counts = partition_counts(admin, KafkaTopics(settings.prefix))
        if topic not in counts:
            raise MoodwireError(_MISSING.format(topic))
        self._partitions = [TopicPartition(topic, n) for n in range(counts[topic])]
        with reaching(settings):
            self._consumer = connect(
                KafkaConsumer, settings, auto_offset_reset="earliest", fetch_max_wait_ms=1
            )
            self._consumer.assign(self._partitions)

    def seek(self, offsets: Mapping[TopicPartition, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)

    def close(self) -> None:
        self._consumer.close()

    def read(self) -> Iterator[list[Any]]:
        """The records that it has not yet given, at least up to the topic's present end."""
        consumer = self._consumer
        with reaching(self._settings):
            for partition, end in consumer.end_offsets(self._partitions, _ANSWER_MS).items():
                deadline = time.monotonic() + _ANSWER_MS / 1000
                while (consumer.position(partition, _ANSWER_MS) or 0) < end:
                    if time.monotonic() > deadline:
                        raise KafkaTimeoutError(f"{self._topic} was not read to its end")
                    for records in consumer.poll(500).values():
                        yield records
                        deadline = time.monotonic() + _ANSWER_MS / 1000
