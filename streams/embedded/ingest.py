"""One batch's way through the embedded runner: reconcile, windows, labels and the store."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from moodwire import metrics
from moodwire.ledger import Ledger
from moodwire.ports import BeforeRemoval, EmbeddedStore
from moodwire.records import (
    WINDOW_SIZE,
    Bookmark,
    Deletion,
    Erasure,
    InContext,
    Parent,
    Post,
    Result,
    Tweet,
    stamp,
)
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.batching import Arrival
from moodwire.streams.pipeline.labelling import Labelled, Labelling
from moodwire.streams.pipeline.quotes import add_quoted, missing_quoted
from moodwire.streams.pipeline.reconcile import (
    Deletions,
    account_for,
    edited_reposts,
    reconcile,
    replaced_versions,
)
from moodwire.streams.pipeline.windows import ContextBuilder, as_event, batches_of

BOOKMARKS = "bookmark "
_MOST_PARENTS = 1024
_Tweets = list[tuple[Post | Parent, float]]  # each with its time of arrival


class _Begun(NamedTuple):
    """A batch that is with the model."""

    fresh: list[InContext]
    finish: Callable[[], Labelled]
    known: dict[str, Tweet]  # Its posts by id, as the store will have them.
    bookmarks: list[Bookmark]


class Ingest:
    """Labels and stores each tweet once, however often it comes and across restarts."""

    def __init__(
        self,
        store: EmbeddedStore,
        labelling: Labelling,
        brands: Brands,
        ledger: Ledger,
        max_keys: int,
        before_removal: BeforeRemoval = lambda results: None,
    ) -> None:
        self._before_removal = before_removal
        self._store, self._labelling, self._ledger, self.brands = store, labelling, ledger, brands
        self._contexts = ContextBuilder(max_keys, lambda entry: self.brands.named_in_context(entry))
        self._parents: deque[InContext] = deque(maxlen=_MOST_PARENTS)
        self._begun: deque[_Begun] = deque()
        stored = map(as_event, store.latest(max_keys * WINDOW_SIZE))
        for _ in batches_of(stored, 1024, self._contexts):  # This rebuilds the windows.
            pass

    def process(self, batch: Sequence[Arrival], more: bool = False) -> Iterator[Labelled]:
        """Yields each batch's new tweets once it is stored.

        With `more`, another call follows at once, and this batch is left for a later call to store.
        """
        tweets, deletions, bookmarks = _sorted_out(batch)
        edits = [tweet for tweet, _ in tweets if tweet.edits or tweet.edited_at]
        if deletions or edits:
            yield from self.flush()  # The posts that they name must be in the store.
            self._delete(deletions)
            reposts = self._store.reposts([edit.id for edit in edits])
            reposts_here = [tweet for tweet, _ in tweets if isinstance(tweet, Post)]
            latest = sorted(edits, key=lambda edit: edit.version)
            changed = edited_reposts([*reposts, *reposts_here], latest)
            tweets += [(post, batch[-1][1]) for post in changed]

        arrived = [tweet for tweet, _ in tweets]
        known, remembered = self._known(arrived), Deletions(self._store.deletions(arrived))
        if implied := remembered.implied(tweet for tweet in arrived if tweet.id not in known):
            yield from self.flush()
            self._delete(implied)
            remembered = Deletions(self._store.deletions(arrived))
        fresh, erasures = self._unseen(tweets, known, remembered)
        if missing := missing_quoted(kept := [item.tweet for item in fresh]):
            add_quoted(kept, self._known(missing).values())
        self._contexts.attach(fresh + erasures)
        finish = self._labelling.begin(fresh, self.brands)
        self._begun.append(_Begun(fresh, finish, known, bookmarks))
        yield from self.flush(self._labelling.ahead if more else 0)

    def erase(self, erasures: Sequence[InContext]) -> None:
        """Take tweets out of the windows, and let no waiting parent bring one back."""
        self._contexts.attach(erasures)
        if self._parents:
            stored = self._known([parent.tweet for parent in self._parents])
            kept = [parent for parent in self._parents if parent.tweet.id in stored]
            self._parents = deque(kept, _MOST_PARENTS)

    def flush(self, leaving: int = 0) -> Iterator[Labelled]:
        """Store the batches that are with the model, `leaving` so many of the latest there."""
        while len(self._begun) > leaving:
            begun = self._begun.popleft()
            labelled = begun.finish()
            self._write(begun, *labelled)
            yield labelled

    def _write(self, begun: _Begun, items: list[InContext], results: list[Result]) -> None:
        self._store.write(begun.fresh, results)
        if marks := {BOOKMARKS + m.source: m.position.encode() for m in begun.bookmarks}:
            self._store.save_state(marks)
        if results:
            metrics.count_stored(items, results)
            self._ledger.count(results)

    def _known(self, tweets: Sequence[Tweet]) -> dict[str, Tweet]:
        known: dict[str, Tweet] = {**self._store.known(tweets)}
        ids = {id for tweet in tweets for id in tweet.ids}
        for begun in self._begun:
            known |= {id: begun.known[id] for id in ids.intersection(begun.known)}
        return known

    def _delete(self, deletions: list[Deletion]) -> None:
        if gone := self._store.delete(deletions, self._before_removal):
            self.erase([InContext(Erasure.of(tweet)) for tweet in gone])

    def _unseen(
        self, arrivals: _Tweets, known: dict[str, Tweet], remembered: Deletions
    ) -> tuple[list[InContext], list[InContext]]:
        """Return the new posts, and erasures of the versions that they replace.

        A known parent goes back into its window, which it may have left, but only if something new
        follows it. Reading a file again must leave the windows as they were.
        """
        outcomes = reconcile((tweet for tweet, _ in arrivals), known, remembered)
        pairs = list(zip(arrivals, outcomes, strict=True))
        if deleted := [arrival for arrival, outcome in pairs if outcome.verdict == "deleted"]:
            self._store.turn_away([InContext(tweet, received_s=at_s) for tweet, at_s in deleted])
        fresh: list[InContext] = []
        for (tweet, received_s), outcome in pairs:
            earlier = outcome.earlier
            if outcome.is_kept:
                while self._parents:
                    fresh.append(self._parents.popleft())
                fresh.append(InContext(tweet, received_s=received_s))
            elif earlier and isinstance(tweet, Parent):
                self._parents.append(InContext(Parent.of(earlier), received_s=received_s))
            else:
                if earlier:  # The waiting parents came with a post that is not new.
                    self._parents.clear()
                account_for(tweet, outcome, self._ledger, "input")
        return fresh, list(map(InContext, replaced_versions(outcomes)))


def _sorted_out(batch: Sequence[Arrival]) -> tuple[_Tweets, list[Deletion], list[Bookmark]]:
    """Split the events by kind, and give each a time that is not in the future."""
    tweets: _Tweets = []
    deletions, bookmarks = [], []
    # Most posts are dated before the batch's first arrival, and so need no time of their own.
    first = _time(batch[0][1]) if batch else None
    for event, received_s in batch:
        if isinstance(event, Bookmark):
            bookmarks.append(event)
            continue
        if not (first and event.created_at and event.created_at <= first):
            stamp(event, _time(received_s))
        if isinstance(event, Tweet):
            tweets.append((event, received_s))
        else:
            deletions.append(event)
    return tweets, deletions, bookmarks


def _time(received_s: float) -> datetime:
    return datetime.fromtimestamp(round(received_s, 3), UTC)
