"""Retention and the store's files: what they keep, what they take, and what they give back."""

import lzma
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.stores.sqlite import upkeep as usage
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.ports import Selection
from moodwire.records import DeletePost, Post
from moodwire.streams import retention
from tests.monitor import process_with
from tests.support import at, contents, moodwire, write_jsonl
from tests.test_backup import RELEASED

DATA, DAY = Path(".moodwire"), 86_400


def posts(count, every_s=1):
    return [Post(str(n), f"I love item{n}x", f"u{n}", at(n * every_s)) for n in range(count)]


@pytest.mark.parametrize("is_released", [False, True])
def test_pruning_gives_the_space_back(is_released):
    if is_released:
        DATA.mkdir()
        (DATA / "moodwire.db").write_bytes(lzma.decompress(RELEASED.read_bytes()))
    with SqliteStore(DATA) as store:
        process_with(store)([Post(f"p{p.id}", p.text, p.author, p.created_at) for p in posts(2500)])
        store.tidy(0)
        full = usage.store_bytes(DATA)
        store.prune(at(10**9).timestamp())
        assert store.tidy(0)
        assert usage.store_bytes(DATA) < full / 4
        assert b"item7x" not in contents(DATA)


def test_a_restart_on_an_old_file_labels_nothing_that_was_pruned():
    rows = [{"id": str(d), "text": "x", "date": time.time() - d * DAY} for d in (900, 40, 1)]
    write_jsonl(Path("dated.jsonl"), rows)
    Path("undated.csv").write_text("text\nI love my kettle today\nThanks\n")
    command, settings = ("watch", "dated.jsonl", "undated.csv", "--once"), {"model": "vader"}
    moodwire(*command, port=0, **settings)
    with SqliteStore(DATA) as store:
        store.prune(time.time() + 1)
    said = moodwire(*command, port=0, retention_days=30, **settings).stderr
    assert said.endswith(" INFO 4 too old, 1 labelled\n")
    assert said.count("older than retention_days") == 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_deleted_row_without_a_date_stays_away_after_its_deletion_is_pruned(order):
    with SqliteStore(DATA) as store:
        process = process_with(store)
        for event in [Post("1", "regrettable"), DeletePost("1")][::order]:
            process([event])
        store.prune(time.time() + 1)
        assert retention.without_expired([(Post("1", "regrettable"), 0)], store, 1, 0) == []


def test_an_edit_or_a_deletion_still_reaches_an_old_tweet_that_was_kept():
    edits = [Post(id, "edited", created_at=at(0), edits=1) for id in ("0", "never stored")]
    batch = [(event, 0) for event in (*posts(1), *edits, DeletePost("0", at(0)))]
    with SqliteStore(DATA) as store:
        process_with(store)(posts(1))
        assert retention.without_expired(batch, store, 1, time.time()) == [batch[1], batch[3]]


@pytest.mark.parametrize("words", ["", "love"])
def test_a_paused_export_holds_up_no_wiping_and_misses_nothing(words):
    with SqliteStore(DATA) as store:
        process = process_with(store)
        process(posts(1500, every_s=0))
        export = SqliteQueries(DATA).in_time_order(Selection(words=words))
        first = next(export)
        process([DeletePost("1200")])
        assert store.tidy(0)
        assert b"item1200x" not in contents(DATA)
        ids = [result.id for batch in (first, *export) for result in batch]
        assert ids == [str(n) for n in range(1500) if n != 1200]


@pytest.mark.parametrize("is_large", [False, True])
def test_no_copy_of_a_deleted_tweet_stays_in_a_page_that_it_was_moved_from(monkeypatch, is_large):
    monkeypatch.setattr(usage, "LARGE_BYTES", 0 if is_large else 10**9)
    rng, now_s = random.Random(0), time.time()
    tweets = [
        Post(str(n), f"mark{n % 3}x " + "so " * rng.randrange(80), f"u{n}", at(n))
        for n in range(1500)
    ]
    with SqliteStore(DATA) as store, closing(sqlite3.connect(DATA / "moodwire.db")) as other:
        process = process_with(store)
        process(tweets)
        other.execute("PRAGMA secure_delete = ON")
        with other:  # The records grow, as they do when a brand is added.
            other.execute("UPDATE tweets SET record = record || printf('%*s', arrival % 400, '')")
        for mark in (0, 1):
            process([DeletePost(tweet.id) for tweet in tweets[mark::3]])
            assert store.tidy(now_s)
            if is_large and mark:
                assert store.tidy(now_s + DAY)
            assert b"mark%dx" % mark not in contents(DATA)
        assert b"mark2x" in contents(DATA)


def test_another_programs_open_query_puts_the_wiping_off_until_it_ends():
    with SqliteStore(DATA) as store, closing(sqlite3.connect(DATA / "moodwire.db")) as other:
        process = process_with(store)
        process(posts(9))
        paused = other.execute("SELECT * FROM tweets")
        process([DeletePost("7")])
        assert not store.tidy(0)
        paused.close()
        assert store.tidy(0)
        assert b"item7x" not in contents(DATA)


def test_the_growth_that_is_told_is_that_of_the_files(monkeypatch):
    monkeypatch.setattr(usage, "decimal", str)
    with SqliteStore(DATA) as store:
        process_with(store)(posts(1000, every_s=10 * DAY / 1000))
    size, now_s = usage.store_bytes(DATA), at(10 * DAY).timestamp()
    monkeypatch.setattr(usage, "free_bytes", lambda _: 5 * size)
    assert usage.described(DATA, None, now_s) == [
        f"The store takes {size} for 1,000 tweets, and its disk has {5 * size} free.",
        f"New tweets take about {round(size / 10)} a day.",
        "At that rate the disk is full in about 50 days.",
        "It keeps all, as retention_days is not set.",
    ]
    assert usage.described(DATA, 30, now_s)[-1].endswith(f"levels off near {3 * size}.")
    assert "the disk is full" in usage.described(DATA, 365, now_s)[2]
