"""The agent that runs the alerts, whose states are kept in a Faust table."""

import asyncio
import functools
import logging
import time
from collections.abc import Iterable, Iterator
from itertools import starmap

from moodwire.errors import BadRecordError, UnavailableError
from moodwire.streams.alerting.alerts import Alerts
from moodwire.streams.alerting.signals import Signal
from moodwire.streams.alerting.state import State, decode_state
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.heartbeats import Heartbeats
from moodwire.streams.cluster.runtime import Batches, Record, Runtime, Table

log = logging.getLogger(__name__)

_EVERY_S = 1.0


class _SavedStates:
    def __init__(self) -> None:
        self.encoded: dict[str, bytes] = {}

    def __getitem__(self, key: str) -> State:
        return decode_state(self.encoded[key])

    def restore(self, key: bytes, value: bytes | None) -> None:
        if value:
            self.encoded[key.decode()] = value
        else:
            self.encoded.pop(key.decode(), None)


class AlertTable(Table[_SavedStates]):
    """`table[key]` is a copy of a brand's, a rule's or a source's state, as it was last saved."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, runtime.topics.changelog("brand"), _SavedStates)

    def __iter__(self) -> Iterator[str]:
        return (key for part in self.parts() for key in part.encoded)

    def put(self, key: str, state: State) -> wire.Outgoing | None:
        """Returns the changelog record to send, unless the state is as it was saved."""
        partition, value = self.partition_of(key), state.encode()
        if (encoded := self.part(partition).encoded).get(key) == value:
            return None
        encoded[key] = value
        return wire.Outgoing(self.changelog, partition, key.encode(), value)


class ShiftAgent:
    def __init__(
        self, runtime: Runtime, alerts: Alerts, current: CurrentBrands, heartbeats: Heartbeats
    ) -> None:
        self._runtime, self._alerts, self._current = runtime, alerts, current
        self._heartbeats = heartbeats
        self._table, topic = AlertTable(runtime), runtime.topics.by("brand")
        self._is_ours = functools.partial(runtime.has_key, topic)
        self._lock = asyncio.Lock()  # between the agent, the timer and a rebalance
        self._holding = False  # whether `alerts` has the table's keys
        runtime.on_hand_over(self._hand_over)
        runtime.agent(topic, _signals_in, wait_s=_EVERY_S)(self._hear)
        runtime.task(self._keep_time)

    async def _hear(self, batches: Batches[Signal]) -> None:
        async for batch in batches:
            async with self._lock:
                self._take_over()
                self._alerts.hear(signal for _, signal in batch)
                await self._save()

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            async with self._lock:
                if self._runtime.working:
                    self._take_over()
                    await self._tick()

    async def _tick(self) -> None:
        """The loop above never waits for the search server, so it holds up no rebalance."""
        try:
            await asyncio.to_thread(self._advance)
            await self._save()
            await asyncio.to_thread(self._alerts.deliver, _EVERY_S / 4)
            await asyncio.to_thread(self._heartbeats.send, self._alerts.coverages.now, time.time())
        except UnavailableError as error:
            log.warning("%s; alerts wait for it", error)
        await self._save()

    def _advance(self) -> None:
        self._alerts.rematching.follow(self._current.refresh(), self._is_ours)
        self._alerts.rematching.work(_EVERY_S)
        self._alerts.advance()

    async def _save(self) -> None:
        changes = self._alerts.states.take_changes().items()
        await self._runtime.send(list(filter(None, starmap(self._table.put, changes))))

    async def _hand_over(self) -> None:
        """Waits for the timer's last save, which the next owner must find."""
        async with self._lock:
            self._alerts.restore({})
            self._holding = False

    def _take_over(self) -> None:
        if not self._holding:
            self._holding = True
            self._alerts.restore({key: self._table[key] for key in self._table})


def _signals_in(record: Record) -> Iterable[Signal | BadRecordError]:
    return wire.decode_signals(record.value or b"")
