"""The tweets topic: `produce` writes it, and the workers read it."""

import itertools
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError

from moodwire import metrics
from moodwire.clock import CLOCK
from moodwire.connectors.columns.dates import Dates
from moodwire.connectors.columns.events import to_event
from moodwire.connectors.columns.ids import DerivedIds
from moodwire.connectors.kafka.topics import check_partitions, connect, reaching
from moodwire.connectors.services.recognise import Shapes
from moodwire.connectors.stores.migrations import upgraded_records
from moodwire.errors import BadRecordError, MoodwireError, UnavailableError, UnsentError
from moodwire.kafka_topics import KafkaTopics, partition_of
from moodwire.records import Event, Tweet, stamp
from moodwire.settings import Settings

log = logging.getLogger(__name__)

_MOST_UNSENT = 10_000  # kafka-python 3 sets no bound of its own
_LAST_WAIT_S = 3
_LOOK_EVERY_S = 2


class _Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """Ignore a timeout, since `close` calls this and would otherwise be left half done."""
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


@contextmanager
def producing(settings: Settings) -> Iterator[tuple[Callable[[Event], None], Callable[[], None]]]:
    """Give `send`, which keys an event by its author, and `flush`, which waits for the broker."""
    topic, partitions = KafkaTopics(settings.prefix).tweets, check_partitions(settings).keyed
    unsent: deque[Any] = deque()
    with reaching(settings):
        options = {"linger_ms": 10, "metadata_max_age_ms": 1000 * _LOOK_EVERY_S}
        producer = connect(_Producer, settings, batch_size=2**18, **options)
        closed = threading.Event()

        def follow_partitions() -> None:
            """A live source cannot wait, so the old partitions serve until `setup` has the new."""
            nonlocal partitions
            told = None
            while not closed.wait(_LOOK_EVERY_S):
                try:
                    if len(producer.partitions_for(topic)) != partitions:
                        partitions = check_partitions(settings).keyed
                except (KafkaError, UnavailableError):
                    continue  # Sending fails too, and says so.
                except MoodwireError as change:
                    if str(change) != told:
                        log.warning("%s", told := str(change))

        def send(event: Event) -> None:
            key = (isinstance(event, Tweet) and event.author) or event.id
            value, partition = msgspec.json.encode(event), partition_of(key, partitions)
            time_ms = int(1000 * CLOCK.latest_s())  # A post that is dated later gets this time.
            sent = producer.send(
                topic, value, key.encode(), partition=partition, timestamp_ms=time_ms
            )
            unsent.append(sent)
            flush(_MOST_UNSENT)

        def flush(most_unsent: int = 0) -> None:
            while unsent and (unsent[0].is_done or len(unsent) > most_unsent):
                unsent[0].get()  # It stays in the queue meanwhile, in case a stop interrupts this.
                unsent.popleft()

        threading.Thread(target=follow_partitions, name="partitions", daemon=True).start()
        try:
            yield send, flush
            flush()
        except KeyboardInterrupt:
            producer.flush(_LAST_WAIT_S)
            if not all(future.succeeded() for future in unsent):
                raise UnsentError from None
            raise
        finally:
            closed.set()
            producer.close(0)  # By default it would wait for a broker that may be away.


class TweetRecords:
    """Reads the topic's records. A record that is read again gives the same ids and times."""

    def __init__(self) -> None:
        self._shapes = Shapes()

    def __call__(self, value: bytes, place: str, time_s: float) -> Iterator[Event | BadRecordError]:
        try:
            yield from self._tweets(value, place, time_s)
        except Exception as error:  # Otherwise the record would end every worker that took it.
            yield BadRecordError(f"cannot be read ({type(error).__name__})")

    def _tweets(self, value: bytes, place: str, time_s: float) -> Iterator[Event | BadRecordError]:
        records = map(self._shapes.read, upgraded_records(value))
        if not (contents := list(itertools.chain.from_iterable(records))):
            metrics.skipped.labels("not a post").inc()
        for n, fields in enumerate(contents):
            ids = DerivedIds(is_stream=True, place=f"{place} {n} {time_s:.3f}".encode())
            if (event := to_event(fields, Dates(), ids)) is None:
                metrics.skipped.labels("not a post").inc()
                continue
            if not isinstance(event, BadRecordError):
                stamp(event, datetime.fromtimestamp(time_s, UTC))
            yield event
