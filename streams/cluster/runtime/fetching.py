"""The consumer's thread. It hands over whole fetches, since Faust costs too much a record."""

import asyncio
import logging
from collections.abc import Set
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from moodwire.streams.cluster.runtime.assignment import Fetched

log = logging.getLogger(__name__)

# The broker gathers records for so long, or up to so many. A fetch costs a millisecond or two.
FETCH_WAIT_MS, _FETCH_BYTES = 50, 2**18
_NO_PARTITION = TopicPartition("", 0)  # to name none would mean all


class FetchingThread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust")
    kafka: Any  # aiokafka's consumer
    _rebalancing = True

    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        """As Faust makes it, but for the last three arguments, which it has no settings for."""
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

        So the caller can change its mind, and no position moves long after it asked.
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
        """Faust's pause still names them in each fetch, and downloads what we wrote there."""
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
