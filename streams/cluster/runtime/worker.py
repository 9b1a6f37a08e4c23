"""Configures Faust, watches a worker's progress, and runs it until it is told to stop or fails."""

import asyncio
import logging
import os
import signal
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import faust
import mode
from aiokafka.errors import KafkaError, ProducerClosed
from faust.exceptions import NotReady
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.auth import CredentialsT

from moodwire import metrics
from moodwire.errors import MoodwireError
from moodwire.kafka_topics import KafkaTopics, Partitions
from moodwire.settings import Settings
from moodwire.streams.cluster.runtime.consumer import Consumer, Fetcher
from moodwire.streams.cluster.runtime.inlet import Assignment
from moodwire.streams.cluster.wire import MAX_RECORD_BYTES, Outgoing
from moodwire.streams.health import Health

_SHUTDOWN_S = 15.0

log = logging.getLogger(__name__)

_EVERY_S = 1.0
_ANSWER_S = 5.0


class _Transport(driver.Transport):
    Consumer = Consumer
    Fetcher = Fetcher


class App(faust.App):
    logger = logging.getLogger("faust")  # Otherwise Faust would log its steps under our name.
    consumer: Consumer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.transport = _Transport(self.conf.broker_consumer, self, loop=self.loop)

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.consumer.open_assignment()

    @property
    def kafka_producer(self) -> Any:
        """The aiokafka producer that Faust's producer wraps."""
        producer: Any = self.producer
        return producer._ensure_producer()

    def run_beside(self, work: Callable[[], Awaitable[None]]) -> None:
        """As `task`. At the exit, Faust stops the producer before it cancels those that use it."""

        async def until_stopped() -> None:
            try:
                await work()
            except (NotReady, ProducerClosed):
                if not self.should_stop:
                    raise

        self.task(until_stopped)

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


class Watchdog:
    def __init__(self, app: App, health: Health) -> None:
        self._app, self._health, self._consumer = app, health, app.consumer
        self._broker_away = False
        app.task(self._watch_broker)
        app.task(self._watch_progress)
        app.task(self._watch_lag)

    def start(self) -> None:
        self._health.watch(self._consumer.inlets)
        self._health.exit_when_stuck()

    async def _watch_broker(self, _: object) -> None:
        """Ask through the producer, so that a stuck consumer is not taken for an outage."""
        while not self._app.should_stop:  # The producer stops before this task is cancelled.
            answer = self._app.kafka_producer.client.force_metadata_update()
            await asyncio.wait([answer], timeout=_ANSWER_S)
            away = not (answer.done() and answer.result())
            if away != self._broker_away:
                log.warning("Kafka does not answer; waiting for it" if away else "Kafka is back")
            self._broker_away = away
            self._health.waits("kafka", away)
            if away:
                self._health.moved(*self._consumer.inlets)
            await asyncio.sleep(_EVERY_S if away else 2 * _EVERY_S)

    async def _watch_progress(self, _: object) -> None:
        """It asks no server, so that a request that hangs does not make busy agents look stuck."""
        consumer, last = self._consumer, dict[str, object]()
        while True:
            current = consumer.current
            for topic in consumer.inlets:
                done = sum(offset for tp, offset in current.done.items() if tp.topic == topic)
                if (now := (current, current.open, consumer.recovered, done)) != last.get(topic):
                    last[topic] = now
                    self._health.moved(topic)
            await asyncio.sleep(_EVERY_S)

    async def _watch_lag(self, _: object) -> None:
        """Ask the broker, since the offset that comes with a fetch goes stale during a pause."""
        consumer, told = self._consumer, None
        while True:
            await asyncio.sleep(_EVERY_S)
            current = consumer.current
            with suppress(KafkaError):  # the gauge keeps its last value
                if current.open:
                    ends = await consumer.highwaters(*current.done)
                    self._note_lag(current, ends)
                    if (fault := self._health.unhealthy()) and fault != told:
                        log.warning("%s: %s", fault, current.describe(ends))
                    told = fault

    def _note_lag(self, current: Assignment, ends: Mapping[TP, int]) -> None:
        lag: Counter[str] = Counter()
        for tp, end in ends.items():
            lag[tp.topic] += max(0, end - current.done[tp])
        for topic in self._consumer.inlets:
            metrics.lag_records.labels(topic).set(lag[topic])
            if not lag[topic]:
                self._health.moved(topic)


class PartitionGuard:
    """Stops the worker once the topics' partitions are not those that it places keys by.

    It also looks before each assignment opens, as `setup` cannot see a worker that is starting.
    """

    def __init__(self, app: App, topics: KafkaTopics, partitions: Partitions) -> None:
        self._app, self._topics, self._partitions = app, topics, partitions
        self.change: str | None = None
        app.consumer.may_work = self._is_unchanged
        app.run_beside(self._watch)

    async def _watch(self) -> None:
        while await self._is_unchanged():
            await asyncio.sleep(2 * _EVERY_S)

    async def _is_unchanged(self) -> bool:
        client, names = self._app.kafka_producer.client, [*self._topics.keyed, self._topics.labeled]
        await asyncio.gather(*map(client.add_topic, names), client.force_metadata_update())
        counts = {t: len(its) for t in names if (its := client.cluster.partitions_for_topic(t))}
        if not self.change and (change := self._topics.change_in(counts, self._partitions)):
            self.change = change
            log.error("%s", change)
            signal.raise_signal(signal.SIGTERM)
        return not self.change


def new_app(settings: Settings) -> App:
    asyncio.set_event_loop(asyncio.new_event_loop())
    return App(
        settings.prefix,
        env_prefix="FAUST_FOR_MOODWIRE",  # Otherwise a stray BROKER_URL would override us.
        broker=[f"kafka://{broker}" for broker in settings.brokers],
        broker_credentials=_credentials(settings),
        # We decode each record ourselves: Faust drops one that it cannot, and obeys `__faust`.
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        datadir=tempfile.gettempdir(),  # the memory store writes nothing there
        web_enabled=False,  # it would serve the tables to anyone
        topic_allow_declare=False,  # `moodwire setup` makes the topics
        topic_disable_leader=True,
        table_standby_replicas=0,
        agent_supervisor=mode.CrashingSupervisor,  # a restarted agent would skip its batch
        broker_session_timeout=10.0,  # the pause after a worker is killed
        broker_heartbeat_interval=1.0,
        broker_commit_interval=1.0,
        stream_recovery_delay=0.0,
        producer_max_batch_size=MAX_RECORD_BYTES,
        worker_redirect_stdouts=False,
    )


def _credentials(settings: Settings) -> CredentialsT | None:
    tls = settings.kafka_tls()
    if settings.kafka_password:
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password.get_secret_value(),
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=tls,
        )
    return faust.SSLCredentials(tls) if tls else None


def run(app: App, health: Health, guard: PartitionGuard) -> None:
    def announce(working: bool) -> None:
        health.waits("partitions", not working)
        if working:
            log.info("working on %d partitions", len(app.consumer.current.done))

    # aiokafka logs ten lines a second while a broker is away. The watchdog says it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    app.consumer.announce = announce
    Watchdog(app, health).start()
    worker = Worker(app, quiet=True, override_logging=False, loop=app.loop)
    worker.spinner = None
    try:
        worker.execute_from_commandline()
    finally:
        if guard.change:
            sys.exit(MoodwireError.exit_status)
