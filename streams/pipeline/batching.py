"""Turns a source into micro-batches, each closed by size or by time."""

import queue
import threading
import time
from collections.abc import Iterator

from moodwire import metrics
from moodwire.ports import Source
from moodwire.records import Bookmark, Event

Arrival = tuple[Event | Bookmark, float]  # with the Unix time at which it came
Batch = list[Arrival]


class Batcher:
    """A batch closes at `size` tweets, or `wait_s` after its first arrived."""

    def __init__(self, size: int, wait_s: float) -> None:
        self._size, self._wait_s = size, wait_s
        self._waiting: queue.SimpleQueue[Arrival | None] = queue.SimpleQueue()
        self._taken = threading.Event()
        self._error: BaseException | None = None
        self.stopped = False
        self.has_other_work = False  # while the caller has, an empty batch does not take a second

    def batches(self, source: Source) -> Iterator[tuple[Batch, bool]]:
        """Run `source` in a thread. One that gets ahead is held back.

        Each batch comes with whether the next is ready, which the last never is.

        While nothing comes, an empty batch each second lets the caller keep its appointments.
        The source's error is raised here, after its last tweets.
        """
        metrics.lag_records.labels("source").set_function(self._waiting.qsize)
        threading.Thread(target=self._feed, args=[source], name="source", daemon=True).start()
        more = True
        while more:
            batch, more = self._take()
            self._taken.set()
            yield batch, more and self._waiting.qsize() >= self._size
        if self._error:
            raise self._error

    def stop(self) -> None:
        """End the batches after the tweets that wait now. A signal handler may call it."""
        self.stopped = True
        self._waiting.put(None)

    def _feed(self, source: Source) -> None:
        try:
            source(self._emit)
        except BaseException as error:
            self._error = error
        self._waiting.put(None)

    def _emit(self, event: Event | Bookmark) -> None:
        self._waiting.put((event, time.time()))
        while self._waiting.qsize() >= 2 * self._size:
            self._taken.wait()
            self._taken.clear()

    def _take(self) -> tuple[Batch, bool]:
        """A batch, and whether more may follow."""
        batch: Batch = []
        deadline = time.monotonic() + (0 if self.has_other_work else 1)
        while len(batch) < self._size:
            wait_s = max(0.0, deadline - time.monotonic()) if self._waiting.empty() else None
            try:
                item = self._waiting.get(timeout=wait_s)
            except queue.Empty:
                break
            if item is None:
                return batch, False
            if not batch:
                deadline = time.monotonic() + self._wait_s - max(0.0, time.time() - item[1])
            batch.append(item)
        return batch, True
