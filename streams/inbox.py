"""Turns a source into micro-batches, each closed by size or by time."""

import queue
import threading
import time
from collections.abc import Iterator

from moodwire import metrics
from moodwire.ports import Source
from moodwire.records import Bookmark, InContext, Tweet


def micro_batches(source: Source, size: int, wait_s: float) -> Iterator[list[InContext | Bookmark]]:
    """Run `source` in a thread. A batch closes at `size` tweets, or `wait_s` after its first.

    While nothing comes, an empty batch each second lets the caller keep its appointments.
    A source that gets ahead is held back. Its error is raised here, after its last tweets.
    """
    inbox: queue.Queue[InContext | Bookmark | None] = queue.Queue(maxsize=2 * size)
    errors: list[BaseException] = []

    def emit(event: Tweet | Bookmark) -> None:
        inbox.put(InContext(event, received_s=time.time()) if isinstance(event, Tweet) else event)

    def feed() -> None:
        try:
            source(emit)
        except BaseException as error:
            errors.append(error)
        inbox.put(None)

    metrics.lag_records.labels("source").set_function(inbox.qsize)
    threading.Thread(target=feed, name="source", daemon=True).start()
    batch: list[InContext | Bookmark] = []
    deadline = 0.0
    while True:
        try:
            item = inbox.get(timeout=max(0.0, deadline - time.monotonic()) if batch else 1)
        except queue.Empty:
            yield batch
            batch = []
            continue
        if item is None:
            break
        if not batch:
            deadline = time.monotonic() + wait_s
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch
    if errors:
        raise errors[0]
