"""The names of the Kafka topics, and which partition a key belongs to."""

import zlib
from dataclasses import dataclass

from moodwire.records import Thread


@dataclass(frozen=True)
class Topics:
    prefix: str

    @property
    def tweets(self) -> str:
        return f"{self.prefix}-tweets"

    def by(self, thread: Thread) -> str:
        return f"{self.prefix}-by-{thread}"

    def changelog(self, thread: Thread) -> str:
        return f"{self.prefix}-{thread}-changelog"

    @property
    def contexts(self) -> str:
        return f"{self.prefix}-contexts"

    @property
    def labeled(self) -> str:
        return f"{self.prefix}-labeled"

    @property
    def dead_letter(self) -> str:
        return f"{self.prefix}-dead-letter"


def partition_of(key: str, partitions: int) -> int:
    """Part of the stored format: the changelogs hold each key in this partition."""
    return zlib.crc32(key.encode()) % partitions
