"""Faust's app and worker, with our consumer, awaited sends and a deadline for stopping."""

import asyncio
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver

from moodwire.streams.cluster.runtime.consumer import Consumer, Fetcher
from moodwire.streams.cluster.wire import Outgoing

_SHUTDOWN_S = 15.0


class _Transport(driver.Transport):
    Consumer = Consumer
    Fetcher = Fetcher


class App(faust.App):
    logger = logging.getLogger("faust")  # else it narrates its life as ours
    consumer: Consumer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.transport = _Transport(self.conf.broker_consumer, self, loop=self.loop)

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.consumer.open_assignment()

    @property
    def kafka_producer(self) -> Any:
        """aiokafka's own, under Faust's."""
        producer: Any = self.producer
        return producer._ensure_producer()

    async def deliver(self, records: Iterable[Outgoing]) -> None:
        """Return once the broker has them all. Faust would log a refusal and commit regardless."""
        producer, deliveries = self.kafka_producer, []
        by_partition: dict[tuple[str, int], list[Outgoing]] = defaultdict(list)
        for record in records:
            by_partition[record[:2]].append(record)
        for (topic, partition), together in by_partition.items():
            batch = producer.create_batch()
            for _, _, key, value in together:
                while not batch.append(key=key, value=value, timestamp=None):
                    deliveries.append(await producer.send_batch(batch, topic, partition=partition))
                    batch = producer.create_batch()
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
        await asyncio.gather(*deliveries)


class Worker(faust.Worker):
    logger = logging.getLogger("faust")

    async def on_stop(self) -> None:
        """Faust would wait for ever on a broker that is away. What is unfinished is uncommitted."""
        deadline = threading.Timer(_SHUTDOWN_S, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        await super().on_stop()
