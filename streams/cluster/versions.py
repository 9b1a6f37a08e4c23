"""Sorts out tweets that share an id: repeats, edits, and the versions that edits replace."""

from collections.abc import Iterable, Mapping, Sequence

from moodwire.records import THREADS, InContext, Result, Tweet


def doubtful(batch: Sequence[InContext]) -> tuple[list[Tweet], list[Tweet]]:
    """The edits, and the tweets dated by their arrival. Each may be stored under another time."""
    edits = [item.tweet for item in batch if item.tweet.edits]
    return edits, [item.tweet for item in batch if abs(item.tweet.time_s - item.received_s) < 1e-4]


def reconcile(
    batch: Sequence[InContext], stored: Iterable[Tweet]
) -> tuple[list[InContext], list[Tweet]]:
    """Each id once, under its first time; and the older versions, which must leave the windows."""
    latest = {tweet.id: tweet for tweet in sorted(stored, key=lambda tweet: tweet.edits)}
    kept: dict[str, InContext] = {}
    outdated = []
    for item in batch:
        tweet = item.tweet
        known = latest.setdefault(tweet.id, tweet)
        if known is not tweet:
            if tweet.edits != known.edits:
                outdated.append(tweet if tweet.edits < known.edits else known)
            if tweet.edits > known.edits:
                latest[tweet.id] = tweet
            if tweet.created_at != known.created_at:
                _date_like(item, known)
        if tweet.id not in kept or tweet.replaces(kept[tweet.id].tweet):
            kept[tweet.id] = item
    return list(kept.values()), outdated


def overtaken(batch: Sequence[InContext], stored: Mapping[str, Result]) -> list[Tweet]:
    """The versions that came after their own edits."""
    tweets = (item.tweet for item in batch)
    return [t for t in tweets if t.id in stored and t.edits < stored[t.id].edits]


def _date_like(item: InContext, first: Tweet) -> None:
    time = item.tweet.created_at = first.created_at
    for thread, window in zip(THREADS, item.threads, strict=True):
        past = [e for e in window if not (time and e.created_at and e.created_at > time)]
        setattr(item, thread, tuple(past))
