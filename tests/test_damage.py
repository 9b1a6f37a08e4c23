"""A stored record that does not decode is named, and everything else goes on."""

import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.ports import Selection
from moodwire.records import DeletePost, Post
from tests.monitor import process_with
from tests.support import at, contents, in_process, incident, moodwire, parsed, write_jsonl
from tests.test_backup import RELEASED

DATA = Path(".moodwire")
SETTINGS = {"model": "vader", "port": 0, "brands": '{"Acme": "", "Zenith": ""}'}
DAMAGES = {
    "cut short": "substr(record, 1, length(record) - 30)",
    "no UTF-8": "CAST(x'ff' || record AS TEXT)",
    "another shape": "json_remove(record, '$.brands', '$.context')",
}


def sql(script):
    with closing(sqlite3.connect(DATA / "moodwire.db")) as db:
        db.executescript(script)


def damage_tweets(how, *ids):
    """As a disk would, past the triggers."""
    sql(
        f"CREATE TEMP TABLE hit AS SELECT * FROM tweets WHERE id IN {(*ids, '')};"
        f"UPDATE hit SET record = {DAMAGES[how]}; REPLACE INTO tweets SELECT * FROM hit"
    )


@pytest.mark.parametrize("how", DAMAGES)
def test_a_damaged_tweet_is_left_out_and_can_be_stored_anew_deleted_and_pruned(how, caplog):
    ids = ["pruned", "deleted", "anew", "sound"]
    posts = [Post(id, f"I hate Acme x{id}word", "ann", at(n)) for n, id in enumerate(ids)]
    with SqliteStore(DATA) as store:
        process_with(store, ["Acme"])(posts)
    damage_tweets(how, *ids[:3])

    assert in_process("export", "-o", "out.jsonl") == 1
    assert [result["id"] for result in parsed(Path("out.jsonl").read_text())] == ["sound"]
    assert caplog.messages == [
        f"the tweet {id!r} is damaged in the store; it is left out" for id in ids[:3]
    ]
    assert in_process("report", "--period", "all", "-o", "out.json") == 1

    queries = SqliteQueries(DATA)
    with SqliteStore(DATA) as store:
        process = process_with(store, ["Acme"])
        assert [result.id for result in process([DeletePost("deleted"), *posts[2:]])] == ["anew"]
        store.prune(at(1).timestamp())
        store.tidy(0)
    assert [r.id for r in queries.feed(Selection(brand="Acme", words="hate"), 9)] == ids[:1:-1]
    assert queries.count(Selection(brand="Acme")).total == 2
    assert sum(queries.tallies([0, 3600 * 10**6])["Acme"][0]) == 2
    assert b"deletedword" not in contents(DATA)
    assert b"prunedword" not in contents(DATA)
    sql("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")


def test_watch_names_the_damage_in_each_table_and_goes_on():
    records = incident(at(0).timestamp())
    deletion = {"id": "gone", "action": "delete"}
    moodwire("watch", write_jsonl(Path("t.jsonl"), [*records, deletion]), "--once", **SETTINGS)
    damage_tweets("cut short", records[5]["id"])
    sql(
        "UPDATE shifts SET record = substr(record, 1, 50);"
        "UPDATE catalogue SET record = '{' WHERE key LIKE '%Zenith';"
        "UPDATE state SET value = 'noise' WHERE key GLOB 'detector*';"
        "UPDATE hours SET value = x'63ff' WHERE hour = (SELECT min(hour) FROM hours);"
        "UPDATE deletions SET time_s = 'noise'"
    )
    later = [{"id": id, "text": "Acme", "created_at": at(9).isoformat()} for id in ("gone", "new")]
    write_jsonl(Path("t.jsonl"), records + later)
    said = moodwire("watch", "t.jsonl", "--once", **SETTINGS).stderr
    named = ["tweet 'Acme0", "the incident", "the brand Zenith", "state 'Acme'", "alerts' place"]
    named += ["Acme's tally", "deletion 'gone'"]
    assert [what for what in named if said.count(what) != 1] == []
    assert "kettle" not in said
    assert not in_process("export", "-o", "out.jsonl")
    assert len(parsed(Path("out.jsonl").read_text())) == len(records) + 1


def test_a_damaged_tweet_does_not_stop_the_upgrade():
    DATA.mkdir()
    (DATA / "moodwire.db").write_bytes(lzma.decompress(RELEASED.read_bytes()))
    shutil.copytree(DATA, "sound")
    damage_tweets("cut short", "5")
    whole, damaged = (SqliteQueries(Path(f)).count(Selection()).total for f in ("sound", DATA))
    assert whole - damaged == 1


def test_a_damaged_file_is_refused_with_the_way_out():
    with SqliteStore(DATA) as store:
        process_with(store)([Post(str(n), "text", created_at=at(n)) for n in range(1000)])
    with (DATA / "moodwire.db").open("r+b") as file:
        file.seek(100 * 4096)
        file.write(b"\xff" * 40_960)
    with pytest.raises(MoodwireError, match="malformed; move the folder aside, and restore"):
        in_process("export", "-o", "out.jsonl")
    with pytest.raises(MoodwireError, match="malformed; no copy is kept"):
        in_process("backup", "-o", "copy")
    assert sorted(Path().iterdir()) == [DATA]
