"""Holds the index, the topics, the alerts and the logs against what was fed."""

import json
from collections import Counter, defaultdict
from datetime import datetime

from moodwire.records import WINDOW_SIZE, hashtags
from tests.cluster.harness.feed import CANARY

_QUOTED_CHARS = 24


def audit(drill, alerts):
    """The promises that were broken, each with its cases; and figures about the run."""
    cluster, fed = drill.cluster, {tweet["id"]: tweet for tweet in drill.feed.tweets}
    documents = list(cluster.documents())
    stored, copies = {d["id"]: d for d in documents}, Counter(d["id"] for d in documents)
    refused = fed.keys() & drill.front.refused_ids
    letters = {x["place"]: x["reason"] for x in map(json.loads, cluster.values("dead-letter"))}
    reasons = drill.feed.bad | {f"id {id}": "parsing_exception" for id in refused}
    announced = Counter(
        r["id"] for r in map(json.loads, cluster.values("labeled")) if r == stored.get(r["id"])
    )
    earlier = _earlier_by_author(fed.values())
    by_author = {id: stored[id]["context"]["author"] for id in stored.keys() & fed.keys()}
    shifts = list(cluster.documents("shifts"))
    notices = [(body["event"], body["shift"]["id"]) for body in drill.hook.bodies]
    broken = {
        "lost": fed.keys() - stored.keys() - refused,
        "stored twice": [id for id, count in copies.items() if count > 1],
        "never fed": stored.keys() - fed.keys(),
        "altered": [id for id in by_author if stored[id]["text"] != _as_read(fed[id]["text"])],
        "not in labeled as stored": stored.keys() - announced.keys(),
        "no dead letter": [at for at, why in reasons.items() if why not in letters.get(at, "")],
        "dead letter for a good record": letters.keys() - reasons.keys(),
        "context not its own past": [id for id in by_author if not _sound(stored[id], fed)],
        "author context out of order": [
            id for id, ids in by_author.items() if ids and ids != earlier[id][-len(ids) :]
        ],
        "leaked": _leaks(drill, fed.values()),
    }
    once = {("detected", shift["id"]) for shift in shifts}
    if [shift["kind"] for shift in shifts] != ["negative"] * alerts or set(notices) != once:
        broken["not one alert for each incident"] = [(shifts, notices)]
    figures = {
        "tweets stored": len(stored),
        "dead letters": len(letters),
        "with the whole author context": sum(ids == earlier[id] for id, ids in by_author.items()),
        "repeats in labeled": announced.total() - len(announced),
        "webhook notices": len(notices),
    }
    return {promise: list(cases) for promise, cases in broken.items() if cases}, figures


def _as_read(text):
    return text.replace("\r\n", "\n").strip()


def _earlier_by_author(tweets):
    windows, earlier = defaultdict(list), {}
    for tweet in tweets:
        window = earlier[tweet["id"]] = windows[author] if (author := tweet.get("author")) else []
        windows[author] = [*window, tweet["id"]][-WINDOW_SIZE:]
    return earlier


def _sound(document, fed):
    """No context holds the tweet, a later one or one twice, and a hashtag's has that tag."""
    id, context = document["id"], document["context"]
    time = datetime.fromisoformat(document["created_at"])
    return all(
        len({id, *ids}) == len(ids) + 1
        and all(datetime.fromisoformat(fed[other]["created_at"]) <= time for other in ids)
        for ids in context.values()
    ) and all(hashtags(fed[id]["text"])[0] == document["hashtags"][0] for id in context["hashtag"])


def _leaks(drill, tweets):
    """The secrets and the openings of tweets that any worker has logged or exposed."""
    said = "\n".join(
        {line for w in drill.fleet.everyone for line in (w.said + w.exposed).split("\n")}
    )
    openings = {tweet["text"][:_QUOTED_CHARS] for tweet in tweets}
    quoted = {said[at : at + _QUOTED_CHARS] for at in range(len(said) - _QUOTED_CHARS)} & openings
    return [*quoted, *(secret for secret in (CANARY, *drill.secrets) if secret in said)]
