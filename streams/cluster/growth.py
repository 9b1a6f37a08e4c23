"""Where the tables' keys and the unread records belong, once the topics have more partitions.

No worker runs meanwhile. These rules give the right result on what they have left half done.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from moodwire.errors import BadRecordError
from moodwire.kafka_topics import Key, partition_of
from moodwire.streams.cluster import wire
from moodwire.streams.cluster.window_agents import FEWEST_IDS, PAGE, PAGE_IDS
from moodwire.streams.pipeline.windows import ROUTES

Record = Any  # kafka-python's ConsumerRecord


def rerouted(table: Key, record: Record, partitions: int) -> list[wire.Outgoing]:
    """A record that waits for a table's agent, split among the partitions of its items' keys."""
    value, partition = record.value or b"", record.partition
    items: Sequence[Any] = (wire.decode_signals if table == "brand" else wire.decode_tweets)(value)
    if any(isinstance(item, BadRecordError) for item in items):  # Its agent will refuse it.
        return [wire.Outgoing(record.topic, partition, record.key, record.value)]
    keys = (item.key if table == "brand" else ROUTES[table](item.tweet) for item in items)
    return wire.route(zip(itertools.repeat(partition), keys, items), record.topic, partitions)


def moved(
    table: Key, records: Iterable[Record], old: int, new: int, window_keys: int
) -> tuple[list[wire.Outgoing], list[wire.Outgoing]]:
    """From a table's changelog, the records to add, and then those that clear the old places."""
    latest: dict[tuple[int, bytes], Record] = {}
    for record in records:
        latest[record.partition, record.key] = record
    # A worker takes the order of the changelog for the order in which the keys were last used.
    present = sorted((r for r in latest.values() if r.value), key=lambda r: (r.timestamp, r.offset))
    leaving = [r for r in present if r.key.startswith(PAGE)] if old != new else []
    pages = list(_shared_pages(leaving, old, new, max(window_keys // new, FEWEST_IDS)))
    added = []
    for record in (r for r in present if not r.key.startswith(PAGE)):
        if (partition := partition_of(_route_of(table, record.key), new)) != record.partition:
            added.append(wire.Outgoing(record.topic, partition, record.key, record.value))
            leaving.append(record)
    cleared = [wire.Outgoing(r.topic, r.partition, r.key, None) for r in leaving]
    # The pages come again, since a worker that reads of an old page's removal forgets its ids.
    return pages + added, cleared + pages


def _route_of(table: Key, key: bytes) -> str:
    """An offer's copies are counted under its hashtag, if it has one, a blank, and its hash."""
    return (key.split()[0] if table == "hashtag" else key).decode()


def _shared_pages(
    pages: Sequence[Record], old: int, new: int, most: int
) -> Iterator[wire.Outgoing]:
    """Give each partition the latest evicted ids of all the partitions that its keys come from.

    A page does not say whose windows its ids were in. But a key's old and new partitions leave the
    same remainder when they are divided by a common divisor of the two counts.
    """
    divisor = math.gcd(old, new)
    first = 1 + max((int(page.key[1:]) for page in pages), default=0)
    for remainder in range(divisor):
        versions: dict[str, int] = {}
        for page in (page for page in pages if page.partition % divisor == remainder):
            for id, version in wire.decode_evicted(page.value).items():
                versions[id] = max(version, versions.pop(id, version))
        kept = list(versions.items())[-most:]
        for number, start in enumerate(range(0, len(kept), PAGE_IDS), first):
            key, value = PAGE + b"%d" % number, wire.encode(dict(kept[start : start + PAGE_IDS]))
            for partition in range(remainder, new, divisor):
                yield wire.Outgoing(pages[0].topic, partition, key, value)
