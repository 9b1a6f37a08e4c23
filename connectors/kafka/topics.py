"""Creates and checks the topics."""

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from moodwire.connectors.kafka.connection import connected
from moodwire.errors import MoodwireError
from moodwire.settings import Settings
from moodwire.topics import TABLES, Topics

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
        | dict.fromkeys([*map(topics.changelog, TABLES), topics.catalogue], _CHANGELOG)
        | {topics.dead_letter: _QUEUE | {"retention.ms": str(30 * _DAY_MS)}}
    )


def create_topics(settings: Settings) -> int:
    """Create the topics that are missing, and return the number of partitions."""
    topics = Topics(settings.prefix)
    with connected(KafkaAdminClient, settings) as admin:
        counts = _partition_counts(admin, topics)
        partitions = counts.get(topics.tweets, settings.partitions)
        if partitions != settings.partitions and "partitions" in settings.model_fields_set:
            raise MoodwireError(
                f"{topics.tweets} has {partitions} partitions, and a change would scatter the "
                f"windows; for {settings.partitions}, set up another MOODWIRE_PREFIX"
            )
        missing = {
            name: {
                "num_partitions": 1 if name == topics.catalogue else partitions,
                "configs": configs,
            }
            for name, configs in _wanted(topics).items()
            if name not in counts
        }
        if missing:
            admin.create_topics(missing, wait_for_metadata=True)
        return _check(admin, topics)


def check_topics(settings: Settings) -> int:
    """The number of partitions, if the topics exist and are safe for the windows."""
    with connected(KafkaAdminClient, settings) as admin:
        return _check(admin, Topics(settings.prefix))


def _check(admin: KafkaAdminClient, topics: Topics) -> int:
    counts, wanted = _partition_counts(admin, topics), _wanted(topics)
    if missing := [name for name in wanted if name not in counts]:
        raise _missing(missing[0])
    del wanted[topics.labeled], wanted[topics.dead_letter]  # these two are the user's to shape
    resources = [ConfigResource("TOPIC", name, {"cleanup.policy": None}) for name in wanted]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    for name, configs in wanted.items():
        if counts[name] != counts[topics.tweets] and name != topics.catalogue:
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


def partitions_of(topic: str, settings: Settings) -> int:
    with connected(KafkaAdminClient, settings) as admin:
        counts = _partition_counts(admin, Topics(settings.prefix))
    if topic not in counts:
        raise _missing(topic)
    return counts[topic]


def _missing(topic: str) -> MoodwireError:
    return MoodwireError(f"Kafka has no topic {topic}; run `moodwire setup` first")
