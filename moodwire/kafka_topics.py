"""The names of the Kafka topics, and which partition a key belongs to."""

import zlib
from typing import Literal

from moodwire.records import THREADS, Thread

# What a topic can be partitioned by. Each has a table.
Key = Thread | Literal["brand"]
TABLES: tuple[Key, ...] = (*THREADS, "brand")
# A record with this key and no value is only sent to make the broker close a segment. No id or
# window has such a key.
FILLER_KEY = b" "


class KafkaTopics:
    def __init__(self, prefix: str) -> None:
        self.prefix, self.tweets, self.labeled = prefix, f"{prefix}-tweets", f"{prefix}-labeled"
        self.contexts, self.deletions = f"{prefix}-contexts", f"{prefix}-deletions"
        self.catalogue, self.replies = f"{prefix}-catalogue", f"{prefix}-replies"
        self.dead_letter = f"{prefix}-dead-letter"
        # The agents read the queues. Every process reads the unsplit topics' one partition.
        self.queues = [self.tweets, *map(self.by, TABLES), self.contexts, self.deletions]
        self.unsplit = [self.catalogue, self.replies]

    def by(self, key: Key) -> str:
        return f"{self.prefix}-by-{key}"

    def changelog(self, table: Key) -> str:
        return f"{self.prefix}-{table}-changelog"


def partition_of(key: str, partitions: int) -> int:
    """This must never change, because the changelogs hold each key in this partition."""
    return zlib.crc32(key.encode()) % partitions
