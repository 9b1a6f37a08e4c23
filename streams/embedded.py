"""The embedded runner: windows, labels and the store in one process."""

import itertools
from collections import deque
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
_MOST_PARENTS = 1024


def batches_of(tweets: Iterable[Tweet], size: int) -> Iterator[list[InContext]]:
    items = map(InContext, tweets)
    while batch := list(itertools.islice(items, size)):
        yield batch


class Monitor:
    """Labels and stores each tweet once, however often it comes and across restarts."""

    def __init__(self, store: Store, labelling: Labelling, ledger: Ledger, max_keys: int) -> None:
        self._store, self._labelling, self._ledger = store, labelling, ledger
        self._threader = Threader(max_keys)
        self._parents: deque[InContext] = deque(maxlen=_MOST_PARENTS)
        for batch in batches_of(store.latest(max_keys * WINDOW_SIZE), 1024):
            self._threader.attach(batch)

    def process(
        self, batch: Sequence[InContext | Bookmark]
    ) -> tuple[list[InContext], list[Result]]:
        """The batch's new tweets and their results, which are stored on return."""
        arrivals = [item for item in batch if isinstance(item, InContext)]
        _stamp(arrivals)
        if deletions := [item.tweet for item in arrivals if item.tweet.action == "delete"]:
            gone = {tweet.id: tweet for tweet in self._store.delete(deletions)}
            self._threader.attach([InContext(tweet.erasure()) for tweet in gone.values()])
            if any(parent.tweet.id in gone for parent in self._parents):
                self._parents.clear()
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
        """What is new, and erasures for what it edits, whose keys may have been others.

        A known parent goes back into its window, which it may have left, but only if something new
        follows it. Reading a file again must leave the windows as they were.
        """
        tweets = [item.tweet for item in batch]
        known = dict(self._store.known([tweet.id for tweet in tweets]))
        deletions = self._store.deletions(tweets)
        fresh: list[InContext] = []
        outdated = []
        for item, tweet in zip(batch, tweets, strict=True):
            if deletions and tweet.is_deleted(deletions):
                self._ledger.counts["deleted"] += tweet.action == "label"
            elif tweet.id not in known or tweet.replaces(known[tweet.id]):
                if tweet.id in known and tweet.edits > known[tweet.id].edits:
                    outdated.append(InContext(known[tweet.id].erasure()))
                known[tweet.id] = tweet
                while self._parents:
                    fresh.append(self._parents.popleft())
                fresh.append(item)
            elif tweet.action == "context":
                parent = structs.replace(known[tweet.id], action="context")
                self._parents.append(InContext(parent, received_s=item.received_s))
            else:
                self._parents.clear()
                self._ledger.seen_again(tweet, known[tweet.id], "input")
        return fresh, outdated


def _stamp(arrivals: Sequence[InContext]) -> None:
    def arrival(item: InContext) -> datetime:
        return datetime.fromtimestamp(round(item.received_s, 3), UTC)

    if arrivals:
        first = arrival(arrivals[0])
        for item in arrivals:
            if not item.tweet.created_at or item.tweet.created_at > first:
                item.tweet.stamp(arrival(item))
