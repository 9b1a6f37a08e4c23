"""What earlier releases stored must open. The files here are never changed, only added to.

format-1/ has a database of invented tweets from `watch --brand Acme --model vader`, a model with
random weights, and a cursor of `produce`.
"""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.live.bookmarks import BookmarkFolder
from moodwire.connectors.sqlite.database import FORMAT
from moodwire.connectors.sqlite.store import SqliteStore
from moodwire.connectors.sqlite.views import SqliteViews
from moodwire.errors import MoodwireError
from moodwire.model.labeler import Labeler
from moodwire.ports import Selection
from moodwire.records import InContext, Tweet
from moodwire.streams.shifts.alerts import BrandState
from tests.monitor import process_with
from tests.support import at, entries, incident, jsonl, moodwire

FIRST = Path(__file__).with_name("format-1")
DATA = Path(".moodwire")
CURSOR = {"bluesky": b"1709251380000000"}


@pytest.fixture(autouse=True)
def _database():
    DATA.mkdir()
    (DATA / "moodwire.db").write_bytes(gzip.decompress((FIRST / "moodwire.db.gz").read_bytes()))


def sql(statement, folder=DATA):
    with closing(sqlite3.connect(folder / "moodwire.db")) as db, db:
        return db.execute(statement).fetchall()


def totals():
    """By the hour and by the minute, which must agree."""
    views, start_s = SqliteViews(DATA), int(at(-86_400).timestamp())
    hours, minutes = (views.tallies(start_s, start_s + s, s) for s in (3600 * 99, 3600 * 99 + 60))
    assert hours == minutes
    return {brand: counts for brand, (counts,) in hours.items()}


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_database_opens_whole(upgraded):
    if upgraded:
        SqliteStore(DATA).close()
    views = SqliteViews(DATA)
    assert len(views.feed(Selection(brand="Acme"), 999)) == 266
    assert totals() == {"Acme": [96, 76, 94], "all": [96, 76, 94]}
    (corrected,) = views.feed(Selection(words="😡", corrected=True), 9)
    assert (corrected.text, corrected.label) == ("same here 😡", "negative")
    assert views.thread(corrected.id)[1].conversation[0].text == "My Acme kettle hums"
    shifts = [(s.kind, s.authors, len(s.examples)) for s in views.shifts(0, 2**40)]
    assert shifts == [("volume", 47, 5), ("negative", 49, 5)]
    views.correct(corrected.id, "positive")
    assert totals() == {"Acme": [95, 76, 95], "all": [95, 76, 95]}
    assert sql("PRAGMA user_version") == [(FORMAT if upgraded else 1,)]


def test_an_upgraded_database_is_like_a_new_one_and_keeps_its_state():
    SqliteStore(Path("new")).close()
    with SqliteStore(DATA) as store:
        assert store.state("bookmark ") == CURSOR
        detector = BrandState.decode(store.state("detector ")["Acme"]).detector
        assert [bool(incident.shift) for incident in detector.incidents] == [True, False, True]
        tweets = [Tweet(id, "I love Acme", None, at(9)) for id in ("Acme0-0", "not-yet-seen", "n")]
        process = process_with(store, ["Acme"])
        assert [result.id for result in process(tweets)] == ["n"]
        process([Tweet("11", "", action="delete")])
    assert totals() == {"Acme": [95, 76, 95], "all": [95, 76, 95]}
    names = "SELECT name FROM sqlite_schema ORDER BY name"
    assert sql(names) == sql(names, Path("new"))
    sql("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")


def test_watch_goes_on_with_the_stored_incident():
    before = SqliteViews(DATA).shifts(0, 2**40)
    rest = jsonl(incident(at(600).timestamp())[1490:])
    done = moodwire("watch", "-", "--port", 0, "--brand", "Acme", stdin=rest, model="vader")
    assert "140 labelled, 10 repeated" in done.stderr
    assert SqliteViews(DATA).shifts(0, 2**40) == before


def test_a_newer_database_or_detector_is_refused_by_name():
    with pytest.raises(MoodwireError, match="a saved detector has format 99"):
        BrandState.decode(bytes([99]))
    sql("PRAGMA user_version = 99")
    for opener in (SqliteStore, SqliteViews):
        with pytest.raises(MoodwireError, match=r"moodwire\.db has format 99.*upgrade moodwire"):
            opener(DATA)
    assert sql("PRAGMA user_version") == [(99,)]


def test_the_model_gives_the_scores_that_it_gave():
    batch = [InContext(Tweet("1", "w1 w2 w3")), InContext(Tweet("2", "w4 w5"), entries("w1 w2 w3"))]
    results = Labeler.load(str(FIRST / "model"))(batch)
    assert {result.model_version for result in results} == {"ed72a39f7c2c"}
    scores = [score for r in results for score in (r.scores.negative, r.scores.positive)]
    assert scores == pytest.approx([0.770, 0.160, 0.773, 0.139], abs=0.015)


def test_a_newer_model_is_refused_by_name():
    card = shutil.copytree(FIRST / "model", Path("model")) / "card.json"
    card.write_text(card.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(MoodwireError, match="the model model has format 99"):
        Labeler.load("model")


def test_the_cursor_of_produce_opens():
    assert BookmarkFolder(FIRST, "moodwire").load() == CURSOR


def test_a_newer_cursor_is_refused_by_name(tmp_path):
    (tmp_path / "moodwire.bluesky.bookmark-2").touch()
    with pytest.raises(MoodwireError, match="bookmark-2 has format 2"):
        BookmarkFolder(tmp_path, "moodwire").load()
