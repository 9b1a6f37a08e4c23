"""The agent that runs the alerter and the backfill, whose states are kept in a Faust table."""

import asyncio
import functools
import logging
from itertools import starmap

from moodwire.clock import CLOCK
from moodwire.errors import UnavailableError
from moodwire.kafka_topics import partition_of
from moodwire.streams.alerting.alerter import Alerter
from moodwire.streams.alerting.signals import Signal
from moodwire.streams.alerting.state import State, decode_state
from moodwire.streams.backfill.job import Backfill
from moodwire.streams.backfill.revisions import Rescorer
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.runtime.core import Batches, Runtime, values_by
from moodwire.streams.health import Heartbeats

log = logging.getLogger(__name__)

_EVERY_S = 1.0


class _SavedStates(dict[bytes, bytes | None]):
    def restore(self, key: bytes, value: bytes | None) -> None:
        self[key] = value


class StateTable:
    """The states of brands, rules and sources as they were last saved, in this worker's part."""

    def __init__(self, runtime: Runtime) -> None:
        self._changelog, self._partitions = runtime.topics.changelog("brand"), runtime.partitions
        self._parts = runtime.table(self._changelog, _SavedStates)

    def states(self) -> dict[str, State]:
        saved = (item for part in self._parts.values() for item in part.items())
        return {key.decode(): decode_state(value) for key, value in saved if value}

    def put(self, key: str, state: State) -> wire.Outgoing | None:
        """Returns the changelog record to send, unless the state is as it was saved."""
        partition, value = partition_of(key, self._partitions), state.encode()
        if (part := self._parts[partition]).get(key.encode()) == value:
            return None
        part[key.encode()] = value
        return wire.Outgoing(self._changelog, partition, key.encode(), value)


class ShiftAgent:
    def __init__(
        self, runtime: Runtime, alerter: Alerter, current: CurrentBrands, model: Rescorer
    ) -> None:
        self._runtime, self._alerter, self._current = runtime, alerter, current
        self._backfill = Backfill(alerter, model)
        self._heartbeats = Heartbeats(alerter.store.shared)
        self._table, topic = StateTable(runtime), runtime.topics.by("brand")
        alerter.is_ours = functools.partial(runtime.has_key, topic)
        self._lock = asyncio.Lock()  # The agent, the timer and a rebalance take turns.
        self._holding = False  # Whether the alerter has been given the table's states.
        runtime.on_hand_over(self._hand_over)
        runtime.agent(topic, values_by(wire.decode_signals), wait_s=_EVERY_S)(self._hear)
        runtime.task(self._keep_time)

    async def _hear(self, batches: Batches[Signal]) -> None:
        async for batch in batches:
            async with self._lock:
                self._take_over()
                self._alerter.hear(signal for _, signal in batch)
                await self._save()

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(_EVERY_S)
            async with self._lock:
                if self._runtime.working:
                    self._take_over()
                    await self._tick()

    async def _tick(self) -> None:
        """Only the timer calls the search server, so the agent never holds up a rebalance."""
        try:
            await asyncio.to_thread(self._advance)
            await self._save()
            await asyncio.to_thread(self._alerter.deliver, _EVERY_S / 4)
            await asyncio.to_thread(
                self._heartbeats.send, self._alerter.coverages.now, CLOCK.now_s()
            )
        except UnavailableError as error:
            log.warning("%s; alerts wait for it", error)
        await self._save()

    def _advance(self) -> None:
        self._backfill.follow(self._current.refresh())
        self._backfill.work(_EVERY_S)
        if self._alerter.is_due:
            self._alerter.advance(self._backfill.carry_baseline)

    async def _save(self) -> None:
        changes = starmap(self._table.put, self._alerter.to_save().items())
        await self._runtime.send(list(filter(None, changes)))

    async def _hand_over(self) -> None:
        """Waits for the timer's last save, which the next owner must find."""
        async with self._lock:
            self._alerter.restore({})
            self._backfill.resume()
            self._holding = False

    def _take_over(self) -> None:
        if not self._holding:
            self._holding = True
            self._alerter.restore(self._table.states())
