"""A table by key. Faust assigns and recovers its changelog, and the agent writes it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

import faust
from faust.types import TP

from moodwire.kafka_topics import partition_of
from moodwire.streams.cluster.runtime.core import Runtime
from moodwire.streams.cluster.runtime.inlet import Fetched

V_co = TypeVar("V_co", covariant=True)
V = TypeVar("V")


class Part(Protocol[V_co]):
    """The keys of one partition, which come and go together."""

    def __getitem__(self, key: str, /) -> V_co: ...

    def restore(self, key: bytes, value: bytes | None) -> None:
        """Take a changelog record, which may be one that it has had or written."""


P_co = TypeVar("P_co", bound=Part[Any], covariant=True)


class Table(Generic[P_co]):
    """`table[key]` is that key's value. It raises KeyError if there is none on this worker.

    A subclass adds the writes. They return changelog records, which the agent sends and awaits.
    """

    def __init__(self, runtime: Runtime, changelog: str, new_part: Callable[[], P_co]) -> None:
        self.changelog, self._partitions = changelog, runtime.partitions
        self.parts: dict[int, P_co] = defaultdict(new_part)  # by partition
        runtime.app.tables.add(_FaustTable(runtime.app, self))

    def __getitem__(self: "Table[Part[V]]", key: str) -> V:
        if (part := self.parts.get(self.partition_of(key))) is None:
            raise KeyError(key)
        return part[key]

    def __contains__(self, key: str) -> bool:
        try:
            self[key]
        except KeyError:
            return False
        return True

    def partition_of(self, key: str) -> int:
        return partition_of(key, self._partitions)


class _FaustTable(faust.Table[str, Any]):
    """Faust's side of a table. Its own store stays empty: that costs too much for each key."""

    logger = logging.getLogger("faust")

    def __init__(self, app: faust.App, table: Table[Part[Any]]) -> None:
        topic = app.topic(table.changelog, acks=False, allow_empty=True)
        super().__init__(app, name=table.changelog, changelog_topic=topic, beacon=app.tables.beacon)
        self._table = table

    def restore(self, fetched: Fetched) -> None:
        part = self._table.parts[fetched.tp.partition]
        latest: dict[bytes, bytes | None] = {}
        for record in reversed(fetched.records):
            latest.setdefault(record.key, record.value)
        for key, value in reversed(latest.items()):
            part.restore(key, value)

    def apply_changelog_batch(self, batch: Iterable[object]) -> None:
        """There is nothing to do, since `restore` has already taken the records."""

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        for tp in revoked:
            if tp.topic == self.name:
                self._table.parts.pop(tp.partition, None)
        await super().on_rebalance(assigned, revoked, newly_assigned, generation_id)
