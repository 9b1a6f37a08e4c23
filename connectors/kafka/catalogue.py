"""The catalogue as a compacted topic. The `Catalogue` port states its guarantees."""

import threading
from collections.abc import Sequence

import msgspec
from kafka import KafkaProducer

from moodwire.connectors.kafka.topics import Tail, connected, send_all
from moodwire.connectors.stores.migrations import upgraded_change
from moodwire.errors import check_format
from moodwire.kafka_topics import KafkaTopics
from moodwire.records import Change, Snapshot
from moodwire.settings import Settings

FORMAT = 1  # the first byte of each value, before the change as JSON


class KafkaCatalogue:
    """Each process reads the topic's one partition whole. A snapshot's version is its offset."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock, self._snapshot = settings, threading.Lock(), Snapshot()
        self._topic = KafkaTopics(settings.prefix).catalogue
        self._tail = Tail(self._topic, settings)

    def close(self) -> None:
        with self._lock:
            self._tail.close()

    def read(self) -> Snapshot:
        with self._lock:
            for records in self._tail.read():
                changes = [_change(record.value) for record in records]
                self._snapshot = self._snapshot.after(changes, records[-1].offset + 1)
            return self._snapshot

    def change(self, changes: Sequence[Change]) -> None:
        if changes:
            head, encode = bytes([FORMAT]), msgspec.json.encode
            records = [(self._topic, 0, c.key.encode(), head + encode(c)) for c in changes]
            with connected(KafkaProducer, self._settings) as producer:
                send_all(producer, records)


def _change(value: bytes) -> Change:
    check_format("the catalogue", value[0], FORMAT)
    return upgraded_change(msgspec.json.decode(value[1:], type=Change))
