"""Windows of the last five tweets per author, first hashtag and conversation."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import structs

from moodwire.records import (
    THREADS,
    WINDOW_SIZE,
    Entry,
    Erasure,
    InContext,
    Parent,
    Post,
    Thread,
    Tweet,
    Window,
)
from moodwire.streams.brands.inheritance import (
    BrandsIn,
    anchors_among,
    conversation_entry,
    no_brands,
)
from moodwire.streams.pipeline.adverts import offer_in
from moodwire.streams.pipeline.quotes import add_quoted, missing_quoted
from moodwire.text.wording import excerpt, hashtags

IDLE = timedelta(days=7)
# A window gives no context once it has been idle for IDLE. It is dropped from memory a day later,
# so that a tweet which is a little late still finds it.
_DROP_AFTER = IDLE + timedelta(days=1)

KEYS: dict[Thread, Callable[[Tweet], str | None]] = {
    "author": lambda tweet: tweet.author,
    "hashtag": lambda tweet: next(iter(hashtags(tweet.text)), None),
    "conversation": lambda tweet: tweet.conversation_id or tweet.reply_to_id or tweet.id or None,
}


def _by_hashtag(tweet: Tweet) -> str | None:
    return KEYS["hashtag"](tweet) or offer_in(tweet)


# The keys by which tweets are sent to workers. The hashtag's worker also counts an offer's copies.
ROUTES: dict[Thread, Callable[[Tweet], str | None]] = KEYS | {"hashtag": _by_hashtag}


class EvictedIds:
    """The tweets that have left their windows, each with the last of its versions that did."""

    def __init__(self) -> None:
        self.versions: dict[str, int] = {}
        self._new: dict[str, int] = {}

    def add(self, id: str, version: int) -> None:
        if version > self.versions.get(id, -1):
            self.versions[id] = self._new[id] = version

    def has(self, tweet: Tweet) -> bool:
        """Whether this version has left its window. A parent may return, to be context again."""
        return tweet.version <= self.versions.get(tweet.id, -1) and not isinstance(tweet, Parent)

    def take_new(self) -> dict[str, int]:
        new, self._new = self._new, {}
        return new


class Windows:
    """One thread's windows by key, for at most `max_keys` keys: the most recently used.

    With `evicted`, a tweet that has left its window is not added again.
    A conversation's window starts with its anchors.
    """

    def __init__(
        self,
        thread: Thread,
        max_keys: int,
        brands_in: BrandsIn = no_brands,
        evicted: EvictedIds | None = None,
    ) -> None:
        self._thread, self._max_keys, self._evicted = thread, max_keys, evicted
        self._brands_in, self._has_anchors = brands_in, thread == "conversation"
        self._windows: OrderedDict[str, Window] = OrderedDict()

    def get(self, key: str) -> Window:
        return self._windows.get(key, ())

    def restore(self, key: str, window: Window) -> None:
        """Apply a change that `attach` reported earlier. An empty window removes the key."""
        self._windows.pop(key, None)
        if window:
            self._windows[key] = window

    def attach(self, batch: Sequence[InContext]) -> dict[str, Window]:
        """Give each tweet this thread's context, and remember it for those that follow.

        A tweet's context is the entries that arrived before it and are not dated after it.
        An edit replaces its entry, and an erasure removes it.
        Returns the windows that changed; an empty one was dropped.
        """
        windows, key_of, evicted = self._windows, KEYS[self._thread], self._evicted
        changed: dict[str, Window] = {}
        counts_offers = self._thread == "hashtag"
        for item in batch:
            tweet = item.tweet
            key = key_of(tweet)
            if not tweet.id and isinstance(tweet, Erasure) and tweet.created_at:
                self._erase_before(tweet.created_at, changed)
            if counts_offers and isinstance(tweet, Post) and (offer := offer_in(tweet)):
                self._count_copies(item, f"{key or ''} {offer}", changed)
            if key is None or (isinstance(tweet, Parent) and not self._has_anchors):
                continue
            before = windows.get(key, ())
            if isinstance(tweet, Erasure):
                after = tuple(e for e in before if e.id != tweet.id or e.version > tweet.up_to)
                if evicted:
                    evicted.add(tweet.id, tweet.up_to)
            elif evicted and evicted.has(tweet):
                continue  # Everything in its window came after it.
            else:
                if self._has_anchors:
                    entry = conversation_entry(tweet, key, before, self._brands_in)
                else:
                    entry = Entry(tweet.id, excerpt(tweet.text), tweet.created_at, tweet.version)
                after = self._enter(item, entry, before) if before else (entry,)
            if after is not before:
                self._put(key, after, changed)

        # The batch's earliest time, so that one wrongly dated tweet cannot empty the table.
        now = min(filter(None, (item.tweet.created_at for item in batch)), default=None)
        while windows and _idle(next(iter(windows.values())), now, _DROP_AFTER):
            changed[windows.popitem(last=False)[0]] = ()
        return changed

    def _erase_before(self, time: datetime, changed: dict[str, Window]) -> None:
        """The windows keep their order, since this is no use of them."""
        for key, window in list(self._windows.items()):
            kept = tuple([e for e in window if not (e.created_at and e.created_at < time)])
            if len(kept) < len(window):
                self._windows[key] = changed[key] = kept
                if not kept:
                    del self._windows[key]

    def _put(self, key: str, window: Window, changed: dict[str, Window]) -> None:
        self.restore(key, window)
        changed[key] = window
        while len(self._windows) > self._max_keys:
            changed[self._windows.popitem(last=False)[0]] = ()

    def _count_copies(self, item: InContext, key: str, changed: dict[str, Window]) -> None:
        """Count an offer's earlier copies. Their window holds no text, so deletions ignore it."""
        tweet, before = item.tweet, self._windows.get(key, ())
        before = () if _idle(before, tweet.created_at, IDLE) else before
        earlier = tuple(itertools.takewhile(lambda entry: entry.id != tweet.id, before))
        item.copies = len(not_after(earlier, tweet.created_at))
        if len(earlier) == len(before):
            entry = Entry(tweet.id, "", tweet.created_at)
            self._put(key, (*before[1 - WINDOW_SIZE :], entry), changed)

    def _enter(self, item: InContext, entry: Entry, before: Window) -> Window:
        """Set the tweet's context, and return the window with the tweet in it."""
        anchors = tuple(e for e in before if e.anchor) if before[0].anchor else ()
        recent, after, time = before[len(anchors) :], before, entry.created_at
        ids = [earlier.id for earlier in recent]
        if entry.id in ids:
            place = ids.index(entry.id)
            context, first = recent[:place], recent[place]
            time = first.created_at or time
            if entry.version > first.version:
                edited = structs.replace(
                    entry, created_at=first.created_at, opens=first.opens, about=first.about
                )
                after = (*anchors, *context, edited, *recent[place + 1 :])
        else:
            idle = _idle(before, time, IDLE)
            anchors, context = ((), ()) if idle else (anchors, recent)
            after = (*context[1 - WINDOW_SIZE :], entry)
            leaving = recent[: len(recent) + 1 - len(after)]
            if self._has_anchors and not idle and (anchors or leaving):
                after = (*anchors_among(anchors + leaving, after, self._brands_in), *after)
            if self._evicted:
                for gone in leaving:
                    self._evicted.add(gone.id, gone.version)
        setattr(item, self._thread, not_after(context, time))
        if anchors:  # The tweet takes along only those that `inherited` needs.
            line = entry.about, item.tweet.reply_to_id
            needed = (a for a in anchors if a.id != entry.id and (a.opens or a.id in line))
            item.anchors = not_after(tuple(needed), time)
        return after


class Conversations:
    """Remembers the conversation of the last `max_replies` replies."""

    def __init__(self, max_replies: int) -> None:
        self._max_replies = max_replies
        self._by_reply: OrderedDict[str, str] = OrderedDict()

    def of(self, id: str) -> str:
        """The conversation of the tweet with this id. An unknown one counts as the first tweet."""
        return self._by_reply.get(id, id)

    def join(self, tweet: Tweet) -> None:
        """Put a reply in its parent's conversation."""
        if tweet.reply_to_id and not tweet.conversation_id:
            parents = self.of(tweet.reply_to_id)
            tweet.conversation_id = self._by_reply.get(tweet.id, parents)  # if it comes again
        if tweet.conversation_id and tweet.conversation_id != tweet.id:
            self._by_reply[tweet.id] = tweet.conversation_id
            if len(self._by_reply) > self._max_replies:
                self._by_reply.popitem(last=False)


class ContextBuilder:
    """Gives tweets the context of all three threads, where one process holds every window."""

    def __init__(self, max_keys: int, brands_in: BrandsIn = no_brands) -> None:
        self._conversations = Conversations(max_keys)
        self._threads = [Windows(thread, max_keys, brands_in) for thread in THREADS]

    def attach(self, batch: Sequence[InContext]) -> None:
        tweets = [item.tweet for item in batch]
        for tweet in tweets:
            self._conversations.join(tweet)
        if missing := missing_quoted(tweets):
            keys = {self._conversations.of(quoted.id) for quoted in missing}
            add_quoted(tweets, (entry for key in keys for entry in self._threads[-1].get(key)))
        for windows in self._threads:
            windows.attach(batch)


def batches_of(
    tweets: Iterable[Post | Parent], size: int, builder: ContextBuilder | None
) -> Iterator[list[InContext]]:
    """The tweets in batches. With a builder, each tweet is given its context."""
    items = map(InContext, tweets)
    while batch := list(itertools.islice(items, size)):
        if builder:
            builder.attach(batch)
        yield batch


def as_event(stored: Tweet) -> Post | Parent:
    return stored if isinstance(stored, Parent) else Post.of(stored)


def not_after(window: Window, time: datetime | None) -> Window:
    return tuple([e for e in window if not (time and e.created_at and e.created_at > time)])


def _idle(window: Window, now: datetime | None, limit: timedelta) -> bool:
    """Whether every entry is more than `limit` old. Without times, nothing ages."""
    if now is None:
        return False
    for entry in reversed(window):
        if entry.created_at is None or now - entry.created_at <= limit:
            return False
    return True
