"""Holds the index, the topics, the alerts and the logs against what was fed."""

import json
import re
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from moodwire.connectors.kafka.tweets import TweetRecords
from moodwire.records import THREADS, WINDOW_SIZE
from moodwire.streams.cluster.wire import decode_window
from tests.cluster.harness.feed import CANARY
from tests.cluster.harness.story import DOOMED, PLANTED

_QUOTED_CHARS = 24
_SAVED_WITHIN_S = 5  # a notice may come again if its worker is struck so soon after sending it


def audit(drill, incidents=()):
    """The promises that were broken, each with its cases; and figures about the run.

    `incidents` are the brands that had one.
    """
    fed, deleted = _outcome_of(drill.feed.tweets)
    documents = drill.cluster.documents()
    stored = {document["id"]: document for document in documents}
    refused = fed.keys() & drill.front.refused_ids
    due = {id: fed[id] for id in fed.keys() - deleted - refused}
    sound = {id: stored[id] for id in due.keys() & stored.keys()}
    earlier = _earlier_by_author(drill.feed.tweets, deleted)
    by_author = {id: sound[id]["context"]["author"] for id in earlier.keys() & sound.keys()}
    broken = {
        "lost": due.keys() - stored.keys(),
        "stored twice": [id for id, n in Counter(d["id"] for d in documents).items() if n > 1],
        "never fed": stored.keys() - fed.keys(),
        "deleted, and still stored": stored.keys() & deleted,
        "not its last version": [id for id, d in sound.items() if not _reads_as(due[id], d)],
        "wrong brands": [d for d in sound.values() if not _has_its_brands(d, drill.brands)],
        "context not its own past": [id for id, d in sound.items() if not _is_past(d, fed, stored)],
        "author context out of order": [
            id for id, ids in by_author.items() if ids and ids != earlier[id][-len(ids) :]
        ],
        **_copies(drill.cluster, stored, refused),
        **_letters(drill, refused, deleted),
        **_notices(drill, incidents),
        "leaked": _leaks(drill, fed.values()),
    }
    figures = {
        "tweets stored": len(stored),
        "tweets deleted": len(deleted),
        "stored tweets that were edited": sum(d["edits"] > 0 for d in documents),
        "stored tweets that came late": sum(d["source"] == "late" for d in documents),
        "mentions": sum(len(d["mentions"]) for d in documents),
        "dead letters": len(drill.feed.bad) + len(refused - deleted),
        "author contexts checked": len(by_author),
        "author contexts that were whole": sum(ids == earlier[id] for id, ids in by_author.items()),
        "notices": len(drill.hook.bodies),
        "different notices": len({body["notice_id"] for body in drill.hook.bodies}),
    }
    return {promise: list(cases) for promise, cases in broken.items() if cases}, figures


def _outcome_of(records):
    """Each tweet's last version, and the ids that are deleted. The order makes no difference."""
    fed, named = {}, defaultdict(set)
    for record in records:
        if "action" in record:
            named[record["action"]].add(record["id"])
        elif record["id"] not in fed or record.get("edits"):
            fed[record["id"]] = record
    return fed, {
        id
        for id, tweet in fed.items()
        if named["delete"] & {id, tweet.get("repost_of")}
        or tweet.get("author_id") in named["delete_account"]
    }


def _reads_as(record, document):
    if document["text"] == record["text"]:
        return True
    (tweet,) = TweetRecords()(json.dumps(record).encode(), "", 0)  # it mends entities and blanks
    return document["text"] == tweet.text


def _has_its_brands(document, queries):
    """For the planted words, whose queries are `word` or `word -other`."""
    words = set(re.findall(r"\w+", document["text"]))  # mending a text may leave a sign beside one
    is_reply = document["conversation_id"] is not None
    found = {mention["brand"]: mention["via"] for mention in document["mentions"]}
    if sorted(document["brands"]) != sorted(m["brand"] for m in document["mentions"]):
        return False
    for brand, query in queries.items():
        wanted, _, unwanted = query.partition(" -")
        via, matches = found.pop(brand, None), wanted in words and unwanted not in words
        is_wrong = (via == "text") != matches or (via == "conversation" and not is_reply)
        if wanted in PLANTED and is_wrong:
            return False
    return not found


def _earlier_by_author(records, deleted):
    """For the authors whose tweets each came once and stayed, the window that each should see."""
    tweets = [record for record in records if "author" in record]
    times = Counter(tweet["id"] for tweet in tweets)
    upset = {t["author"] for t in tweets if times[t["id"]] > 1 or t["id"] in deleted}
    windows, earlier = defaultdict(list), {}
    for id, author in ((t["id"], t["author"]) for t in tweets if t["author"] not in upset):
        earlier[id] = windows[author]
        windows[author] = [*windows[author], id][-WINDOW_SIZE:]
    return earlier


def _is_past(document, fed, stored):
    """No context holds the tweet, a later one or one twice, and a hashtag's has that tag."""
    id, context = document["id"], document["context"]
    time = datetime.fromisoformat(document["created_at"])
    tagged = (stored[other] for other in context["hashtag"] if other in stored)
    return all(
        len({id, *ids}) == len(ids) + 1
        and all(datetime.fromisoformat(fed[other]["created_at"]) <= time for other in ids)
        for ids in context.values()
    ) and all(other["hashtags"][0] == document["hashtags"][0] for other in tagged)


def _copies(cluster, stored, refused):
    """What else holds the tweets. One that the index refused leaves its windows with a sweep."""

    def essence(result):
        return result["id"], result["text"], result["label"]

    labeled = {essence(json.loads(record.value)) for record in cluster.compacted("labeled")}
    mentions = {(d["id"], d["brand"], d["text"]) for d in cluster.documents("mentions-*")}
    mentioned = {(d["id"], m["brand"], d["text"]) for d in stored.values() for m in d["mentions"]}
    tables = (cluster.compacted(f"{thread}-changelog") for thread in THREADS)
    windows = (record.value for table in tables for record in table if record.key[0] != 0xFF)
    held = {e.id for window in map(decode_window, windows) for e in window if DOOMED in e.text}
    return {
        "labeled differs from the index": labeled ^ set(map(essence, stored.values())),
        "the mentions differ from their tweets": mentions ^ mentioned,
        "deleted, and still in a window": held - refused,
        "deleted, and still in a shift": [
            s for s in cluster.documents("shifts") if DOOMED in str(s)
        ],
    }


def _letters(drill, refused, deleted):
    letters = {x["place"]: x["reason"] for x in drill.cluster.latest("dead-letter").values()}
    reasons = drill.feed.bad | {f"id {id}": "parsing_exception" for id in refused - deleted}
    allowed = reasons.keys() | {f"id {id}" for id in refused}
    return {
        "no dead letter": [at for at, why in reasons.items() if why not in letters.get(at, "")],
        "dead letter for a good record": letters.keys() - allowed,
    }


def _notices(drill, incidents):
    shifts, times_s, detected = drill.cluster.documents("shifts"), defaultdict(list), {}
    for body, time_s in zip(drill.hook.bodies, drill.hook.times_s, strict=True):
        times_s[body["notice_id"]].append(time_s)
        if body["event"] == "detected":
            detected[body["notice_id"]] = body["shift"]
    told = Counter(shift["id"] for shift in detected.values())
    found = {b: [s["kind"] for s in shifts if s["brand"] == b] for b in {"Acme", *incidents}}
    return {
        "not one shift for each incident": [
            (brand, kinds)
            for brand, kinds in found.items()
            if kinds != ["negative"] * (brand in incidents)
        ],
        "not one notice for each shift": [
            shift["id"]
            for shift in shifts
            if told.pop(shift["id"], 0) != (shift["live"] and shift["pages"])
        ]
        + list(told),
        "a notice came again with no fault to cause it": [
            id
            for id, times in times_s.items()
            for sent_s, _ in pairwise(times)
            if not any(-1 < struck_s - sent_s < _SAVED_WITHIN_S for struck_s in drill.struck_s)
        ],
    }


def _leaks(drill, tweets):
    """The secrets and the openings of tweets that any worker has logged or exposed."""
    said = "\n".join(
        {line for w in drill.fleet.everyone for line in (w.said + w.exposed).split("\n")}
    )
    openings = {tweet["text"][:_QUOTED_CHARS] for tweet in tweets}
    quoted = {said[at : at + _QUOTED_CHARS] for at in range(len(said) - _QUOTED_CHARS)} & openings
    return [*quoted, *(secret for secret in (CANARY, *drill.secrets) if secret in said)]
