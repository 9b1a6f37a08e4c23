"""A Faust table that holds one object for each partition, and takes its changelog in bulk."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

import faust
from faust.types import TP

from moodwire.streams.cluster.turn import Fetched


class Part(Protocol):
    def restore(self, key: bytes, value: bytes | None) -> None:
        """Take a changelog record, which may be one that it has had or written."""


P = TypeVar("P", bound=Part)


class Table(faust.Table[int, Any], Generic[P]):
    """Faust assigns the changelog and recovers it. The agent writes it, to await the writes."""

    logger = logging.getLogger("faust")

    def __init__(self, app: faust.App, changelog: str, new_part: Callable[[], P]) -> None:
        topic = app.topic(changelog, acks=False, allow_empty=True)
        super().__init__(app, name=changelog, changelog_topic=topic, beacon=app.tables.beacon)
        self._new_part = new_part
        app.tables.add(self)

    def part(self, partition: int) -> P:
        if partition not in self.data:
            self.data[partition] = self._new_part()
        part: P = self.data[partition]
        return part

    def restore(self, fetched: Fetched) -> None:
        part = self.part(fetched.tp.partition)
        latest: dict[bytes, bytes | None] = {}
        for record in reversed(fetched.records):
            latest.setdefault(record.key, record.value)
        for key, value in reversed(latest.items()):
            part.restore(key, value)

    def apply_changelog_batch(self, batch: Iterable[object]) -> None:
        """`restore` has had the records."""

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        """Faust's store would keep the keys of lost partitions."""
        for tp in revoked:
            if tp.topic == self.name:
                self.data.pop(tp.partition, None)
        await super().on_rebalance(assigned, revoked, newly_assigned, generation_id)
