"""The consumer's thread. It hands over whole fetches, since Faust costs too much a record."""

import asyncio
import logging
from collections.abc import Set
from typing import Any

from aiokafka import TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from moodwire.streams.cluster.turn import Fetched

log = logging.getLogger(__name__)

# The broker gathers records for so long, or up to so many. A fetch costs a millisecond or two.
FETCH_WAIT_MS, _FETCH_BYTES = 50, 2**18


class FetchingThread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust")

    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        """A broker gets one fetch at a time. Faust lets one for idle partitions hang for 1.5 s."""
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms, consumer._fetch_min_bytes = FETCH_WAIT_MS, _FETCH_BYTES
        consumer._isolation_level = "read_committed"  # Faust would read aborted transactions
        return consumer

    async def fetch(self, wanted: Set[TP], wait_s: float) -> list[Fetched]:
        """What has come for these partitions. If nothing has, it waits and returns nothing.

        So the caller can change its mind, and no position moves long after it asked.
        """
        consumer = self._ensure_consumer()
        fetcher, ready = consumer._fetcher, []
        consumer._coordinator.check_errors()  # Faust never asks, and then idles for ever
        if not fetcher._subscriptions.reassignment_in_progress:
            assigned = consumer.assignment()
            self._rest_changelogs(assigned - wanted)
            ready = [tp for tp in fetcher._records if tp in wanted and tp in assigned]
        if not ready:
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
        consumer, changelogs = self._ensure_consumer(), self.app.tables.changelog_topics
        resting, paused = {tp for tp in unwanted if tp.topic in changelogs}, consumer.paused()
        consumer.pause(*resting - paused)
        consumer.resume(*paused - resting)

    async def rewind(self, sources: Set[TP]) -> dict[TP, int]:
        """A rebalance discards fetched records, and Faust rewinds only what has a commit."""
        consumer = self._ensure_consumer()
        partitions = [TopicPartition(*tp) for tp in sources]
        committed = await consumer._coordinator.fetch_committed_offsets(partitions)
        offsets = {}
        for tp, first in (await consumer.beginning_offsets(partitions)).items():
            offset = committed[tp].offset if tp in committed else first
            if offset < first:
                log.error("%d records of %s expired before they were read", first - offset, tp)
            offsets[TP(*tp)] = max(offset, first)
            consumer.seek(tp, max(offset, first))
        return offsets
