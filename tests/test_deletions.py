"""Deletions, edits and retention in the embedded runner."""

import time
from pathlib import Path

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.connectors.stores.sqlite.upkeep import UNMATCHED_KEPT_S
from moodwire.ports import Selection
from moodwire.records import DeletePost, Post
from tests.files.posts import x_deletion, x_post, x_reply
from tests.monitor import process_with
from tests.support import at, eventually, jsonl, moodwire, parsed
from tests.test_alerts import watch


def exported():
    return {result["id"]: result for result in parsed(moodwire("export").stdout)}


def test_a_deletion_removes_the_text_everywhere_and_a_replay_does_not_bring_it_back(background):
    posts = [
        x_reply(x_post(1, "regrettable words #tag")),
        x_reply(
            x_post(2, "RT cut", ("retweeted", 1), author_id="102"), x_post(1, "regrettable words")
        ),
    ]
    monitor = background("watch", "-", "--port", 0, model="vader")

    def send(records, stored):
        monitor.process.stdin.write(jsonl(records).encode())
        monitor.process.stdin.flush()
        eventually(lambda: monitor.metric("moodwire_tweets_total") == stored)

    send(posts, 2)
    send([x_deletion(1), *posts, x_reply(x_post(3, "later #tag", conversation_id="1"))], 3)
    monitor.stop()
    assert "2 deleted" in watch(posts).stderr
    (later,) = exported().values()
    assert later["context"] == {"author": [], "hashtag": [], "conversation": []}
    views = SqliteQueries(Path(".moodwire"))
    assert views.feed(Selection(words="regrettable"), 9) == []
    assert sum(views.tallies([0, 3600 * 10**6])["all"][0]) == 1
    assert b"regrettable" not in b"".join(path.read_bytes() for path in Path(".moodwire").iterdir())


def test_an_account_that_comes_back_loses_only_its_past():
    withdrawal = {
        "data": {"user_protect": {"user": {"id": "101"}, "event_at": "2024-03-02T00:00:00Z"}}
    }
    watch([x_reply(x_post(1, "before"))])
    watch([withdrawal, x_reply(x_post(2, "after", created_at="2024-03-03T00:00:00Z"))])
    assert list(exported()) == ["2"]


def test_an_edit_replaces_the_tweet_and_its_own_id_can_delete_it():
    first = x_reply(x_post(1, "I love it"))
    watch([first])
    watch([x_reply(x_post(2, "I hate it", edit_history_tweet_ids=["1", "2"])), first])
    assert [(id, r["text"], r["label"]) for id, r in exported().items()] == [
        ("1", "I hate it", "negative")
    ]
    watch([x_deletion(2)])
    assert exported() == {}


def test_only_deletions_that_reached_nothing_are_ever_forgotten(monkeypatch):
    monkeypatch.setattr("moodwire.connectors.stores.sqlite.upkeep.MOST_UNMATCHED", 2)
    ids = ["stored", "overtaken", "stray", "later stray", "latest stray"]
    tweets = [Post(id, "text", created_at=at(0)) for id in ids]
    with SqliteStore(Path("data")) as store:
        process = process_with(store)
        process(tweets[:1])
        for id in ids:
            process([DeletePost(id)])
        store.tidy(time.time())
        assert process(tweets[1:2]) == []
        store.tidy(time.time() + UNMATCHED_KEPT_S)
        assert [result.id for result in process(tweets)] == ["stray"]


def test_nothing_is_pruned_unless_retention_is_set():
    records = [
        {"id": str(days), "text": "x", "date": time.time() - days * 86_400} for days in (900, 1)
    ]
    watch(records)
    watch(records)
    assert list(exported()) == ["900", "1"]
    watch(records, retention_days=30)
    assert list(exported()) == ["1"]


def test_a_pruned_tweet_leaves_the_windows():
    old, kept, new = (
        {"id": str(days), "text": "x #tag", "author": "ann", "date": time.time() - days * 86_400}
        for days in (5, 2, 0)
    )
    watch([old, kept])
    watch([new], retention_days=3)
    assert exported()["0"]["context"] == {"author": ["2"], "hashtag": ["2"], "conversation": []}
