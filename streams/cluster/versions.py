"""Sorts out tweets that share an id: repeats, edits, and the versions that edits replace."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moodwire.records import THREADS, InContext, Result, Tweet

_CURRENT_S = 86_400


class Sorted(NamedTuple):
    kept: list[InContext]
    outdated: list[Tweet | Result]  # older versions, which must leave the windows
    impostors: list[Tweet]  # other tweets under an id that is taken


def doubtful(batch: Sequence[InContext]) -> tuple[list[Tweet], list[Tweet]]:
    """What may be stored under another time: the edits, and the tweets that are old or undated."""
    edits = [item.tweet for item in batch if item.tweet.edits]
    return edits, [i.tweet for i in batch if not 1e-4 < i.received_s - i.tweet.time_s < _CURRENT_S]


def reconcile(batch: Sequence[InContext], stored: Iterable[Tweet | Result]) -> Sorted:
    """Keeps each id once, under its first time."""
    latest = {tweet.id: tweet for tweet in sorted(stored, key=lambda tweet: tweet.edits)}
    kept: dict[str, InContext] = {}
    outdated, impostors = [], []
    for item in batch:
        tweet = item.tweet
        known = latest.setdefault(tweet.id, tweet)
        if known is not tweet:
            was_parent = not known.text or (isinstance(known, Tweet) and known.action == "context")
            if not was_parent and _is_another(tweet, known):
                impostors.append(tweet)
                continue
            if tweet.edits != known.edits:
                outdated.append(min(tweet, known, key=lambda version: version.edits))
            if tweet.edits > known.edits or (was_parent and tweet.edits == known.edits):
                latest[tweet.id] = tweet
            if not was_parent and tweet.created_at != known.created_at:
                _date_like(item, known)
        if tweet.id not in kept or tweet.replaces(kept[tweet.id].tweet):
            kept[tweet.id] = item
    return Sorted(list(kept.values()), outdated, impostors)


def _is_another(tweet: Tweet, known: Tweet | Result) -> bool:
    """Two exports of one tweet may differ in how they cut its text or spell its links."""
    return (
        tweet.action == "label"
        and tweet.edits == known.edits
        and tweet.text.split() != known.text.split()
        and not (tweet.author and (tweet.author, tweet.time_s) == (known.author, known.time_s))
    )


def _date_like(item: InContext, first: Tweet | Result) -> None:
    time = item.tweet.created_at = first.created_at
    for thread, window in zip(THREADS, item.threads, strict=True):
        past = [e for e in window if not (time and e.created_at and e.created_at > time)]
        setattr(item, thread, tuple(past))
