"""The embedded runner: windows, labels and the store in one process."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from moodwire import metrics
from moodwire.ledger import Ledger
from moodwire.ports import LabelBatch, Store
from moodwire.records import WINDOW_SIZE, InContext, Result, Tweet
from moodwire.streams.windows import Threader


def batches_of(tweets: Iterable[Tweet], size: int) -> Iterator[list[InContext]]:
    items = map(InContext, tweets)
    while batch := list(itertools.islice(items, size)):
        yield batch


class Monitor:
    """Labels and stores each tweet once, however often it comes and across restarts."""

    def __init__(self, store: Store, label: LabelBatch, ledger: Ledger, max_keys: int) -> None:
        self._store, self._label, self._ledger = store, label, ledger
        self._threader = Threader(max_keys)
        for batch in batches_of(store.latest(max_keys * WINDOW_SIZE), 1024):
            self._threader.attach(batch)

    def process(self, batch: Sequence[InContext]) -> list[Result]:
        """The results of the batch's new tweets, which are stored on return."""
        fresh = self._unseen(batch)
        if not fresh:
            return []
        for item in fresh:
            item.tweet.stamp(datetime.fromtimestamp(round(item.received_s, 3), UTC))
        self._threader.attach(fresh)
        results = self._label(fresh)
        self._store.write(results)
        metrics.count_stored(fresh, results)
        return results

    def _unseen(self, batch: Sequence[InContext]) -> list[InContext]:
        known = dict(self._store.texts([item.tweet.id for item in batch]))
        fresh = []
        for item in batch:
            tweet = item.tweet
            if tweet.id in known:
                self._ledger.seen_again(tweet, known[tweet.id], "input")
            else:
                known[tweet.id] = tweet.text
                fresh.append(item)
        return fresh
