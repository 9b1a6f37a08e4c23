"""Configures Faust, and runs it until it is told to stop or fails."""

import asyncio
import logging
import tempfile
from collections import Counter
from typing import Any

import faust
import mode
from aiokafka.errors import KafkaError
from faust.types.auth import CredentialsT

from moodwire import metrics
from moodwire.settings import Settings
from moodwire.streams.cluster.faust_fixes import App, Worker

log = logging.getLogger(__name__)


def new_app(settings: Settings) -> faust.App:
    asyncio.set_event_loop(asyncio.new_event_loop())
    return App(
        settings.prefix,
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
        producer_linger=0.005,
        producer_max_batch_size=2**18,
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


def run(app: faust.App) -> None:
    """Exits the process: with 0 after SIGTERM or Ctrl-C, and with 1 after a failure."""
    lagging: set[str] = set()

    @app.on_rebalance_complete.connect
    async def announce(*_: Any, **__: Any) -> None:
        log.info("working on %d partitions", len(app.consumer.assignment()))

    async def measure_lag() -> None:
        try:
            lag = await _lag(app)
        except KafkaError:
            return  # the broker is away or a rebalance began; the gauge keeps its last value
        lagging.update(lag)
        for topic in lagging:
            metrics.lag_records.labels(topic).set(lag[topic])

    app.timer(1.0)(measure_lag)
    worker = Worker(app, quiet=True, override_logging=False, loop=app.loop)
    worker.spinner = None
    worker.execute_from_commandline()


async def _lag(app: faust.App) -> Counter[str]:
    """By topic, the records of this worker's partitions that are not yet committed."""
    consumer: Any = app.consumer
    lag: Counter[str] = Counter()
    sources = [tp for tp in consumer.assignment() if tp.topic not in app.tables.changelog_topics]
    if sources and not app.rebalancing:
        # Asked of the broker: the mark that comes with a fetch goes stale while fetching waits.
        starts, ends = (
            await consumer.earliest_offsets(*sources),
            await consumer.highwaters(*sources),
        )
        for tp in sources:
            done = max(starts[tp], consumer._committed_offset.get(tp) or 0)
            if done < ends[tp] and (consumer._read_offset.get(tp) or 0) < done:
                # All that was read is committed, so what it skipped since are transaction markers.
                done = await consumer.position(tp) or done
            lag[tp.topic] += max(0, ends[tp] - done)
    return lag
