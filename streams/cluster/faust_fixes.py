"""Where Faust's own behaviour would lose records or stall them, and what we do instead."""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, EventT, Message

from moodwire.streams.cluster.wire import Outgoing

T = TypeVar("T")
_FETCH_WAIT_MS = 50
_SHUTDOWN_S = 15.0
# Faust's classes narrate their life under the module that subclasses them.
logging.getLogger(__name__).setLevel(logging.ERROR)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        """A broker gets one fetch at a time. Faust lets one for idle partitions hang for 1.5 s."""
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        return consumer

    async def seek_to_committed(self) -> Mapping[TP, int]:
        offsets: Mapping[TP, int] = await self.call_thread(self._rewind)
        return offsets

    async def _rewind(self) -> Mapping[TP, int]:
        """A rebalance discards fetched records, and Faust rewinds only what has a commit."""
        consumer = self._ensure_consumer()
        committed = await consumer.seek_to_committed()
        changelogs = self.app.tables.changelog_topics
        fresh = [tp for tp, at in committed.items() if not at and tp.topic not in changelogs]
        # Not seek_to_beginning, which leaves a position that Faust's watchdog cannot read.
        starts = await consumer.beginning_offsets(fresh) if fresh else {}
        for tp, start in starts.items():
            consumer.seek(tp, start)
        return {**committed, **starts}


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


class _Transport(driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self, loop=self.loop)


class Worker(faust.Worker):
    async def on_stop(self) -> None:
        """Faust would wait for ever on a batch that cannot be stored. It is not committed."""
        deadline = threading.Timer(_SHUTDOWN_S, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        await super().on_stop()


async def deliver(app: faust.App, records: Iterable[Outgoing]) -> None:
    """Return once the broker has every record. Faust would log a refusal and commit regardless."""
    deliveries = [
        await app.producer.send(
            record.topic, record.key, record.value, record.partition, None, None
        )
        for record in records
    ]
    await asyncio.gather(*deliveries)


async def process_merged(
    stream: faust.Stream[Any],
    unpack: Callable[[Message], Sequence[T]],
    process: Callable[[list[T]], Awaitable[None]],
    size: int,
    wait_s: float,
) -> None:
    """Process the contents of all waiting records together, then acknowledge them in order.

    A batch closes at `size` items, or `wait_s` after its first record. Faust's own `take` also
    acknowledges a batch whose processing failed. Here the error ends the worker before that.
    """
    events: list[EventT[Any]] = []
    items: list[T] = []
    started, full, taken = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def collect() -> None:
        async for event in stream.noack().events():
            events.append(event)
            items.extend(unpack(event.message))
            started.set()
            if len(items) >= size:
                full.set()
                taken.clear()
                await taken.wait()

    async def work() -> None:
        while True:
            await started.wait()
            timer = asyncio.get_running_loop().call_later(wait_s, full.set)
            await full.wait()
            timer.cancel()
            held, batch = events.copy(), items.copy()
            for waiting in (events, items, started, full):
                waiting.clear()
            taken.set()
            await process(batch)
            for event in held:
                await stream.ack(event)

    tasks = [asyncio.create_task(collect()), asyncio.create_task(work())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
