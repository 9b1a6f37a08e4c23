"""The agent that runs each brand's detector, whose state is kept in a Faust table."""

import asyncio
import logging
from collections.abc import Iterable

from faust.types import Message

from moodwire.errors import BadRecordError, UnavailableError
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.plumbing import Plumbing
from moodwire.streams.shifts.alerts import Alerts, BrandState
from moodwire.streams.shifts.votes import Voice
from moodwire.topics import partition_of

log = logging.getLogger(__name__)

# Long enough for the partitions of a killed worker to be taken over, and their tweets to count.
HOLD_S = 20.0
_EVERY_S = 1.0


class ShiftAgent:
    def __init__(self, pipes: Plumbing, alerts: Alerts) -> None:
        self._pipes, self._alerts = pipes, alerts
        self._changelog = pipes.topics.changelog("brand")
        self._turn = asyncio.Lock()  # between the agent, the timer and a rebalance
        self._table = pipes.add_table("brand", self._changelog, bytes)
        self._table.on_recover(self._take_over)
        pipes.app.on_partitions_revoked.connect(self._hand_over, weak=False)
        pipes.add_agent(pipes.topics.by("brand"), _voices_in, self._hear, wait_s=_EVERY_S)

        async def tick() -> None:
            await self._tick()

        pipes.app.timer(_EVERY_S)(tick)

    async def _hear(self, batch: list[tuple[int, Voice]]) -> None:
        async with self._turn:
            self._alerts.hear(sorted((voice for _, voice in batch), key=lambda voice: voice.time_s))
            self._alerts.advance(HOLD_S)
            await self._save()

    async def _tick(self) -> None:
        async with self._turn:
            self._alerts.advance(HOLD_S)
            await self._save()
            try:
                await asyncio.to_thread(self._alerts.deliver)
            except UnavailableError as error:
                log.warning("%s; a shift waits to be stored", error)
            await self._save()

    async def _save(self) -> None:
        records = []
        for brand, state in self._alerts.take_changes().items():
            key, partition = brand.encode(), partition_of(brand, self._pipes.partitions)
            self._table.data[key] = value = state.encode()
            records.append(wire.Outgoing(self._changelog, partition, key, value))
        await self._pipes.send(records)

    async def _hand_over(self, *_: object, **__: object) -> None:
        """From here until recovery ends, the timer finds no brand to write."""
        async with self._turn:
            self._alerts.restore({})

    async def _take_over(self) -> None:
        async with self._turn:
            owned, states = self._pipes.owned(self._changelog), {}
            for key, value in self._table.data.items():
                if partition_of(key.decode(), self._pipes.partitions) in owned:
                    states[key.decode()] = BrandState.decode(value)
            self._alerts.restore(states)


def _voices_in(message: Message) -> Iterable[Voice | BadRecordError]:
    return wire.decode_batch(message.value or b"", Voice)
