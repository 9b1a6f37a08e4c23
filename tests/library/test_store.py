"""`moodwire.Store`. tests/figures/test_counts.py holds its counts to those of the page."""

from pathlib import Path

import narwhals
import pytest

import moodwire
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.records import Shift
from tests.figures.fortnight import at, generated, holding, labelled

NEW_YORK = "America/New_York"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, topics = tmp_path_factory.mktemp("data"), {"Trains": "train"}
    holding(folder, *labelled(generated(200), topics=topics), topics=topics)
    shift = Shift(
        id="1", brand="Acme", kind="negative", sensitivity="normal", started_at=at(3),
        detected_at=at(3), baseline=0.2, current=0.9, summary="Trains were late.",
    )  # fmt: skip
    with SqliteStore(folder) as store:
        store.save_shift(shift)
    return folder


@pytest.mark.parametrize("backend", [None, "polars"])
def test_each_frame_has_typed_columns_and_times_in_the_zone_even_when_it_is_empty(folder, backend):
    store = moodwire.Store(folder, backend=backend)
    calls = store.mentions, store.series, store.themes, store.shifts
    made = [call("acme", zone=NEW_YORK) for call in calls]
    assert {type(frame).__module__.split(".")[0] for frame in made} == {backend or "pandas"}
    mentions, series, themes, shifts = map(narwhals.from_native, made)
    assert mentions["created_at"].dtype.time_zone == NEW_YORK
    assert mentions["followers"].dtype.is_numeric()
    assert 0 < mentions["followers"].null_count() < len(mentions) == series["volume"].sum()
    assert {time.hour for time in series["start"].to_list()[1:]} == {0}  # also as clocks go back
    assert themes.select("brand", "name").row(0) == ("Acme", "Trains")
    assert themes["count"][0] == len(store.mentions("Acme", topic="trains", show="counted"))
    assert shifts["summary"].to_list() == ["Trains were late."]
    for call, full in ((store.mentions, mentions), (store.shifts, shifts)):
        empty = narwhals.from_native(call("Acme", period="2020-01-01"))
        assert (len(empty), empty.columns) == (0, full.columns)


def test_a_store_without_brands_gives_its_tweets():
    holding(Path("data"), *labelled(generated(20), {}), {})
    store = moodwire.Store("data")
    assert len(store.mentions(show="all")) == 20
    assert set(store.series()["brand"]) == {"all"}
    assert "All tweets" in store.report_html()


def test_a_bad_argument_is_told_in_plain_words(folder):
    store = moodwire.Store(folder)
    for said, call in {
        "nowhere": lambda: moodwire.Store("nowhere"),
        "give pandas or polars": lambda: moodwire.Store(folder, backend="excel"),
        "the store's brands: Acme, Zenith": lambda: store.series("Acne"),
        "label='angry' is not understood": lambda: store.mentions(label="angry"),
        "give minute, hour": lambda: store.series(step="1h"),
        "give a longer step": lambda: store.series(period="9999d", step="minute"),
        "is no period": lambda: store.report(period="soon"),
    }.items():
        with pytest.raises(moodwire.MoodwireError, match=said):
            call()
    with pytest.raises(TypeError, match="periode"):
        store.report(periode="7d")
    assert not Path("nowhere").exists()


def test_the_manuals_program_runs(folder, capsys):
    manual = (Path(__file__).parents[2] / "docs/library.md").read_text()
    program = manual.partition("```py\n")[2].partition("```")[0]
    exec(program.replace(".moodwire", str(folder)).replace("Kettleworks", "Acme"), {})
    assert "share of voice" in capsys.readouterr().out
