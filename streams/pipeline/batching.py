"""Turns a source into micro-batches, each closed by size or by time."""

import contextvars
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeVar

from moodwire import metrics
from moodwire.clock import CLOCK
from moodwire.ports import Source
from moodwire.records import Bookmark, Event

T = TypeVar("T")
Arrival = tuple[Event | Bookmark, float]  # with the Unix time at which it came
Batch = list[Arrival]


class Batcher:
    """Closes a batch at `size` items, or `wait_s` after its first item arrived.

    The source runs in a thread, and its error is raised after its last items. It is held back when
    it is `ahead` whole batches in front of those that the caller has finished.
    """

    def __init__(self, size: int, wait_s: float, ahead: int = 3) -> None:
        self._size, self._wait_s = size, wait_s
        self._waiting: queue.SimpleQueue[tuple[Any, float] | None] = queue.SimpleQueue()
        self._numbers, self._has_room = itertools.count(1), threading.Event()
        self._limit: float = ahead * size  # the number of the item after which the source waits
        self._error: BaseException | None = None
        self.stopped = False
        self.has_other_work = False  # While this is set, an empty batch comes without a wait.

    def batches(self, source: Source) -> Iterator[tuple[Batch, bool]]:
        """Each batch of events, with whether a whole further batch is waiting.

        While nothing comes, an empty batch each second lets the caller do its periodic work.
        """
        metrics.lag_records.labels("source").set_function(self._waiting.qsize)
        return self._run(lambda: source(self._emit), "source")

    def read_ahead(self, items: Iterable[T]) -> Generator[list[T]]:
        """The batches of an iterable that may block. Closing this also ends the reading."""

        def read() -> None:
            for item in items:
                self._emit(item)
                if self.stopped:
                    return

        try:
            for batch, _ in self._run(read, "read ahead"):
                yield [item for item, _ in batch]
        finally:
            self.stopped, self._limit = True, math.inf
            self._has_room.set()

    def stop(self) -> None:
        """End the batches after the items that wait now. A signal handler may call it."""
        self.stopped = True
        self._waiting.put(None)

    def _run(
        self, read: Callable[[], None], name: str
    ) -> Iterator[tuple[list[tuple[Any, float]], bool]]:
        def feed() -> None:
            try:
                read()
            except BaseException as error:
                self._error = error
            self._waiting.put(None)

        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=[feed], name=name, daemon=True).start()
        more = True
        while more:
            batch, more = self._take()
            yield batch, more and self._waiting.qsize() >= self._size
            if not self.stopped:
                self._limit += len(batch)
                self._has_room.set()
        if self._error:
            raise self._error

    def _emit(self, item: object) -> None:
        number = next(self._numbers)
        self._waiting.put((item, CLOCK.latest_s()))
        while number >= self._limit:
            self._has_room.wait()
            self._has_room.clear()

    def _take(self) -> tuple[list[tuple[Any, float]], bool]:
        """A batch, and whether more may follow."""
        batch: list[tuple[Any, float]] = []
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
                deadline = time.monotonic() + self._wait_s - max(0.0, CLOCK.latest_s() - item[1])
            batch.append(item)
        return batch, True
