"""Several sources into one store."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from moodwire.connectors.files.reader import Reader
from moodwire.connectors.files.sources import exports_in, replaying
from moodwire.connectors.kafka.tweets import TweetRecords
from moodwire.connectors.services.bookmarks import BookmarkFolder
from moodwire.records import InContext, Result
from moodwire.sources import SOURCES as SERVICES
from moodwire.sources import is_selective
from moodwire.streams.alerting.signals import Arrived, signals_of
from moodwire.streams.brands.mentions import Brands
from tests.files.posts import uri
from tests.support import eventually, fetch, jsonl, moodwire, parsed
from tests.test_live import HANG, PINGS, V2, bluesky_service, matched, post_at, service  # noqa: F401

SOURCES = ("grows.csv", "drops", "bluesky", "x", "missing.csv")
NAMED = {
    **dict.fromkeys(["g1", "g2", "g3"], "grows.csv"),
    **dict.fromkeys(["d1", "d2"], "drops"),
    **dict.fromkeys(["1", "2"], "x"),
    uri("a"): "bluesky",
}


def drop(id):
    path = Path("drops", f"{id}.jsonl")
    path.write_text(jsonl([{"id": id, "text": "Acme is late"}]))
    os.utime(path, (1, 1))


def add_row(id):
    with Path("grows.csv").open("a") as file:
        file.write(f"{id},Acme broke once more,ann\n")


def through_a_kill(start, stored, servers):
    """`start` runs the command on SOURCES. After one post, Bluesky's server only pings."""
    x, bluesky = servers
    Path("grows.csv").write_text("id,Post Content,Posted By\n")
    Path("drops").mkdir()
    add_row("g1")
    drop("d1")
    x.script = [[matched(1), HANG], [matched(1), matched(2), HANG]]
    bluesky.script = [[post_at("a", 0), PINGS], [post_at("a", 0), PINGS]]
    settings = {"x_url": f"http://{x.address}", "x_bearer_token": "t0ken"}
    settings["bluesky_url"] = f"ws://{bluesky.address}{V2}"
    settings["bluesky_api_url"] = f"http://{bluesky.address}"
    first = start(**settings)
    eventually(lambda: len(stored(first)) == 4)
    add_row("g2")
    first.kill()
    add_row("g3")
    second = start(**settings)
    drop("d2")
    eventually(lambda: len(stored(second)) == len(NAMED))
    return second


@pytest.mark.slow
def test_watch_stores_each_post_of_every_source_once_through_a_kill(
    background, service, bluesky_service
):
    def start(**settings):
        return background("watch", *SOURCES, "--brand", "Acme", port=0, model="vader", **settings)

    def stored(watch):
        return watch.listed()

    watch = through_a_kill(start, stored, (service, bluesky_service))
    sources = json.loads(fetch(f"{watch.address}/api/state"))["sources"]
    states = [source["state"] for source in sources]
    assert [s["state"] for s in sources if s["stalled_s"]] == ["missing.csv: stopped: no such file"]
    assert sorted(state.split(" to ")[0].split(";")[0] for state in states) == [
        "Reading drops",
        "Reading grows.csv",
        "bluesky: connected",
        "missing.csv: stopped: no such file",
        "x: connected",
    ]
    assert watch.stop() == 1
    results = parsed(moodwire("export").stdout)
    assert sorted((r["id"], r["source"]) for r in results) == sorted(NAMED.items())


def through_pauses_and_rotations(start, stored):
    """`start` runs the command on t.csv and u.csv, whose writers have paused in their last rows."""

    def add(name, text):
        with Path(name).open("a") as file:
            file.write(text)

    def has(command, *texts):
        eventually(lambda: sorted(post["text"] for post in stored(command)) == sorted(texts), 60)

    for name, content in {"t.csv": "id,text\n1,Acme is not", "u.csv": "text\nAcme was not"}.items():
        add(name, content)
        os.utime(name, (1, 1))
    has(first := start(), "Acme is not", "Acme was not")
    assert first.stop() == 0
    add("t.csv", " late\n")
    add("u.csv", " early\n")
    texts = ["Acme is not late", "Acme was not early"]
    has(second := start(), *texts)
    Path("u.csv").rename("u.csv.1")
    add("u.csv", "Acme in the new file\n")
    add("t.csv", "2,Acme only in the copy\n3,Acme in both")
    shutil.copyfile("t.csv", "t.csv.1")
    os.truncate("t.csv", 0)
    add("t.csv", " files\n4,Acme with no header\n")
    texts += ["Acme in the new file", "Acme only in the copy", "Acme in both files"]
    has(second, *texts, "Acme with no header")
    add("u.csv.1", "Acme in the old file\n")
    has(second, *texts, "Acme with no header", "Acme in the old file")
    assert second.stop() == 0


@pytest.mark.slow
def test_watch_stores_whole_rows_through_pauses_and_rotations(background):
    through_pauses_and_rotations(
        lambda: background("watch", "t.csv", "u.csv", port=0, model="vader"),
        lambda watch: watch.listed(),
    )


def test_files_read_once_share_their_deletions_and_a_bad_one_stops_no_other():
    Path("drops").mkdir()
    drop("d1")
    drop("d2")
    Path("drops/broken.xlsx").write_bytes(b"PK\x03\x04")
    Path("gone.jsonl").write_text(jsonl([{"id": "d1", "action": "delete"}]))
    done = moodwire("watch", "drops", "gone.jsonl", "--once", port=0, model="vader", status=1)
    assert "drops/broken.xlsx: stopped" in done.stderr
    assert [result["id"] for result in parsed(moodwire("export").stdout)] == ["d2"]


def test_a_folders_exports_are_told_from_its_other_files():
    for name in ("a.csv", "b/c.json.gz", "b/tweets.js", "b/like.js", "~$a.xlsx", ".git/d.json"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert exports_in(Path(), (others := []).append) == ["a.csv", "b/c.json.gz", "b/tweets.js"]
    assert others == ["b/like.js"]


def test_a_rows_own_source_is_kept_and_the_file_answers_for_its_health(ledger):
    now = datetime.now(UTC)
    rows = [f"{n},Acme,{now},{source}\n" for n, source in enumerate(["reddit", "x", "bluesky", ""])]
    Path("drops").mkdir()
    Path("drops/a.csv").write_text("id,text,date,Source\n" + "".join(rows))
    replaying(["drops"], Reader(ledger), lambda: None, True, {})((posts := []).append)
    records = TweetRecords()  # as the workers get them from `produce`
    posts = [p for post in posts for p in records(msgspec.json.encode(post), "", now.timestamp())]
    assert [post.source for post in posts] == ["reddit", "x", "bluesky", "drops"]
    assert not any(SERVICES["x"].has_brought(post) or is_selective(post.origin) for post in posts)
    results = [Result.unscored(InContext(post)) for post in posts]
    signals = signals_of(results, [now.timestamp()] * 4, Brands({}))
    assert [signal.source for signal in signals if isinstance(signal, Arrived)] == ["drops"]


def test_a_bookmark_is_saved_as_utf8_whatever_the_locale():
    script = """
from pathlib import Path
from moodwire.connectors.services.bookmarks import Bookmark, BookmarkFolder
BookmarkFolder(Path("marks"), "ours").save(Bookmark("history", "caf\\xe9"))
"""
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | locale, check=True)
    assert BookmarkFolder(Path("marks"), "ours").load() == {"history": "café".encode()}
