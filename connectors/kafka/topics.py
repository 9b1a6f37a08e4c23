"""Opens kafka-python's clients, creates and checks the topics, and reads a topic to its end."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaError, KafkaTimeoutError

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.kafka_topics import TABLES, KafkaTopics
from moodwire.settings import Settings

_CONNECT_MS, _ANSWER_MS = 8_000, 5_000
_DAY_MS, _MB = 86_400_000, 2**20
_MISSING = "Kafka has no topic {}; run `moodwire setup` first"

Configs = dict[str, str]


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
        **dict.fromkeys([*map(topics.changelog, TABLES), topics.catalogue], table),
        # A reader that is days behind must still learn of a deletion.
        topics.labeled: results | {"retention.ms": 7 * _DAY_MS, "delete.retention.ms": 7 * _DAY_MS},
        topics.dead_letter: results | {"retention.ms": 30 * _DAY_MS},
        # A new worker reads all of this topic, and needs it for as long as a window may be idle.
        topics.replies: queue
        | {"retention.ms": 7 * _DAY_MS, "retention.bytes": 16 * _MB, "segment.bytes": 4 * _MB},
    }
    return {name: {k: str(v) for k, v in configs.items()} for name, configs in wanted.items()}


def create_topics(settings: Settings) -> int:
    """Create those that are missing, and bring the rest up to date. Returns their partitions."""
    topics, wanted = KafkaTopics(settings.prefix), _wanted(settings)
    with connected(KafkaAdminClient, settings) as admin:
        counts = partition_counts(admin, topics)
        partitions = counts.get(topics.tweets, settings.partitions)
        if partitions != settings.partitions and "partitions" in settings.model_fields_set:
            raise MoodwireError(
                f"{topics.tweets} has {partitions} partitions, and a change would scatter the "
                f"windows; for {settings.partitions}, set up another MOODWIRE_PREFIX"
            )
        sizes = {name: 1 if name in topics.unsplit else partitions for name in wanted}
        absent = (name for name in wanted if name not in counts)
        missing = {t: {"num_partitions": sizes[t], "configs": wanted[t]} for t in absent}
        if missing:
            admin.create_topics(missing, wait_for_metadata=True)
        _check(admin, settings)
        for name, configs in configs_of(admin, wanted.keys() - missing.keys()).items():
            _update(admin, name, configs, wanted[name])
    return partitions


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


def check_topics(settings: Settings) -> int:
    """The number of partitions, if the topics exist and are safe for the windows."""
    with connected(KafkaAdminClient, settings) as admin:
        return _check(admin, settings)


def _check(admin: KafkaAdminClient, settings: Settings) -> int:
    topics, wanted = KafkaTopics(settings.prefix), _wanted(settings)
    counts = partition_counts(admin, topics)
    if missing := [name for name in wanted if name not in counts]:
        raise MoodwireError(_MISSING.format(missing[0]))
    del wanted[topics.labeled], wanted[topics.dead_letter]  # Users may configure these freely.
    found = configs_of(admin, wanted)
    for name, configs in wanted.items():
        if counts[name] != counts[topics.tweets] and name not in topics.unsplit:
            raise MoodwireError(
                f"{name} has {counts[name]} partitions and {topics.tweets} has "
                f"{counts[topics.tweets]}; they must agree, so set up another MOODWIRE_PREFIX"
            )
        policy, needed = found[name]["cleanup.policy"], configs["cleanup.policy"]
        if policy != needed:
            raise MoodwireError(
                f"{name} has cleanup.policy={policy}, which would lose data; set it to {needed}"
            )
    return counts[topics.tweets]


def configs_of(admin: KafkaAdminClient, names: Iterable[str]) -> dict[str, Configs]:
    resources = [ConfigResource("TOPIC", name) for name in names]
    found = admin.describe_configs(resources, config_filter="all")["topic"] if resources else {}
    return {name: {key: c["value"] for key, c in its.items()} for name, its in found.items()}


def partition_counts(admin: KafkaAdminClient, topics: KafkaTopics) -> dict[str, int]:
    described = (t for t in admin.describe_topics() if t["name"].startswith(topics.prefix))
    return {topic["name"]: len(topic["partitions"]) for topic in described}


def partitions_of(topic: str, settings: Settings) -> int:
    with connected(KafkaAdminClient, settings) as admin:
        counts = partition_counts(admin, KafkaTopics(settings.prefix))
    if topic not in counts:
        raise MoodwireError(_MISSING.format(topic))
    return counts[topic]


class Tail:
    """Reads a topic from its start, a little more at each call. It is not safe between threads."""

    def __init__(self, topic: str, settings: Settings) -> None:
        self._settings, self._topic = settings, topic
        self._partitions = [TopicPartition(topic, n) for n in range(partitions_of(topic, settings))]
        with reaching(settings):
            self._consumer = connect(
                KafkaConsumer, settings, auto_offset_reset="earliest", fetch_max_wait_ms=1
            )
            self._consumer.assign(self._partitions)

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
