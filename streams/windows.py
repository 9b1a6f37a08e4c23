"""Windows of the last five tweets per author, first hashtag and conversation."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from moodwire.records import (
    THREADS,
    WINDOW_SIZE,
    Entry,
    InContext,
    Thread,
    Tweet,
    Window,
    excerpt,
    hashtags,
)
from moodwire.streams.conversations import Conversations

IDLE = timedelta(days=7)
# An idle key is empty to any tweet that comes after IDLE. It is dropped from memory a day later,
# so that a tweet which is a little late still finds it.
_DROP_AFTER = IDLE + timedelta(days=1)

KEYS: dict[Thread, Callable[[Tweet], str | None]] = {
    "author": lambda tweet: tweet.author,
    "hashtag": lambda tweet: next(iter(hashtags(tweet.text)), None),
    "conversation": lambda tweet: tweet.conversation_id or tweet.reply_to_id or tweet.id,
}


class Departures:
    """The tweets that have left their windows, each with the last of its versions that did."""

    def __init__(self) -> None:
        self.edits: dict[str, int] = {}
        self._new: dict[str, int] = {}

    def add(self, gone: Entry | Tweet) -> None:
        if gone.edits > self.edits.get(gone.id, -1):
            self.edits[gone.id] = self._new[gone.id] = gone.edits

    def has(self, tweet: Tweet) -> bool:
        """A parent is sent to be context, so it may come back."""
        return tweet.edits <= self.edits.get(tweet.id, -1) and tweet.action != "context"

    def take_new(self) -> dict[str, int]:
        new, self._new = self._new, {}
        return new


class Windows:
    """One thread's windows by key, for at most `max_keys` keys: the most recently used.

    With `departures`, a tweet that has left its window is not added again.
    """

    def __init__(self, thread: Thread, max_keys: int, departures: Departures | None = None) -> None:
        self._thread = thread
        self._max_keys = max_keys
        self._departures = departures
        self._windows: OrderedDict[str, Window] = OrderedDict()

    def __getitem__(self, key: str) -> Window:
        return self._windows[key]

    def restore(self, key: str, window: Window) -> None:
        """Take a change that `attach` once reported."""
        self._windows.pop(key, None)
        if window:
            self._windows[key] = window

    def attach(self, batch: Sequence[InContext]) -> dict[str, Window]:
        """Give each tweet this thread's context, and remember it for those that follow.

        A tweet's context is the entries that arrived before it and are not dated after it.
        An edit replaces its entry, and an erasure removes it.
        Returns the windows that changed; an empty one was dropped.
        """
        windows, key_of, departures = self._windows, KEYS[self._thread], self._departures
        changed: dict[str, Window] = {}
        for item in batch:
            tweet = item.tweet
            key = key_of(tweet)
            if key is None or (tweet.action == "context" and self._thread != "conversation"):
                continue
            time, before = tweet.created_at, windows.get(key, ())
            if tweet.action == "delete":
                kept = tuple(e for e in before if e.id != tweet.id or e.edits > tweet.edits)
                self._put(key, kept, changed)
                if departures:
                    departures.add(tweet)
                continue
            if departures and departures.has(tweet):
                continue  # all that its window holds came after it
            entry = Entry(tweet.id, excerpt(tweet.text), time, tweet.edits)
            if not before:
                self._put(key, (entry,), changed)
                continue
            ids = [earlier.id for earlier in before]
            if tweet.id in ids:
                place = ids.index(tweet.id)
                window = before[:place]
                if tweet.edits > before[place].edits:
                    self._put(key, (*window, entry, *before[place + 1 :]), changed)
            else:
                window = () if _idle(before, time, IDLE) else before
                staying = window[1 - WINDOW_SIZE :]
                self._put(key, (*staying, entry), changed)
                if departures:
                    for gone in before[: len(before) - len(staying)]:
                        departures.add(gone)
            context = [e for e in window if not (time and e.created_at and e.created_at > time)]
            setattr(item, self._thread, tuple(context))

        # The batch's earliest time, so that one wrongly dated tweet cannot empty the table.
        now = min(filter(None, (item.tweet.created_at for item in batch)), default=None)
        while windows and _idle(next(iter(windows.values())), now, _DROP_AFTER):
            changed[windows.popitem(last=False)[0]] = ()
        return changed

    def _put(self, key: str, window: Window, changed: dict[str, Window]) -> None:
        self.restore(key, window)
        changed[key] = window
        while len(self._windows) > self._max_keys:
            changed[self._windows.popitem(last=False)[0]] = ()


class Threader:
    """All three threads in one process."""

    def __init__(self, max_keys: int) -> None:
        self._conversations = Conversations(max_keys)
        self._threads = [Windows(thread, max_keys) for thread in THREADS]

    def attach(self, batch: Sequence[InContext]) -> None:
        for item in batch:
            self._conversations.join(item.tweet)
        for windows in self._threads:
            windows.attach(batch)


def _idle(window: Window, now: datetime | None, limit: timedelta) -> bool:
    """Whether every entry is more than `limit` old. Without times, nothing ages."""
    if now is None:
        return False
    for entry in reversed(window):
        if entry.created_at is None or now - entry.created_at <= limit:
            return False
    return True
