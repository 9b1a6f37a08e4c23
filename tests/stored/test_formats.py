"""What earlier releases stored must open. The files here are never changed, only added to.

format-1/ has release 0.1's model with random weights, and its cursor of `produce`. format-3/ has
such a model of release 0.2, with a target head.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from moodwire.connectors.services.bookmarks import BookmarkFolder
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.errors import MoodwireError
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.records import InContext, Post
from moodwire.streams.alerting.state import decode_state
from tests.support import entries

FIRST = Path(__file__).with_name("format-1")
DATA = Path(".moodwire")
CURSOR = {"bluesky": b"1709251380000000"}


def sql(statement):
    with closing(sqlite3.connect(DATA / "moodwire.db")) as db, db:
        return db.execute(statement).fetchall()


def test_a_newer_database_or_detector_is_refused_by_name():
    with pytest.raises(MoodwireError, match="a saved detector has format 99"):
        decode_state(bytes([99]))
    SqliteStore(DATA).close()
    sql("PRAGMA user_version = 99")
    for opener in (SqliteStore, SqliteQueries):
        with pytest.raises(MoodwireError, match=r"moodwire\.db has format 99.*upgrade moodwire"):
            opener(DATA)
    assert sql("PRAGMA user_version") == [(99,)]


@pytest.mark.parametrize("engine", ["onnx", "torchscript"])
def test_the_model_gives_the_scores_that_it_gave(engine):
    first, second = Post("1", "w1 w2 w3", lang="en"), Post("2", "w4 w5", lang="en")
    batch = [InContext(first), InContext(second, entries("w1 w2 w3"))]
    results = BatchLabeler.load(str(FIRST / "model"), engine=engine)(batch)
    assert {result.model_version for result in results} == {"ed72a39f7c2c"}
    scores = [score for r in results for score in (r.scores.negative, r.scores.positive)]
    assert scores == pytest.approx([0.770, 0.160, 0.773, 0.139], abs=0.015)


@pytest.mark.parametrize("engine", ["onnx", "torchscript"])
def test_the_second_releases_model_gives_the_scores_that_it_gave(engine):
    labeler = BatchLabeler.load(str(FIRST.with_name("format-3") / "model"), engine=engine)
    item = InContext(Post("1", "w1 Acme w2 w3", lang="en"))
    (result,) = labeler([item], lambda _: {"Acme": [(3, 7)]})
    assert (result.model_version, result.label) == ("79f208d69307", "positive")
    scores = [n for r in (result, *result.mentions) for n in (r.scores.negative, r.scores.positive)]
    assert scores == pytest.approx([0.023, 0.768, 0.232, 0.222], abs=0.015)


def test_a_newer_model_is_refused_by_name():
    card = shutil.copytree(FIRST / "model", Path("model")) / "card.json"
    card.write_text(card.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(MoodwireError, match="the model model has format 99"):
        BatchLabeler.load("model")


def test_the_cursor_of_produce_opens():
    assert BookmarkFolder(FIRST, "moodwire").load() == CURSOR


def test_a_newer_cursor_is_refused_by_name(tmp_path):
    (tmp_path / "moodwire.bluesky.bookmark-2").touch()
    with pytest.raises(MoodwireError, match="bookmark-2 has format 2"):
        BookmarkFolder(tmp_path, "moodwire").load()
