"""Faust's consumer, with our own account of what may be read and what may be committed.

Faust acknowledges failed records, commits over unfinished ones, lets records through before it
has rewound, and stops all agents when one falls behind.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from moodwire.streams.cluster.fetching import FetchingThread
from moodwire.streams.cluster.inlet import Inlet
from moodwire.streams.cluster.turn import Fetched, Turn

_SOON_S, _IDLE_S = 0.05, 0.5


class Consumer(driver.Consumer):
    logger = logging.getLogger("faust")
    _thread: FetchingThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.inlets: dict[str, Inlet[Any]] = {}
        self.turn = Turn()
        self.recovered = 0  # changelog records
        self.announce: Callable[[bool], None] = lambda working: None
        self._sources: set[TP] = set()

    def _new_consumer_thread(self) -> FetchingThread:
        return FetchingThread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.turn, self._sources = Turn(), {tp for tp in assigned if tp.topic in self.inlets}
        if not self._sources:
            self.turn.start_at({})
        await super().on_partitions_assigned(assigned, generation_id)

    async def perform_seek(self) -> None:
        turn = self.turn
        if self._sources:
            turn.start_at(await self._thread.call_thread(self._thread.rewind, self._sources))

    def open_turn(self) -> None:
        """Faust also reports the end of a recovery that a newer rebalance has overtaken."""
        self.turn.open = self.turn.expected is not None
        self.announce(self.turn.open)

    async def wait_empty(self) -> None:
        """Before a rebalance or an exit: end the batches in progress, and commit those done."""
        turn, self.turn, self._sources = self.turn, Turn(), set()
        turn.open = False
        self.announce(False)
        await asyncio.gather(*(inlet.settle() for inlet in self.inlets.values()))
        await self.maybe_wait_for_commit_to_finish()
        await self._commit_done(turn)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        return await self._commit_done(self.turn)

    async def _commit_done(self, turn: Turn) -> bool:
        offsets = turn.uncommitted()
        if offsets and offsets.keys() <= self.assignment() and await self._commit(offsets):
            turn.committed |= offsets
            return True
        return False

    async def verify_all_partitions_active(self) -> None:
        """Faust's check only logs, and can crash in a rebalance. watchdog.py has ours."""

    async def _drain_messages(self, fetcher: Any) -> None:
        while not (self.should_stop or fetcher.should_stop):
            turn, wanted = self.turn, self._wanted()
            wait_s = _IDLE_S if turn.open and wanted == self._sources else _SOON_S
            fetches = await self._thread.call_thread(self._thread.fetch, wanted, wait_s)
            by_topic: dict[str, list[Fetched]] = defaultdict(list)
            for fetched in fetches if turn is self.turn else ():
                if fetched.tp.topic in self.inlets:
                    by_topic[fetched.tp.topic].append(fetched)
                else:
                    await self._recover(fetched)
            for together in by_topic.values():
                await self._pass_on(together[-1], (turn, together))

    def _wanted(self) -> set[TP]:
        if self.turn.open:
            return {tp for tp in self._sources if not self.inlets[tp.topic].full}
        recovering = self._active_partitions if self.flow_active else ()
        return {tp for tp in recovering if self._is_changelog_tp(tp)}

    async def _recover(self, fetched: Fetched) -> None:
        """Here, since Faust's recovery skips what it cannot read. It learns only the offset."""
        tables: Any = self.app.tables
        tables._changelogs[fetched.tp.topic].restore(fetched)
        self.recovered += len(fetched.records)
        await self._pass_on(fetched, None)

    async def _pass_on(self, last: Fetched, value: Any) -> None:
        message = Message(*last.tp, last.end - 1, 0, 0, None, None, None, None, tp=last.tp)
        message.value, message.generation_id = value, self.app.consumer_generation_id
        if self.flow_active:
            await self.callback(message)
