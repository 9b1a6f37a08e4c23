"""The catalogue as a compacted topic. `Catalogue` in ports.py has the promises."""

import threading
import time
from collections.abc import Sequence

import msgspec
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError

from moodwire.catalogue import Change, Snapshot
from moodwire.connectors.kafka.connection import connect, connected, reaching
from moodwire.connectors.kafka.topics import partitions_of
from moodwire.errors import check_format
from moodwire.settings import Settings
from moodwire.topics import Topics

FORMAT = 1  # the first byte of each value, before the change as JSON
_ANSWER_MS = 5_000


class KafkaCatalogue:
    """Each process reads all of its one partition. A snapshot's version is the offset reached."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock, self._snapshot = settings, threading.Lock(), Snapshot()
        self._partition = TopicPartition(Topics(settings.prefix).catalogue, 0)
        partitions_of(self._partition.topic, settings)
        with reaching(settings):
            self._consumer = connect(
                KafkaConsumer, settings, auto_offset_reset="earliest", fetch_max_wait_ms=50
            )
            self._consumer.assign([self._partition])

    def close(self) -> None:
        with self._lock:
            self._consumer.close()

    def read(self) -> Snapshot:
        with self._lock, reaching(self._settings):
            end = self._consumer.end_offsets([self._partition], _ANSWER_MS)[self._partition]
            deadline = time.monotonic() + _ANSWER_MS / 1000
            while self._snapshot.version < end:
                if records := self._consumer.poll(500).get(self._partition):
                    changes = [_change(record.value) for record in records]
                    self._snapshot = self._snapshot.after(changes, records[-1].offset + 1)
                elif time.monotonic() > deadline:
                    raise KafkaTimeoutError("the catalogue was not read to its end")
            return self._snapshot

    def change(self, changes: Sequence[Change]) -> None:
        if changes:
            with connected(KafkaProducer, self._settings) as producer:
                topic, head = self._partition.topic, bytes([FORMAT])
                for sent in [
                    producer.send(topic, head + msgspec.json.encode(c), c.key.encode(), partition=0)
                    for c in changes
                ]:
                    sent.get()


def _change(value: bytes) -> Change:
    check_format("the catalogue", value[0], FORMAT)
    return msgspec.json.decode(value[1:], type=Change)
