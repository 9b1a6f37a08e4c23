"""Faust's consumer, with our own account of what may be read and what may be committed.

Faust acknowledges failed records, commits over unfinished ones, lets records through before it
has rewound, and stops all agents when one falls behind.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import mode
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from moodwire.streams.cluster.runtime.assignment import Assignment, Fetched
from moodwire.streams.cluster.runtime.fetching import FetchingThread
from moodwire.streams.cluster.runtime.inlet import Inlet

_SOON_S, _IDLE_S = 0.05, 0.5


class Consumer(driver.Consumer):
    logger = logging.getLogger("faust")
    thread: FetchingThread

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.inlets: dict[str, Inlet[Any]] = {}
        self.current = Assignment()
        self.recovered = 0  # changelog records
        self.announce: Callable[[bool], None] = lambda working: None
        self._sources: set[TP] = set()
        self._recovering: set[TP] = set()  # the changelog partitions that Faust wants read

    def _new_consumer_thread(self) -> FetchingThread:
        self.thread = FetchingThread(self, loop=self.loop, beacon=self.beacon)
        return self.thread

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.current, self._recovering = Assignment(), set()
        self._sources = {tp for tp in assigned if tp.topic in self.inlets}
        if not self._sources:
            self.current.start_at({})
        await super().on_partitions_assigned(assigned, generation_id)

    def pause_partitions(self, tps: Iterable[TP]) -> None:
        super().pause_partitions(tps := set(tps))
        self._recovering -= tps

    def resume_partitions(self, tps: Iterable[TP]) -> None:
        super().resume_partitions(tps := set(tps))
        self._recovering |= {tp for tp in tps if tp.topic in self.app.tables.changelog_topics}

    async def perform_seek(self) -> None:
        assignment = self.current
        if self._sources:
            assignment.start_at(await self.thread.call_thread(self.thread.rewind, self._sources))

    def open_assignment(self) -> None:
        """Faust also reports the end of a recovery that a newer rebalance has overtaken."""
        self.current.open = self.current.expected is not None
        self.announce(self.current.open)

    async def wait_empty(self) -> None:
        """Before a rebalance or an exit: end the batches in progress, and commit those done."""
        ended, self.current, self._sources = self.current, Assignment(), set()
        ended.open = False
        self.announce(False)
        await asyncio.gather(*(inlet.settle() for inlet in self.inlets.values()))
        await self.maybe_wait_for_commit_to_finish()
        await self._commit_done(ended)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        return await self._commit_done(self.current)

    async def _commit_done(self, assignment: Assignment) -> bool:
        offsets = assignment.uncommitted()
        if offsets and offsets.keys() <= self.assignment() and await self.thread.commit(offsets):
            assignment.committed |= offsets
            return True
        return False

    async def verify_all_partitions_active(self) -> None:
        """Faust's check only logs, and can crash in a rebalance. watchdog.py has ours."""

    async def fetch_once(self) -> None:
        """Pass what has come to the agents' streams, or to the tables while they recover."""
        assignment, wanted = self.current, self._wanted()
        wait_s = _IDLE_S if assignment.open and wanted == self._sources else _SOON_S
        fetches = await self.thread.call_thread(self.thread.fetch, wanted, wait_s)
        by_topic: dict[str, list[Fetched]] = defaultdict(list)
        for fetched in fetches if assignment is self.current else ():
            if fetched.tp.topic in self.inlets:
                by_topic[fetched.tp.topic].append(fetched)
            else:
                await self._recover(fetched)
        for together in by_topic.values():
            await self._pass_on(together[-1], (assignment, together))

    def _wanted(self) -> set[TP]:
        if self.current.open:
            return {tp for tp in self._sources if not self.inlets[tp.topic].full}
        return set(self._recovering) if self.flow_active else set()

    async def _recover(self, fetched: Fetched) -> None:
        """Here, since Faust's recovery skips what it cannot read. It learns only the offset."""
        table: Any = self.app.tables[fetched.tp.topic]  # each is named after its changelog
        table.restore(fetched)
        self.recovered += len(fetched.records)
        await self._pass_on(fetched, None)

    async def _pass_on(self, last: Fetched, value: Any) -> None:
        message = Message(*last.tp, last.end - 1, 0, 0, None, None, None, None, tp=last.tp)
        message.value, message.generation_id = value, self.app.consumer_generation_id
        if self.flow_active:
            await self.callback(message)


class Fetcher(mode.Service):
    """In place of Faust's, which passes records on one by one. Faust starts and stops it."""

    logger = logging.getLogger("faust")

    def __init__(self, app: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._consumer: Consumer = app.consumer

    async def on_start(self) -> None:
        self.add_future(self._fetch())

    async def _fetch(self) -> None:
        try:
            while not (self.should_stop or self._consumer.should_stop):
                await self._consumer.fetch_once()
        except asyncio.CancelledError as error:
            if not self.should_stop:  # mode would let the worker live on, and fetch nothing
                await self.crash(error)
