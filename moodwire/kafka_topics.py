"""The names of the Kafka topics, and which partition a key belongs to."""

import zlib
from dataclasses import dataclass
from typing import Literal

from moodwire.records import THREADS, Thread

# What a topic can be partitioned by. Each has a table.
Key = Thread | Literal["brand"]
TABLES: tuple[Key, ...] = (*THREADS, "brand")
# With no value, this key marks a record that only makes the broker close a segment. No id or
# window has it.
FILLER_KEY = b" "


@dataclass(frozen=True)
class KafkaTopics:
    prefix: str

    @property
    def tweets(self) -> str:
        return f"{self.prefix}-tweets"

    def by(self, key: Key) -> str:
        return f"{self.prefix}-by-{key}"

    def changelog(self, table: Key) -> str:
        return f"{self.prefix}-{table}-changelog"

    @property
    def contexts(self) -> str:
        return f"{self.prefix}-contexts"

    @property
    def deletions(self) -> str:
        return f"{self.prefix}-deletions"

    @property
    def catalogue(self) -> str:
        return f"{self.prefix}-catalogue"

    @property
    def labeled(self) -> str:
        return f"{self.prefix}-labeled"

    @property
    def dead_letter(self) -> str:
        return f"{self.prefix}-dead-letter"

    @property
    def replies(self) -> str:
        return f"{self.prefix}-replies"

    @property
    def queues(self) -> list[str]:
        """Those that the agents read."""
        return [self.tweets, *map(self.by, TABLES), self.contexts, self.deletions]

    @property
    def unsplit(self) -> list[str]:
        """Those with one partition, which every process reads."""
        return [self.catalogue, self.replies]


def partition_of(key: str, partitions: int) -> int:
    """Part of the stored format: the changelogs hold each key in this partition."""
    return zlib.crc32(key.encode()) % partitions
