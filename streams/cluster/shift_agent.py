"""The agent that runs each brand's detector, whose state is kept in a Faust table."""

import asyncio
import functools
import logging
from collections.abc import Iterator

from moodwire.errors import BadRecordError, UnavailableError
from moodwire.streams.brands import CurrentBrands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.runtime import Batches, Record, Runtime, Table
from moodwire.streams.shifts.alerts import Alerts
from moodwire.streams.shifts.state import BrandState
from moodwire.streams.shifts.votes import Vote

log = logging.getLogger(__name__)

# Long enough for the partitions of a killed worker to be taken over, and their tweets to count.
HOLD_S = 20.0
_EVERY_S = 1.0


class _SavedBrands:
    def __init__(self) -> None:
        self.encoded: dict[str, bytes] = {}

    def __getitem__(self, brand: str) -> BrandState:
        return BrandState.decode(self.encoded[brand])

    def restore(self, key: bytes, value: bytes | None) -> None:
        if value:
            self.encoded[key.decode()] = value
        else:
            self.encoded.pop(key.decode(), None)


class BrandTable(Table[_SavedBrands]):
    """`table[brand]` is a copy of that brand's state, as it was last saved."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, runtime.topics.changelog("brand"), _SavedBrands)

    def __iter__(self) -> Iterator[str]:
        return (brand for part in self.parts() for brand in part.encoded)

    def put(self, brand: str, state: BrandState) -> wire.Outgoing:
        """Returns the changelog record to send."""
        partition = self.partition_of(brand)
        self.part(partition).encoded[brand] = value = state.encode()
        return wire.Outgoing(self.changelog, partition, brand.encode(), value)


class ShiftAgent:
    def __init__(self, runtime: Runtime, alerts: Alerts, current: CurrentBrands) -> None:
        self._current = current
        self._is_ours = functools.partial(runtime.has_key, runtime.topics.by("brand"))
        self._runtime, self._alerts, self._table = runtime, alerts, BrandTable(runtime)
        self._lock = asyncio.Lock()  # between the agent, the timer and a rebalance
        self._holding = False  # whether `alerts` has the table's brands
        runtime.on_hand_over(self._hand_over)
        runtime.agent(runtime.topics.by("brand"), _votes_in, wait_s=_EVERY_S)(self._hear)
        runtime.task(self._keep_time)

    async def _hear(self, batches: Batches[tuple[int, Vote]]) -> None:
        async for batch in batches:
            async with self._lock:
                self._take_over()
                self._alerts.detectors.hear_once([numbered for _, numbered in batch])
                await self._save()

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            async with self._lock:
                if self._runtime.working:
                    self._take_over()
                    await self._tick()

    async def _tick(self) -> None:
        """Nothing is judged until the catalogue's changes have been seen to."""
        alerts = self._alerts
        try:
            await asyncio.to_thread(alerts.rematching.follow, self._current.brands, self._is_ours)
            if alerts.rematching.is_busy:
                await asyncio.to_thread(alerts.rematching.work, _EVERY_S, HOLD_S)
        except UnavailableError as error:
            log.warning("%s; past tweets wait to be matched", error)
        if alerts.rematching.follows(self._current.brands):
            alerts.detectors.advance(HOLD_S)
        await self._save()
        try:
            await asyncio.to_thread(alerts.deliver, _EVERY_S)
        except UnavailableError as error:
            log.warning("%s; a shift waits to be stored", error)
        await self._save()

    async def _save(self) -> None:
        changes = self._alerts.states.take_changes().items()
        await self._runtime.send([self._table.put(brand, state) for brand, state in changes])

    async def _hand_over(self) -> None:
        """Waits for the timer's last save, which the next owner must find."""
        async with self._lock:
            self._alerts.restore({})
            self._holding = False

    def _take_over(self) -> None:
        if not self._holding:
            self._holding = True
            self._alerts.restore({brand: self._table[brand] for brand in self._table})


def _votes_in(record: Record) -> Iterator[tuple[int, Vote] | BadRecordError]:
    for found in wire.decode_votes(record.value or b""):
        yield (record.offset, found) if isinstance(found, Vote) else found
