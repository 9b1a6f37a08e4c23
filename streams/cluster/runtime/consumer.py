"""Faust's consumer, with our own account of what may be read and what may be committed.

Faust acknowledges failed records, commits over unfinished ones, lets records through before it
has rewound, and stops all agents when one falls behind. It also costs too much for each record,
so the consumer's thread hands over whole fetches.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Set
from typing import Any

import mode
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from moodwire.streams.cluster.runtime.inlet import Assignment, Fetched, Inlet

log = logging.getLogger(__name__)

# A fetch costs a millisecond or two, so the broker gathers records up to this time or this size.
FETCH_WAIT_MS, _FETCH_BYTES = 50, 2**18
_NO_PARTITION = TopicPartition("", 0)  # An empty list would ask for every partition.

_SOON_S, _IDLE_S = 0.05, 0.5


class FetchingThread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust")
    kafka: Any  # aiokafka's consumer
    _rebalancing = True

    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        """This is Faust's consumer, with three last arguments that it has no settings for."""
        conf, has_tables = self.app.conf, bool(self.app.tables.changelog_topics)
        assignor = self.app.assignor if has_tables else RoundRobinPartitionAssignor
        self.kafka = AIOKafkaConsumer(
            bootstrap_servers=driver.server_list(transport.url, transport.default_port),
            **driver.credentials_to_aiokafka_auth(conf.broker_credentials, conf.ssl_context),
            client_id=conf.broker_client_id,
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[assignor],
            enable_auto_commit=False,
            auto_offset_reset=conf.consumer_auto_offset_reset,
            max_partition_fetch_bytes=conf.consumer_max_fetch_size,
            check_crcs=conf.broker_check_crcs,
            metadata_max_age_ms=conf.consumer_metadata_max_age_ms,
            connections_max_idle_ms=conf.consumer_connections_max_idle_ms,
            max_poll_records=conf.broker_max_poll_records,
            max_poll_interval_ms=int(1000 * conf.broker_max_poll_interval),
            request_timeout_ms=int(1000 * conf.broker_request_timeout),
            session_timeout_ms=int(1000 * conf.broker_session_timeout),
            rebalance_timeout_ms=int(1000 * conf.broker_rebalance_timeout),
            heartbeat_interval_ms=int(1000 * conf.broker_heartbeat_interval),
            # A broker gets one fetch at a time. Faust lets one for idle partitions hang for 1.5 s.
            fetch_max_wait_ms=FETCH_WAIT_MS,
            fetch_min_bytes=_FETCH_BYTES,
            isolation_level="read_committed",  # Faust would read aborted transactions
        )
        return self.kafka

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._rebalancing = True
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._rebalancing = False
        await super().on_partitions_assigned(assigned, generation_id)

    async def fetch(self, wanted: Set[TP], wait_s: float) -> list[Fetched]:
        """What has come for these partitions. If nothing has, it waits and returns nothing.

        The caller can then ask for other partitions, and no position moves long after a request.
        aiokafka's `getmany` would wait through a rebalance, and take records from after the rewind.
        """
        consumer = self.kafka
        fetcher, ready = consumer._fetcher, []
        consumer._coordinator.check_errors()  # Faust never asks, and then idles for ever
        if not self._rebalancing:
            assigned = consumer.assignment()
            self._rest_changelogs(assigned - wanted)
            ready = [tp for tp in fetcher._records if tp in wanted and tp in assigned]
        if not ready:
            if not self._rebalancing:
                # aiokafka leaves the group for good once `getmany` has not been called for 1000 s.
                await consumer.getmany(_NO_PARTITION)
            await asyncio.wait([arrival := fetcher._create_fetch_waiter()], timeout=wait_s)
            arrival.cancel()
            return []
        starts = [await consumer.position(tp) for tp in ready]
        records = await consumer.getmany(*ready)
        return [
            Fetched(TP(*tp), start, end, records.get(tp, []))
            for tp, start in zip(ready, starts, strict=True)
            if (end := await consumer.position(tp)) > start
        ]

    def _rest_changelogs(self, unwanted: Set[TopicPartition]) -> None:
        """Pause them in aiokafka, since Faust's own pause still downloads what we write there."""
        consumer, changelogs = self.kafka, self.app.tables.changelog_topics
        resting, paused = {tp for tp in unwanted if tp.topic in changelogs}, consumer.paused()
        consumer.pause(*resting - paused)
        consumer.resume(*paused - resting)

    async def rewind(self, sources: Set[TP]) -> dict[TP, int]:
        """A rebalance discards fetched records, and Faust rewinds only what has a commit."""
        consumer = self.kafka
        partitions = [TopicPartition(*tp) for tp in sources]
        commits = await asyncio.gather(*map(consumer.committed, partitions))
        committed = {tp: at for tp, at in zip(partitions, commits, strict=True) if at is not None}
        offsets = {}
        for tp, first in (await consumer.beginning_offsets(partitions)).items():
            offset = committed.get(tp, first)
            if offset < first:
                log.error("%d records of %s expired before they were read", first - offset, tp)
            offsets[TP(*tp)] = max(offset, first)
            consumer.seek(tp, max(offset, first))
        return offsets


class Consumer(driver.Consumer):
    logger = logging.getLogger("faust")
    thread: FetchingThread
    may_work: Callable[[], Awaitable[bool]]  # It is asked before each assignment opens.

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
        assignment, sources = self.current, self._sources
        if sources:
            offsets = await self.thread.call_thread(self.thread.rewind, sources)
            if await self.may_work():
                assignment.start_at(offsets)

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
        """Faust's check only logs, and can crash in a rebalance. `Watchdog` replaces it."""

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
        """Faust's recovery skips what it cannot read, so we restore and tell it the offset."""
        table: Any = self.app.tables[fetched.tp.topic]  # Each table is named after its changelog.
        table.restore(fetched)
        self.recovered += len(fetched.records)
        await self._pass_on(fetched, None)

    async def _pass_on(self, last: Fetched, value: Any) -> None:
        message = Message(*last.tp, last.end - 1, 0, 0, None, None, None, None, tp=last.tp)
        message.value, message.generation_id = value, self.app.consumer_generation_id
        if self.flow_active:
            await self.callback(message)


class Fetcher(mode.Service):
    """Replaces Faust's fetcher, which passes records on one by one."""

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
