"""The names of the Kafka topics, and which partition a key belongs to."""

import zlib
from collections.abc import Mapping
from typing import Literal, NamedTuple

from moodwire.records import THREADS, Thread

# What a topic can be partitioned by. Each has a table.
Key = Thread | Literal["brand"]
TABLES: tuple[Key, ...] = (*THREADS, "brand")
# A record with this key and no value is only sent to make the broker close a segment. No id or
# window has such a key.
FILLER_KEY = b" "


class Partitions(NamedTuple):
    """The numbers of partitions for which `setup` last placed the keys."""

    keyed: int
    labeled: tuple[int, ...]  # each number that `labeled` has had, with the present one last


class KafkaTopics:
    def __init__(self, prefix: str) -> None:
        self.prefix, self.tweets, self.labeled = prefix, f"{prefix}-tweets", f"{prefix}-labeled"
        self.contexts, self.deletions = f"{prefix}-contexts", f"{prefix}-deletions"
        self.catalogue, self.replies = f"{prefix}-catalogue", f"{prefix}-replies"
        self.dead_letter, self.partitions = f"{prefix}-dead-letter", f"{prefix}-partitions"
        # The agents read the queues. Every process reads the unsplit topics' one partition.
        self.queues = [self.tweets, *map(self.by, TABLES), self.contexts, self.deletions]
        self.unsplit = [self.catalogue, self.replies, self.partitions]
        self.keyed = [*self.queues, *map(self.changelog, TABLES)]  # Their partitions must agree.

    def by(self, key: Key) -> str:
        return f"{self.prefix}-by-{key}"

    def changelog(self, table: Key) -> str:
        return f"{self.prefix}-{table}-changelog"

    def change_in(self, counts: Mapping[str, int], partitions: Partitions) -> str | None:
        """Name a topic whose number of partitions is no longer that of `setup`, and the way on."""
        due = dict.fromkeys(self.keyed, partitions.keyed) | {self.labeled: partitions.labeled[-1]}
        for name, count in due.items():
            if counts.get(name, count) != count:
                most = max(counts.get(keyed, partitions.keyed) for keyed in self.keyed)
                return (
                    f"{name} has {counts[name]} partitions, but was set up with {count}; the "
                    "tweets wait in Kafka until you stop the workers and run "
                    f"`moodwire setup --partitions {max(most, partitions.keyed)}`"
                )
        return None


def partition_of(key: str, partitions: int) -> int:
    """This must never change, because the changelogs hold each key in this partition."""
    return zlib.crc32(key.encode()) % partitions
