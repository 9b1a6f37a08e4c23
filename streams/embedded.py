"""The embedded runner: windows, labels and the store in one process."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import structs

from moodwire import metrics
from moodwire.ledger import Ledger
from moodwire.ports import Store
from moodwire.records import WINDOW_SIZE, Bookmark, InContext, Result, Tweet
from moodwire.streams.labelling import Labelled, Labelling
from moodwire.streams.windows import Threader

BOOKMARKS = "bookmark "
_MOST_PARENTS = 1024


def batches_of(
    tweets: Iterable[Tweet], size: int, threader: Threader | None
) -> Iterator[list[InContext]]:
    """With a threader, each tweet has its context."""
    items = map(InContext, tweets)
    while batch := list(itertools.islice(items, size)):
        if threader:
            threader.attach(batch)
        yield batch


class Stored(NamedTuple):
    items: list[InContext]  # a batch's new tweets
    results: list[Result]
    only_repeats: bool


class _Begun(NamedTuple):
    """A batch that is with the model."""

    fresh: list[InContext]
    finish: Callable[[], Labelled]
    known: dict[str, Tweet]  # its ids, as the store will have them
    bookmarks: list[Bookmark]
    had_repeats: bool


class Monitor:
    """Labels and stores each tweet once, however often it comes and across restarts."""

    def __init__(self, store: Store, labelling: Labelling, ledger: Ledger, max_keys: int) -> None:
        self._store, self._labelling, self._ledger = store, labelling, ledger
        self._threader = Threader(max_keys)
        self._parents: deque[InContext] = deque(maxlen=_MOST_PARENTS)
        self._begun: deque[_Begun] = deque()
        for _ in batches_of(store.latest(max_keys * WINDOW_SIZE), 1024, self._threader):
            pass

    def process(
        self, batch: Sequence[InContext | Bookmark], more: bool = False
    ) -> Iterator[Stored]:
        """Yields each batch once it is stored.

        With `more`, another call follows at once, and this batch is left with the model until then.
        """
        arrivals = [item for item in batch if isinstance(item, InContext)]
        _stamp(arrivals)
        if deletions := [item.tweet for item in arrivals if item.tweet.action == "delete"]:
            yield from self._store_begun(leave=0)  # so that the deletions reach it
            self._delete(deletions)

        repeated = self._ledger.counts["repeated"]
        posts = [item for item in arrivals if item.tweet.action != "delete"]
        known = self._known([item.tweet.id for item in posts])
        fresh, outdated = self._unseen(posts, known)
        self._threader.attach(fresh + outdated)
        bookmarks = [mark for mark in batch if isinstance(mark, Bookmark)]
        repeats = self._ledger.counts["repeated"] > repeated
        self._begun.append(_Begun(fresh, self._labelling.begin(fresh), known, bookmarks, repeats))
        yield from self._store_begun(leave=more)

    def _known(self, ids: list[str]) -> dict[str, Tweet]:
        known = dict(self._store.known(ids))
        for begun in self._begun:
            known |= {id: begun.known[id] for id in begun.known.keys() & ids}
        return known

    def _store_begun(self, leave: int) -> Iterator[Stored]:
        while len(self._begun) > leave:
            begun = self._begun.popleft()
            items, results = begun.finish()
            self._store.write(begun.fresh, results)
            if marks := {BOOKMARKS + m.source: m.position.encode() for m in begun.bookmarks}:
                self._store.save_state(marks)
            if results:
                metrics.count_stored(items, results)
                self._ledger.count(results)
            yield Stored(items, results, begun.had_repeats and not results)

    def _delete(self, deletions: list[Tweet]) -> None:
        gone = {tweet.id: tweet for tweet in self._store.delete(deletions)}
        self._threader.attach([InContext(tweet.erasure()) for tweet in gone.values()])
        if any(parent.tweet.id in gone for parent in self._parents):
            self._parents.clear()
        self._ledger.counts["deletions"] += len(deletions)

    def _unseen(
        self, batch: Sequence[InContext], known: dict[str, Tweet]
    ) -> tuple[list[InContext], list[InContext]]:
        """What is new, and erasures for what it edits, whose keys may have been others.

        A known parent goes back into its window, which it may have left, but only if something new
        follows it. Reading a file again must leave the windows as they were.
        """
        tweets = [item.tweet for item in batch]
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
