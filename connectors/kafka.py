"""Creates, checks and feeds the Kafka topics, with kafka-python."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import KafkaError

from moodwire.connectors.shapes.dates import Dates
from moodwire.connectors.shapes.fields import to_tweet
from moodwire.connectors.shapes.recognise import Shapes
from moodwire.errors import BadRecordError, MoodwireError, UnavailableError
from moodwire.records import Tweet
from moodwire.settings import Settings
from moodwire.topics import TABLES, Topics, partition_of

_CONNECT_MS = 8_000
_MOST_UNSENT = 10_000  # kafka-python 3 sets no bound of its own
_DAY_MS = 86_400_000
# Compaction alone: deleting by age would lose windows. The open segment is never compacted.
_CHANGELOG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(16 * 2**20),
    "segment.ms": str(_DAY_MS),
    "max.compaction.lag.ms": str(_DAY_MS),  # so that a deleted text does not linger
}
_QUEUE = {"cleanup.policy": "delete", "retention.ms": str(7 * _DAY_MS), "segment.ms": str(_DAY_MS)}


def _wanted(topics: Topics) -> dict[str, dict[str, str]]:
    queues = [topics.tweets, *map(topics.by, TABLES), topics.contexts, topics.deletions]
    queues.append(topics.labeled)
    return (
        dict.fromkeys(queues, _QUEUE)
        | dict.fromkeys(map(topics.changelog, TABLES), _CHANGELOG)
        | {topics.dead_letter: _QUEUE | {"retention.ms": str(30 * _DAY_MS)}}
    )


def create_topics(settings: Settings) -> int:
    """Create the topics that are missing, and return the number of partitions."""
    topics = Topics(settings.prefix)
    with _connected(KafkaAdminClient, settings) as admin:
        counts = _partition_counts(admin, topics)
        partitions = counts.get(topics.tweets, settings.partitions)
        if partitions != settings.partitions and "partitions" in settings.model_fields_set:
            raise MoodwireError(
                f"{topics.tweets} has {partitions} partitions, and a change would scatter the "
                f"windows; for {settings.partitions}, set up another MOODWIRE_PREFIX"
            )
        missing = {
            name: {"num_partitions": partitions, "configs": configs}
            for name, configs in _wanted(topics).items()
            if name not in counts
        }
        if missing:
            admin.create_topics(missing, wait_for_metadata=True)
        return _check(admin, topics)


def check_topics(settings: Settings) -> int:
    """The number of partitions, if the topics exist and are safe for the windows."""
    with _connected(KafkaAdminClient, settings) as admin:
        return _check(admin, Topics(settings.prefix))


def _check(admin: KafkaAdminClient, topics: Topics) -> int:
    counts, wanted = _partition_counts(admin, topics), _wanted(topics)
    if missing := [name for name in wanted if name not in counts]:
        raise MoodwireError(f"Kafka has no topic {missing[0]}; run `moodwire setup` first")
    del wanted[topics.labeled], wanted[topics.dead_letter]  # these two are the user's to shape
    resources = [ConfigResource("TOPIC", name, {"cleanup.policy": None}) for name in wanted]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    for name, configs in wanted.items():
        if counts[name] != counts[topics.tweets]:
            raise MoodwireError(
                f"{name} has {counts[name]} partitions and {topics.tweets} has "
                f"{counts[topics.tweets]}; they must agree, so set up another MOODWIRE_PREFIX"
            )
        policy, needed = found[name]["cleanup.policy"]["value"], configs["cleanup.policy"]
        if policy != needed:
            raise MoodwireError(
                f"{name} has cleanup.policy={policy}, which would lose data; set it to {needed}"
            )
    return counts[topics.tweets]


def _partition_counts(admin: KafkaAdminClient, topics: Topics) -> dict[str, int]:
    wanted = _wanted(topics)
    return {t["name"]: len(t["partitions"]) for t in admin.describe_topics() if t["name"] in wanted}


@contextmanager
def producing(settings: Settings) -> Iterator[tuple[Callable[[Tweet], None], Callable[[], None]]]:
    """`send`, which keys by author, and `flush`, after which the broker has all that was sent."""
    topic = Topics(settings.prefix).tweets
    with _connected(KafkaAdminClient, settings) as admin:
        partitions = _partition_counts(admin, Topics(settings.prefix)).get(topic)
    if not partitions:
        raise MoodwireError(f"Kafka has no topic {topic}; run `moodwire setup` first")
    unsent: deque[Any] = deque()
    with _connected(KafkaProducer, settings, linger_ms=10, batch_size=2**18) as producer:

        def send(tweet: Tweet) -> None:
            key, value = tweet.author or tweet.id, msgspec.json.encode(tweet)
            partition = partition_of(key, partitions)
            unsent.append(producer.send(topic, value, key.encode(), partition=partition))
            while unsent and (unsent[0].is_done or len(unsent) > _MOST_UNSENT):
                unsent.popleft().get()

        def flush() -> None:
            while unsent:
                unsent.popleft().get()

        yield send, flush
        flush()


class TweetRecords:
    """Reads the tweets topic. Reading a record again gives the same ids and times."""

    def __init__(self) -> None:
        self._shapes = Shapes()

    def __call__(self, value: bytes, place: str, time_s: float) -> Iterator[Tweet | BadRecordError]:
        try:
            yield from self._tweets(value, place, time_s)
        except Exception as error:  # it would end each worker that took the record, for ever
            yield BadRecordError(f"cannot be read ({type(error).__name__})")

    def _tweets(self, value: bytes, place: str, time_s: float) -> Iterator[Tweet | BadRecordError]:
        for n, fields in enumerate(self._shapes.read(value)):
            try:
                if isinstance(fields, BadRecordError):
                    raise fields
                tweet = to_tweet(fields, Dates(), origin=f"{place} {n} {time_s:.3f}".encode())
                tweet.stamp(datetime.fromtimestamp(time_s, UTC))
                yield tweet
            except BadRecordError as error:
                yield error


@contextmanager
def _connected(client: type[Any], settings: Settings, **options: Any) -> Iterator[Any]:
    password = settings.kafka_password
    try:
        with closing(
            client(
                bootstrap_servers=settings.brokers,
                bootstrap_timeout_ms=_CONNECT_MS,
                security_protocol=settings.kafka_security_protocol,
                ssl_context=settings.kafka_tls(),
                sasl_mechanism=settings.kafka_sasl_mechanism,
                sasl_plain_username=settings.kafka_username,
                sasl_plain_password=password and password.get_secret_value(),
                **options,
            )
        ) as connected:
            yield connected
    except KafkaError as error:
        raise UnavailableError(
            f"cannot use Kafka at {settings.kafka_brokers} ({error}); check that it runs, "
            "and MOODWIRE_KAFKA_BROKERS and the other kafka settings"
        ) from error
