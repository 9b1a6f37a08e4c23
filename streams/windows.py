"""Windows of the last five tweets per author, first hashtag and conversation."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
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


class Windows:
    """One thread's windows by key, for at most `max_keys` keys: the most recently used."""

    def __init__(
        self, thread: Thread, max_keys: int, saved: Iterable[tuple[str, Window]] = ()
    ) -> None:
        self._thread = thread
        self._max_keys = max_keys
        self._windows = OrderedDict(saved)

    def attach(self, batch: Sequence[InContext]) -> dict[str, Window]:
        """Give each tweet this thread's context, and remember it for those that follow.

        A tweet's context is the entries that arrived before it and are not dated after it.
        An edit replaces its entry, and an erasure removes it.
        Returns the windows that changed; an empty one was dropped.
        """
        windows, key_of = self._windows, KEYS[self._thread]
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
                continue
            if before and _idle(before, time, IDLE):
                before = ()
            ids = [entry.id for entry in before]
            place = ids.index(tweet.id) if tweet.id in ids else len(ids)
            window = before[:place]
            if place == len(ids) or tweet.edits > before[place].edits:
                entry = Entry(tweet.id, excerpt(tweet.text), time, tweet.edits)
                self._put(key, (*window, entry, *before[place + 1 :])[-WINDOW_SIZE:], changed)
            if window:
                context = [e for e in window if not (time and e.created_at and e.created_at > time)]
                setattr(item, self._thread, tuple(context))

        # The batch's earliest time, so that one wrongly dated tweet cannot empty the table.
        now = min(filter(None, (item.tweet.created_at for item in batch)), default=None)
        while windows and _idle(next(iter(windows.values())), now, _DROP_AFTER):
            changed[windows.popitem(last=False)[0]] = ()
        return changed

    def _put(self, key: str, window: Window, changed: dict[str, Window]) -> None:
        self._windows.pop(key, None)
        changed[key] = window
        if window:
            self._windows[key] = window
        if len(self._windows) > self._max_keys:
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
