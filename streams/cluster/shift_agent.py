"""The agent that runs the alerter and the backfill, whose states are kept in a Faust table."""

import asyncio
import functools
import logging
from collections.abc import Iterator
from itertools import starmap

from moodwire.clock import CLOCK
from moodwire.errors import UnavailableError
from moodwire.streams.alerting.alerter import Alerter
from moodwire.streams.alerting.signals import Signal
from moodwire.streams.alerting.state import State, decode_state
from moodwire.streams.backfill.job import Backfill
from moodwire.streams.backfill.revisions import Rescorer
from moodwire.streams.brands.mentions import CurrentBrands
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.runtime.core import Batches, Runtime, Table, values_by
from moodwire.streams.health import Heartbeats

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


class StateTable(Table[_SavedStates]):
    """`table[key]` is a copy of a brand's, a rule's or a source's state, as it was last saved."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, runtime.topics.changelog("brand"), _SavedStates)

    def __iter__(self) -> Iterator[str]:
        return (key for part in self.parts.values() for key in part.encoded)

    def put(self, key: str, state: State) -> wire.Outgoing | None:
        """Returns the changelog record to send, unless the state is as it was saved."""
        partition, value = self.partition_of(key), state.encode()
        if (encoded := self.parts[partition].encoded).get(key) == value:
            return None
        encoded[key] = value
        return wire.Outgoing(self.changelog, partition, key.encode(), value)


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
            self._backfill.carry_baselines(self._alerter.count())
            self._alerter.advance()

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
            self._alerter.restore({key: self._table[key] for key in self._table})
