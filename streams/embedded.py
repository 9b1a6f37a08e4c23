"""The embedded runner: windows, labels and the store in one process."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from msgspec import structs

from moodwire import metrics
from moodwire.ledger import Ledger
from moodwire.ports import Store
from moodwire.records import WINDOW_SIZE, Bookmark, InContext, Result, Tweet
from moodwire.streams.labelling import Labelling
from moodwire.streams.windows import Threader

BOOKMARKS = "bookmark "


def batches_of(tweets: Iterable[Tweet], size: int) -> Iterator[list[InContext]]:
    items = map(InContext, tweets)
    while batch := list(itertools.islice(items, size)):
        yield batch


class Monitor:
    """Labels and stores each tweet once, however often it comes and across restarts."""

    def __init__(self, store: Store, labelling: Labelling, ledger: Ledger, max_keys: int) -> None:
        self._store, self._labelling, self._ledger = store, labelling, ledger
        self._threader = Threader(max_keys)
        for batch in batches_of(store.latest(max_keys * WINDOW_SIZE), 1024):
            self._threader.attach(batch)

    def process(
        self, batch: Sequence[InContext | Bookmark]
    ) -> tuple[list[InContext], list[Result]]:
        """The batch's new tweets and their results, which are stored on return."""
        arrivals = [item for item in batch if isinstance(item, InContext)]
        for item in arrivals:
            item.tweet.stamp(datetime.fromtimestamp(round(item.received_s, 3), UTC))
        if deletions := [item.tweet for item in arrivals if item.tweet.action == "delete"]:
            self._threader.attach([InContext(t.erasure()) for t in self._store.delete(deletions)])
            self._ledger.counts["deletions"] += len(deletions)

        fresh, outdated = self._unseen([item for item in arrivals if item.tweet.action != "delete"])
        self._threader.attach(fresh + outdated)
        items, results = self._labelling(fresh)
        self._store.write(fresh, results)
        if bookmarks := [mark for mark in batch if isinstance(mark, Bookmark)]:
            self._store.save_state({BOOKMARKS + m.source: m.position.encode() for m in bookmarks})
        if results:
            metrics.count_stored(items, results)
            self._ledger.count(results)
        return items, results

    def _unseen(self, batch: Sequence[InContext]) -> tuple[list[InContext], list[InContext]]:
        """What is new, and erasures for what it edits, whose keys may have been others."""
        tweets = [item.tweet for item in batch]
        known = dict(self._store.known([tweet.id for tweet in tweets]))
        deletions = self._store.deletions(tweets)
        fresh, outdated = [], []
        for item, tweet in zip(batch, tweets, strict=True):
            if deletions and tweet.is_deleted(deletions):
                self._ledger.counts["deleted"] += tweet.action == "label"
            elif tweet.id not in known or tweet.replaces(known[tweet.id]):
                if tweet.id in known and tweet.edits > known[tweet.id].edits:
                    outdated.append(InContext(known[tweet.id].erasure()))
                known[tweet.id] = tweet
                fresh.append(item)
            elif tweet.action == "context":  # back into its window, if it has left it
                tweet = known[tweet.id]
                fresh.append(InContext(structs.replace(tweet, action="context")))
            else:
                self._ledger.seen_again(tweet, known[tweet.id], "input")
        return fresh, outdated
