"""Real tweets for the cluster's benchmarks."""

import gzip
import json

_KEPT = ("text", "author", "lang")
_IDS = ("id", "reply_to_id", "conversation_id")
_NOT_TWEETS = ("dynasent", "goemotions", "mastodon", "meld")


def real_tweets(data, count):
    """Set after set, each in time order: those with authors first, and the labelled sets last."""
    tweets = {}
    for folder in ("unlabelled", "labelled"):
        paths = [
            p for p in sorted((data / folder).glob("*.gz")) if not p.name.startswith(_NOT_TWEETS)
        ]
        for path in sorted(paths, key=lambda path: "author" not in next(_rows(path))):
            name = path.name.partition(".")[0]
            for row in sorted(_rows(path), key=lambda row: row.get("created_at") or ""):
                tweet = {key: row[key] for key in _KEPT if row.get(key)}
                tweet |= {key: f"{name}-{row[key]}" for key in _IDS if row.get(key)}
                if tweet.get("text", "").strip():
                    tweets[tweet["id"]] = tweet
                if len(tweets) == count:
                    return list(tweets.values())
    raise SystemExit(f"{data} has only {len(tweets):,} tweets")


def _rows(path):
    with gzip.open(path, "rb") as lines:
        yield from map(json.loads, lines)
