"""One thread's windows, kept in a Faust table whose changelog outlives the worker."""

from collections import defaultdict
from collections.abc import Iterable

import faust

from moodwire.records import InContext, Thread, Window
from moodwire.streams.cluster import wire
from moodwire.streams.windows import Windows
from moodwire.topics import partition_of


class _WindowCodec(faust.Codec):
    """Faust hands this what it recovers. Writes go through `WindowTable.attach`."""

    def _loads(self, value: bytes) -> Window:
        return wire.decode_window(value)


class WindowTable:
    def __init__(
        self, app: faust.App, thread: Thread, changelog: str, partitions: int, max_keys: int
    ) -> None:
        self._app, self._thread, self._changelog = app, thread, changelog
        self._partitions, self._max_keys = partitions, max(1, max_keys // partitions)
        codecs: dict[str, object] = {"key_serializer": "raw", "value_serializer": _WindowCodec()}
        topic = app.topic(changelog, acks=False, allow_empty=True, maxsize=131_072, **codecs)  # type: ignore[arg-type]
        self._table = app.Table(thread, partitions=partitions, changelog_topic=topic)
        self._table.on_recover(self._rebuild)
        self._windows: dict[int, Windows] = {}

    def attach(self, items: Iterable[tuple[int, InContext]]) -> list[wire.Outgoing]:
        """Add this thread to each tweet. Returns the changelog records: each touched key once."""
        batches: dict[int, list[InContext]] = defaultdict(list)
        for partition, item in items:
            batches[partition].append(item)
        records = []
        for partition, batch in batches.items():
            for name, window in self._windows[partition].attach(batch).items():
                key = name.encode()
                if window:
                    self._table.data[key] = window
                else:
                    self._table.data.pop(key, None)
                value = wire.encode(window) if window else None
                records.append(wire.Outgoing(self._changelog, partition, key, value))
        return records

    async def _rebuild(self) -> None:
        """After each rebalance. Faust's store would keep the keys of lost partitions."""
        assigned = self._app.consumer.assignment()
        saved: dict[int, list[tuple[str, Window]]] = {
            tp.partition: [] for tp in assigned if tp.topic == self._changelog
        }
        for key, window in list(self._table.data.items()):
            partition = partition_of(key.decode(), self._partitions)
            if window and partition in saved:
                saved[partition].append((key.decode(), window))
            else:
                del self._table.data[key]
        self._windows = {
            partition: Windows(self._thread, self._max_keys, sorted(windows, key=_last_used))
            for partition, windows in saved.items()
        }


def _last_used(saved: tuple[str, Window]) -> float:
    time = saved[1][-1].created_at
    return time.timestamp() if time else 0.0
