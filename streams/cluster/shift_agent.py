"""The agent that runs each brand's detector, whose state is kept in a Faust table."""

import asyncio
import logging
from collections.abc import Iterator

from moodwire.errors import BadRecordError, UnavailableError
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.plumbing import Plumbing, Record
from moodwire.streams.cluster.tables import Table
from moodwire.streams.shifts.alerts import Alerts, BrandState
from moodwire.streams.shifts.votes import Voice
from moodwire.topics import partition_of

log = logging.getLogger(__name__)

# Long enough for the partitions of a killed worker to be taken over, and their tweets to count.
HOLD_S = 20.0
_EVERY_S = 1.0


class _SavedBrands(dict[str, bytes]):
    def restore(self, key: bytes, value: bytes | None) -> None:
        if value:
            self[key.decode()] = value
        else:
            self.pop(key.decode(), None)


class ShiftAgent:
    def __init__(self, pipes: Plumbing, alerts: Alerts) -> None:
        self._pipes, self._alerts = pipes, alerts
        self._table = Table(pipes.app, pipes.topics.changelog("brand"), _SavedBrands)
        self._lock = asyncio.Lock()  # between the agent, the timer and a rebalance
        self._holding = False  # whether `alerts` has the table's brands
        pipes.app.on_partitions_revoked.connect(self._hand_over, weak=False)
        pipes.app.on_before_shutdown.connect(self._hand_over, weak=False)
        pipes.add_agent(pipes.topics.by("brand"), _voices_in, self._hear, wait_s=_EVERY_S)
        pipes.app.task(self._keep_time)

    async def _hear(self, batch: list[tuple[int, tuple[int, Voice]]]) -> None:
        async with self._lock:
            self._take_over()
            self._alerts.hear_once([numbered for _, numbered in batch])
            self._alerts.advance(HOLD_S)
            await self._save()

    async def _keep_time(self, _: object) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            async with self._lock:
                if self._pipes.app.consumer.turn.open:
                    self._take_over()
                    await self._tick()

    async def _tick(self) -> None:
        self._alerts.advance(HOLD_S)
        await self._save()
        try:
            await asyncio.to_thread(self._alerts.deliver, _EVERY_S)
        except UnavailableError as error:
            log.warning("%s; a shift waits to be stored", error)
        await self._save()

    async def _save(self) -> None:
        records = []
        for brand, state in self._alerts.take_changes().items():
            partition = partition_of(brand, self._pipes.partitions)
            self._table.part(partition)[brand] = value = state.encode()
            records.append(wire.Outgoing(self._table.name, partition, brand.encode(), value))
        await self._pipes.send(records)

    async def _hand_over(self, *_: object, **__: object) -> None:
        """Waits for the timer's last save, which the next owner must find."""
        async with self._lock:
            self._alerts.restore({})
            self._holding = False

    def _take_over(self) -> None:
        if not self._holding:
            self._holding = True
            saved = (part.items() for part in self._table.data.values())
            self._alerts.restore({b: BrandState.decode(v) for items in saved for b, v in items})


def _voices_in(record: Record) -> Iterator[tuple[int, Voice] | BadRecordError]:
    for found in wire.decode_batch(record.value or b"", Voice):
        yield (record.offset, found) if isinstance(found, Voice) else found
