"""Backups, read-only copies, and who may read the store."""

import json
import lzma
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.services.bookmarks import BookmarkFolder
from moodwire.connectors.stores.sqlite.backup import back_up
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.records import Bookmark, DeletePost, Post
from tests.monitor import process_with
from tests.support import at, contents, in_process, moodwire, parsed, rows_in

DATA, COPY = Path(".moodwire"), Path("backups/monday")
RELEASED = Path(__file__).with_name("stored") / "format-2" / "moodwire.db.xz"


def posts(first, end):
    return [Post(str(n), f"I love Acme {n}", f"user{n}", at(n)) for n in range(first, end)]


def exported(folder):
    in_process("export", "--data-dir", folder, "-o", "out.jsonl")
    return parsed(Path("out.jsonl").read_text())


def modes(folder):
    return [path.stat().st_mode & 0o777 for path in folder.glob("moodwire.db*")]


def make_read_only(folder):
    for path in (*folder.iterdir(), folder):
        path.chmod(path.stat().st_mode & 0o555)


@pytest.fixture
def store():
    """Open, so that its tweets are in the write-ahead log alone."""
    with SqliteStore(DATA) as opened:
        opened.process = process_with(opened, ["Acme"])
        opened.process(posts(0, 50))
        yield opened


def test_a_backup_of_a_running_store_equals_it_and_can_be_watched(store):
    BookmarkFolder(DATA, "moodwire").save(Bookmark("bluesky", "17"))
    in_process("backup", "--output", COPY)
    assert rows_in(COPY) == rows_in(DATA)
    assert BookmarkFolder(COPY, "moodwire").load() == {"bluesky": b"17"}
    assert [path.stat().st_mode & 0o077 for path in (COPY, COPY / "moodwire.db")] == [0, 0]
    with SqliteStore(COPY) as restored:
        assert len(process_with(restored)(posts(0, 60))) == 10
        assert (COPY / "moodwire.db-wal").exists()


def test_a_backup_is_of_one_moment_while_tweets_are_written(store):
    writer = threading.Thread(
        target=lambda: [store.process(posts(n, n + 10)) for n in range(50, 1500, 10)]
    )
    writer.start()
    copies = []
    while writer.is_alive() or not copies:
        copies.append(copy := Path(f"copy-{len(copies)}"))
        count = back_up(DATA, copy)
        with closing(sqlite3.connect(copy / "moodwire.db")) as db:
            tallied = db.execute("SELECT sum(negative + neutral + positive) FROM tallies")
            assert (count % 10, tallied.fetchone()) == (0, (4 * count,))


def test_a_backup_has_no_words_of_a_tweet_that_was_just_deleted(store):
    store.process([Post("x", "regrettable", created_at=at(0))])
    store.process([DeletePost("x")])
    back_up(DATA, COPY)
    assert b"egrettable" in contents(DATA)
    assert b"egrettable" not in contents(COPY)


def test_a_backup_takes_an_empty_folder_and_overwrites_nothing(store):
    COPY.mkdir(parents=True)
    (COPY / ".backup.killed.partial").mkdir()
    assert back_up(DATA, COPY) == 50
    assert [path.name for path in COPY.iterdir()] == ["moodwire.db"]
    before = contents(COPY)
    for taken in (COPY, COPY / "moodwire.db", DATA):
        with pytest.raises(MoodwireError, match="is there already"):
            back_up(DATA, taken)
    assert contents(COPY) == before
    with pytest.raises(MoodwireError, match="holds no results"):
        back_up(Path("mistyped"), Path("other"))
    assert not Path("other").exists()


def test_a_backup_that_finds_no_room_leaves_nothing(store):
    said = moodwire("backup", "--output", COPY, room=50_000, status=2).stderr
    assert "no copy is kept" in said
    assert list(COPY.parent.iterdir()) == []


@pytest.mark.parametrize("kind", ["backup", "stopped", "running", "without -shm", "released"])
def test_a_read_only_store_is_read_and_never_changed(store, kind):
    if kind == "backup":
        back_up(DATA, COPY)
    elif kind == "released":
        COPY.mkdir(parents=True)
        (COPY / "moodwire.db").write_bytes(lzma.decompress(RELEASED.read_bytes()))
    else:
        if kind == "stopped":
            store.close()
        shutil.copytree(DATA, COPY)
        if kind == "without -shm":
            (COPY / "moodwire.db-shm").unlink()
    shutil.copytree(COPY, "writable")
    make_read_only(COPY)
    before = sorted(COPY.iterdir()), contents(COPY)

    assert exported(COPY) == exported("writable") != []
    in_process("report", "--data-dir", COPY, "--period", "all", "-o", "report.json")
    assert json.loads(Path("report.json").read_text())["brands"]
    assert backup_of(COPY) == exported("writable")
    with pytest.raises(MoodwireError, match="readonly"):
        in_process("brands", "--data-dir", COPY, "--add", "Zenith")
    with pytest.raises(MoodwireError, match="is read-only; make it writable"):
        SqliteStore(COPY)
    assert (sorted(COPY.iterdir()), contents(COPY)) == before


def backup_of(folder):
    in_process("backup", "--data-dir", folder, "--output", "again")
    return exported("again")


def test_the_store_is_private_in_a_folder_that_was_there_and_open():
    DATA.mkdir(mode=0o755)
    for _ in ("new", "left open by an earlier release"):
        with SqliteStore(DATA) as store:
            process_with(store)(posts(0, 1))
            assert modes(DATA) == [0o600] * 3
        for path in DATA.iterdir():
            path.chmod(0o666)
